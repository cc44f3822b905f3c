"""A lock for Python's own parser.

In some releases of Python 3.11 and 3.12, `ast.parse` fails now and then with a SystemError when two
threads are in it at once. NumPy uses it too, for the header of a .npy file.
"""

from threading import Lock

PARSER_LOCK = Lock()

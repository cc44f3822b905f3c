"""One module for each format. Its `read` gives the texts in a file, each with its row's number.

`formats.FORMATS` lists them.
"""

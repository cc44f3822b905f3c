"""One module for each format. Its `read` gives the texts in a file, each with its place.

`formats.FORMATS` lists them.
"""

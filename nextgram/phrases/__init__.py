"""Finding phrases in the training text, and measuring what is copied from it."""

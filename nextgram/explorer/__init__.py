"""A page on which a typed sentence goes through every step. It only shows views."""

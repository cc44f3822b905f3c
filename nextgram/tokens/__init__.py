"""Tokenizers, and the token tables that they make of a corpus."""

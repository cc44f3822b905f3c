"""Tokenizers, and the token and vocabulary tables."""

"""Tokenizers, and reading the token and vocabulary tables."""

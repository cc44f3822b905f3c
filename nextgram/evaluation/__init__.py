"""Scoring models on held-out text, and ranking them."""

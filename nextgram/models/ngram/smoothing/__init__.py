"""From counts to probabilities. Read `method.py`, then the methods in `registry.py`'s order."""

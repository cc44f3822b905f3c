"""The `nextgram` command."""

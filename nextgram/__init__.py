"""Turn text into tokens, n-gram tables and small language models."""

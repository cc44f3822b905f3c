"""N-gram language models: counting, smoothing and querying."""

"""Any causal language model of Hugging Face, run by `transformers` with its own tokenizer."""

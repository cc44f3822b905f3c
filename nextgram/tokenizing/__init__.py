"""Making a tokenizer for a corpus, and turning text into token tables with it."""

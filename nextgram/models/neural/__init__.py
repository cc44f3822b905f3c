"""The RNN, the transformer and their training."""

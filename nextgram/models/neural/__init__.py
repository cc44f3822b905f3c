"""The RNN, the transformer and their training."""

import os

# Torch's threads spin while they wait for each other. On a busy machine, long spins make training
# a hundred times as slow. Torch reads this when it is first imported.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")

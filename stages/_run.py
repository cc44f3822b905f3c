"""What every stage begins with. Import it first: from then on a fault gets a message, also when it
is a missing dependency."""

import atexit
import gc
import os
import sys

try:
    from nextgram.runtime.errors import explain_uncaught_errors
except ModuleNotFoundError:
    sys.exit(
        f"error: {sys.executable} has no module 'nextgram'. Activate the environment that it is "
        "installed in, or install it with `pip install -r requirements.txt`."
    )

explain_uncaught_errors()
# Torch's threads spin while they wait for each other. On a busy machine, long spins make training
# a hundred times as slow.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
# Torch and pandas make so many lasting objects that looking among them for garbage, on import and
# on exit, is a third of a short stage's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

from nextgram.project.stage import stage as stage  # noqa: E402

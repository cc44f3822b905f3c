"""What every stage begins with. Import it first: from then on an error gets a message, also when it
is a missing dependency."""

import atexit
import gc
import sys
from pathlib import Path

try:
    # Every later release keeps these two. Any other import waits until the release is checked.
    from nextgram.project.release import require_recorded_release
    from nextgram.runtime.errors import explain_uncaught_errors
except ImportError:
    sys.exit(
        f"error: {sys.executable} lacks the release of nextgram that this project runs with. "
        "Activate the environment that has it, or install it as requirements.txt says: "
        "`pip install -r requirements.txt`. If `nextgram upgrade` was cut short, run that again."
    )

explain_uncaught_errors()
require_recorded_release(Path())
# Torch and pandas make so many lasting objects that looking among them for garbage, on import and
# on exit, is a third of a short stage's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)

from nextgram.project.pipeline.library_link import forget_other_library  # noqa: E402
from nextgram.project.pipeline.stage import stage as stage  # noqa: E402
from nextgram.project.privacy import restrict_umask  # noqa: E402
from nextgram.runtime.machine import workspace  # noqa: E402

restrict_umask(workspace())
forget_other_library(Path())

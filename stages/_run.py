"""What every stage begins with. Import it first: from then on a fault gets a message, also when it
is a missing dependency."""

import atexit
import gc
import os
import sys
from pathlib import Path
from typing import Any

from nextgram.runtime.errors import UserError, explain_uncaught_errors

explain_uncaught_errors()
# Torch's threads spin while they wait for each other. On a busy machine, long spins make training
# a hundred times as slow.
os.environ.setdefault("GOMP_SPINCOUNT", "10000")
# Torch and pandas make so many lasting objects that looking among them for garbage, on import and
# on exit, is a third of a short stage's time.
gc.set_threshold(100_000)
atexit.register(gc.freeze)


def begin(*names: str, device: bool = False) -> tuple[dict[str, Any], list[str]]:
    """The checked params, and the stage's arguments, which `names` describes.

    Looking for the `device` takes seconds, so only a corpus's first stage does.
    """
    from nextgram.params import check_device, checked_params

    params, arguments = checked_params(Path("params.yaml")), sys.argv[1:]
    choices = {"corpus": params["corpora"], "network": params["networks"]}
    if len(arguments) != len(names) or any(
        argument not in choices[name] for name, argument in zip(names, arguments, strict=True)
    ):
        wanted = " and ".join(f"a {name} from params.yaml" for name in names) or "no argument"
        raise UserError(f"This stage takes {wanted}. `dvc repro` runs it that way.")
    if device:
        check_device(params)
    return params, arguments

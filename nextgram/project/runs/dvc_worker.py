"""A process that runs one DVC command after another, and so starts DVC only once.

Each line of its input is a JSON list: a log file, then the command's arguments. It answers with
the command's exit status, and ends with its input.
"""

import gc
import json
import os
import sys
from pathlib import Path

from dvc.cli import main as run_dvc


def main() -> None:
    """Serve until the input ends."""
    gc.set_threshold(100_000)  # reading dvc.lock makes many small objects
    with os.fdopen(os.dup(0)) as requests, os.fdopen(os.dup(1), "w") as replies:
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        for line in requests:
            log, *arguments = json.loads(line)
            with Path(log).open("ab") as output:
                os.dup2(output.fileno(), 1)
                os.dup2(output.fileno(), 2)
            status = run_dvc(arguments)
            sys.stdout.flush()
            print(status, file=replies, flush=True)


if __name__ == "__main__":
    main()

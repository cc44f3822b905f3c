"""The timelines of networks that are training now, which the explorer follows."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from nextgram.runtime.machine import SCRATCH, scratch

FOLDER = SCRATCH / "training"


@contextmanager
def own_timeline(corpus: str, network: str) -> Iterator[Path]:
    """Where this process keeps a network's timeline while it trains."""
    with scratch(f"{FOLDER.name}/{corpus}/{network}") as folder:
        yield folder / f"{os.getpid()}.safetensors"


def now_training(root: Path) -> dict[tuple[str, str], tuple[int, Path]]:
    """By corpus and network: the time of the last frame, and the file. A killed run has none."""
    import psutil

    found = {}
    for path in (root / FOLDER).glob("*/*/[0-9]*.safetensors"):
        with suppress(FileNotFoundError, ValueError, psutil.Error):  # it has just finished
            status = path.stat()
            if psutil.Process(int(path.stem)).create_time() <= status.st_mtime + 1:
                found[path.parts[-3], path.parts[-2]] = status.st_mtime_ns, path
    return found

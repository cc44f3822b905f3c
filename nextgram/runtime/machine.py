"""What the machine gives a run: memory, workers and scratch space. None can change a result."""

import os
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from nextgram.runtime.errors import UserError

SCRATCH = Path("data/scratch")


def memory() -> int:
    """The budget in bytes."""
    setting = os.environ.get("NEXTGRAM_MEMORY") or "2GB"
    size = re.fullmatch(r"(\d+(?:\.\d+)?) ?([KMGT])(?:I?B)?", setting.strip().upper())
    if not size or not float(size[1]):
        raise UserError(f"NEXTGRAM_MEMORY is {setting!r}. It must be a size such as 500MB or 4GB.")
    return int(float(size[1]) * 1024 ** ("KMGT".index(size[2]) + 1))


def workers() -> int:
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    setting = os.environ.get("NEXTGRAM_WORKERS") or str(cores or 1)
    if not setting.isdecimal() or not int(setting):
        raise UserError(f"NEXTGRAM_WORKERS is {setting!r}. It must be a whole number, 1 or more.")
    return int(setting)


def workspace() -> Path:
    """The user's own folder, also from inside the copy that a queued experiment runs in."""
    return Path(os.environ.get("DVC_ROOT", "."))


@contextmanager
def scratch(name: str) -> Iterator[Path]:
    """An empty folder on the project's disk. Its fixed name clears what a killed run left."""
    folder = SCRATCH.resolve() / name
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir(parents=True)
    try:
        yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)

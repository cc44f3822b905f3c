"""What a killed training run leaves for the next one.

DVC deletes a stage's outputs before it runs, so this state lives outside them. It is filed under a
hash of everything that shapes the training, and so other inputs never find it.
"""

import hashlib
import os
import pickle
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import torch

from nextgram.runtime import machine


def checkpoint_path(files: Iterable[Path], settings: object) -> Path:
    digest = hashlib.sha256(f"{settings!r} {torch.__version__}".encode())
    for path in [*files, *sorted(Path(__file__).parent.glob("*.py"))]:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return machine.workspace() / machine.SCRATCH / "resume" / f"{digest.hexdigest()[:32]}.pt"


def save(path: Path, state: dict[str, Any]) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    unfinished = path.with_suffix(f".{os.getpid()}")
    with unfinished.open("wb") as file:
        torch.save(state, file)
    unfinished.replace(path)


def load(path: Path) -> dict[str, Any] | None:
    """None if there is nothing sound to resume: starting over gives the same weights."""
    try:
        return dict(torch.load(path, map_location="cpu", weights_only=True))
    except (OSError, RuntimeError, EOFError, pickle.UnpicklingError):
        return None


def clear(path: Path) -> None:
    for leftover in path.parent.glob(f"{path.stem}.*"):
        leftover.unlink(missing_ok=True)

"""Progress bars for long work."""

import sys
from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, **options: Any) -> "tqdm[Any]":
    """A bar that quick work never shows, and that a log file gets only now and then."""
    terminal = sys.stderr.isatty()
    pace = {"delay": 1, "mininterval": 0.2} if terminal else {"delay": 10, "mininterval": 10}
    return tqdm(items, label, dynamic_ncols=terminal, **{**pace, **options})

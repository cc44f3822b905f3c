"""Ending a command that is killed as tidily as one that fails."""

import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def tidy_if_killed() -> Iterator[None]:
    """`kill` or a closed terminal unwinds the work as Ctrl-C does, so no partial file stays."""
    ending = [each for each in signal.Signals if each.name in ("SIGTERM", "SIGHUP")]
    caught = [each for each in ending if signal.getsignal(each) is signal.SIG_DFL]  # not with nohup
    for each in caught:
        signal.signal(each, lambda number, _: sys.exit(128 + number))
    try:
        yield
    finally:
        for each in caught:
            signal.signal(each, signal.SIG_DFL)

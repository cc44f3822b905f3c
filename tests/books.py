"""The downloads that tests read. Run as a module, it fetches those that are missing."""

from pathlib import Path

from nextgram.corpus.download import fetch, mirror, read_pointer
from nextgram.project.init import BOOKS
from nextgram.runtime import machine
from nextgram.runtime.errors import explain_uncaught_errors
from nextgram.tokens.published import FILES

REPO = Path(__file__).parent.parent
MIRROR = (REPO / mirror()).resolve()
POINTERS = [*FILES.values(), *(read_pointer(REPO / path) for path in BOOKS)]


def missing():
    return [pointer for pointer in POINTERS if not (MIRROR / pointer.file).exists()]


if __name__ == "__main__":
    explain_uncaught_errors()
    for pointer in missing():
        with machine.scratch("books") as scratch:
            fetch(pointer, MIRROR, scratch)

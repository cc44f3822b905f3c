"""How DVC watches a library that is installed outside the project: through a link.

The link is an uncached output of the check stage. So that stage runs again whenever the library's
files have changed, or the link is missing, as it is in a clone or in a temporary experiment.
"""

import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path

LIBRARY = Path(__file__).resolve().parents[2]
LINK = Path("data/library")


def forget_other_library(root: Path) -> None:
    """Remove a link to another environment's library, so that the next run looks at this one."""
    link = root / LINK
    with suppress(OSError):  # it is no link, or the project is read-only
        link.readlink()
        if link.resolve() != LIBRARY:
            link.unlink()


def link_library(root: Path) -> None:
    """Make the link, or where the file system has no links, a file that stands in for it."""
    forget_other_library(root)
    link = root / LINK
    if link.resolve() == LIBRARY:
        return
    if link.is_dir():  # as a copy of the project that followed the link has
        shutil.rmtree(link)
    link.unlink(missing_ok=True)
    link.parent.mkdir(exist_ok=True)
    try:
        if sys.platform == "win32":  # where a symbolic link needs a privilege
            import _winapi

            _winapi.CreateJunction(str(LIBRARY), os.fspath(link))
        else:
            link.symlink_to(LIBRARY)
    except OSError:
        link.write_bytes(b"This file system has no links.\n")

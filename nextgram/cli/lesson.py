"""lesson: a copy of the notebook to work in."""

import re
from pathlib import Path

from nextgram.project.scaffold.template import TEMPLATE
from nextgram.runtime.errors import UserError
from nextgram.storage.disk import write_text

NOTEBOOK, BOOK = "lesson.ipynb", "frankenstein.yaml"
LINK_TO_SOURCE = re.compile(r"\[[\w/.]+\]\(\.\./([\w/.]+)\)")


def copy_lesson(folder: Path) -> Path:
    """Write the notebook and its book's address into a folder. Gives the notebook's path."""
    for name in (NOTEBOOK, BOOK):
        if (folder / name).exists():
            raise UserError(
                f"{folder / name} is there already, and may hold your work.",
                "Name another folder.",
            )
    for name in (NOTEBOOK, BOOK):
        text = (TEMPLATE / "lesson" / name).read_text("utf-8")
        write_text(folder / name, LINK_TO_SOURCE.sub(r"`\1`", text))  # which lies elsewhere now
    return folder / NOTEBOOK

"""lesson: a copy of the notebook to work in."""

from pathlib import Path

from nextgram.project.scaffold.template import TEMPLATE
from nextgram.runtime.errors import UserError
from nextgram.storage.disk import write_text

NOTEBOOK, BOOK = "lesson.ipynb", "frankenstein.yaml"


def copy_lesson(folder: Path) -> Path:
    """Write the notebook and its book's address into a folder. Gives the notebook's path."""
    for name in (NOTEBOOK, BOOK):
        if (folder / name).exists():
            raise UserError(
                f"{folder / name} is there already, and may hold your work.",
                "Name another folder.",
            )
    for name in (NOTEBOOK, BOOK):
        write_text(folder / name, (TEMPLATE / "lesson" / name).read_text("utf-8"))
    return folder / NOTEBOOK

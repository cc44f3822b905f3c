"""The commands that set a project up."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from nextgram.cli.reading import with_reading_options


@with_reading_options()
def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    corpus: Annotated[
        str | None, Option(metavar="PATH_OR_URL", help="Start with this text, not the two books.")
    ] = None,
    name: Annotated[
        str | None, Option(help="The corpus's name.", show_default="the file's")
    ] = None,
    *,
    reading: dict[str, Any],
) -> None:
    """Make a new pipeline project."""
    from nextgram.project.scaffold.init import init
    from nextgram.runtime.errors import note

    init(folder, corpus, name, reading)
    note(f"Made a project in {folder}. Next: change to that folder and run dvc repro")


def upgrade() -> None:
    """Bring a project up to the installed nextgram. Nothing of yours is discarded."""
    from nextgram.project.root import find_root
    from nextgram.project.scaffold.upgrade import upgrade
    from nextgram.runtime.errors import note

    for line in upgrade(find_root()):
        note(line)

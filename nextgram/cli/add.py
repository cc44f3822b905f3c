"""add: the command that makes a corpus of a user's text."""

from typing import Annotated, Any

from typer import Argument

from nextgram.cli.reading import with_reading_options


@with_reading_options()
def add(
    name: Annotated[str, Argument(help="Letters, digits, _ and -.")],
    source: Annotated[
        str,
        Argument(
            metavar="PATH_OR_URL", help="A file, a folder, an archive, a URL, or - for a pipe."
        ),
    ],
    *,
    reading: dict[str, Any],
) -> None:
    """Register your own text as a corpus. It stays out of git.

    It chooses how to read the text, and shows the first documents. With a known name, it takes a
    new snapshot and keeps the corpus's settings.
    """
    from nextgram.project.release import require_recorded_release
    from nextgram.project.root import find_root
    from nextgram.project.texts.add import add
    from nextgram.runtime.errors import note

    require_recorded_release(root := find_root())
    add(root, name, source, reading)
    note("Next: dvc repro")

"""add and init: the options of the commands that set a project up."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from nextgram.cli import options as o


def add(
    name: Annotated[str, Argument(help="Letters, digits, _ and -.")],
    source: Annotated[str, Argument(metavar="PATH_OR_URL")],
    document: o.Document = None,
    field: o.Field = None,
    encoding: o.Encoding = None,
    file_format: o.Format = None,
    quotes: o.Quotes = None,
    own_split: o.OwnSplit = None,
) -> None:
    """Register your own text as a corpus. It stays out of git."""
    from nextgram.project.add import add
    from nextgram.project.root import find_root
    from nextgram.runtime.errors import note

    settings = o.given(
        document=document,
        field=field,
        encoding=encoding,
        format=file_format,
        quotes=quotes,
        own_split=own_split,
    )
    with o.settings_as_options():
        kept = add(find_root(), name, source, settings)
    note(f"Added {name}. The pipeline reads {kept}, so make any edits there. Next: dvc repro")


def init(
    folder: Annotated[Path, Argument(metavar="DIR")],
    corpus: Annotated[
        str | None, Option(metavar="PATH_OR_URL", help="Start with this text, not the two books.")
    ] = None,
    name: Annotated[
        str | None, Option(help="The corpus's name.", show_default="the file's")
    ] = None,
    document: o.Document = None,
    field: o.Field = None,
    encoding: o.Encoding = None,
    file_format: o.Format = None,
    quotes: o.Quotes = None,
    own_split: o.OwnSplit = None,
) -> None:
    """Make a new pipeline project."""
    from nextgram.project.init import init
    from nextgram.runtime.errors import note

    settings = o.given(
        document=document,
        field=field,
        encoding=encoding,
        format=file_format,
        quotes=quotes,
        own_split=own_split,
    )
    with o.settings_as_options():
        init(folder, corpus, name, settings)
    note(f"Made a project in {folder}. Next: change to that folder and run dvc repro")

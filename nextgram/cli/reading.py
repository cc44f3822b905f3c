"""The options that say how to read a text. Each is the key of its name under a corpus."""

import inspect
from collections.abc import Callable
from functools import wraps
from typing import Annotated, Any

from typer import Option

from nextgram.cli.options import given, settings_as_options

Command = Callable[..., None]

OPTIONS: dict[str, Any] = {
    "document": Annotated[str | None, Option(help="One document: line, paragraph or file.")],
    "field": Annotated[str | None, Option(help="A table's column or key with the text.")],
    "encoding": Annotated[str | None, Option(help="Such as windows-1252.", show_default="utf-8")],
    "format": Annotated[str | None, Option(help="text, jsonl, csv or parquet.")],
    "quotes": Annotated[bool | None, Option(help="Whether a CSV or TSV file quotes its cells.")],
    "own_split": Annotated[
        bool | None, Option(help="Whether to keep the split of a folder with train and test files.")
    ],
}


def with_reading_options(without: tuple[str, ...] = ()) -> Callable[[Command], Command]:
    """Give a command these options. Those that the user sets reach it as a dict, in `reading`."""
    keys = [key for key in OPTIONS if key not in without]

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: object) -> None:
            reading = given(**{key: arguments.pop(key) for key in keys})
            with settings_as_options():
                command(**arguments, reading=reading)

        # Typer makes a command's options from its signature.
        own = [p for p in inspect.signature(command).parameters.values() if p.name != "reading"]
        keyword = inspect.Parameter.KEYWORD_ONLY
        added = [inspect.Parameter(k, keyword, default=None, annotation=OPTIONS[k]) for k in keys]
        run.__signature__ = inspect.Signature(own + added)  # type: ignore[attr-defined]
        run.__annotations__ = {each.name: each.annotation for each in own + added}
        return run

    return decorate

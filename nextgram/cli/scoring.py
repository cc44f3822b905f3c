"""The command that scores new text, and its options."""

from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option, Typer

from nextgram.cli import options as o
from nextgram.cli.reading import with_reading_options

commands = Typer()


@commands.command()
@with_reading_options(without=("document", "join_lines", "shuffle", "own_split"))
def score(
    file: Annotated[Path, Argument(help="A file or a folder.")],
    corpus: o.CorpusName = None,
    model: o.ModelName = "ngram",
    per_token: Annotated[bool, Option("--per-token", help="Show each token's surprise.")] = False,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
    *,
    reading: dict[str, Any],
) -> None:
    """Score new text, read as the corpus was. Reading options default to the corpus's."""
    from nextgram.cli import score
    from nextgram.cli.subject import opened

    with opened(rev, corpus) as subject:
        score.score(subject, model, file, reading, per_token).print(as_json)

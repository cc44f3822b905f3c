"""The commands and their options. Each imports its work when it runs, so that --help is instant."""

import io
import sys
from contextlib import AbstractContextManager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from nextgram.cli import experiments, pages, projects, scoring
from nextgram.cli import options as o
from nextgram.cli.add import add
from nextgram.runtime.errors import explain_uncaught_errors
from nextgram.runtime.version import VERSION

if TYPE_CHECKING:
    from nextgram.cli.subject import Subject

app = typer.Typer(
    help="Look at what the pipeline made, try its models, and compare experiments. "
    "`dvc repro` runs the pipeline itself.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
export = typer.Typer(help="Write a model in another tool's format.", no_args_is_help=True)
app.add_typer(export, name="export")


class Artifact(StrEnum):
    """What `show` can show."""

    corpus = "corpus"
    vocab = "vocab"
    ngrams = "ngrams"
    windows = "windows"
    embeddings = "embeddings"
    samples = "samples"


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"nextgram {VERSION}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    pass


def _opened(rev: str | None, corpus: str | None) -> "AbstractContextManager[Subject]":
    from nextgram.cli.subject import opened

    return opened(rev, corpus)


@app.command()
def generate(
    prompt: o.Prompt = "",
    corpus: o.CorpusName = None,
    model: o.ModelName = "ngram",
    temperature: Annotated[float | None, Option("--temperature", "-t", help="0 is greedy.")] = None,
    top_k: Annotated[int | None, Option(help="Draw from the k likeliest tokens.")] = None,
    top_p: Annotated[float | None, Option(help="Draw from the likeliest that hold p.")] = None,
    unseen: Annotated[bool | None, Option(help="Also draw tokens that train lacks.")] = None,
    whole_words: Annotated[bool | None, Option(help="Join word pieces only as train does.")] = None,
    max_tokens: Annotated[int | None, Option(help="New tokens, at most.")] = None,
    seed: Annotated[int | None, Option(help="Another seed gives other text.")] = None,
    samples: Annotated[int, Option("--samples", "-n", help="How many to draw.")] = 1,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Continue a prompt. Options default to `generate` in params.yaml."""
    from nextgram.cli import predict

    settings = o.given(
        temperature=temperature,
        top_k=top_k,
        top_p=top_p,
        unseen=unseen,
        whole_words=whole_words,
        max_tokens=max_tokens,
        seed=seed,
        samples=samples,
    )
    with _opened(rev, corpus) as subject:
        predict.generate(subject, model, prompt, settings).print(as_json)


@app.command("next")
def next_token(
    prompt: o.Prompt = "",
    corpus: o.CorpusName = None,
    model: o.ModelName = "ngram",
    temperature: Annotated[float, Option("--temperature", "-t", help="1 is the model's own.")] = 1,
    limit: o.Limit = 10,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """List the likeliest next tokens, and the counts behind them."""
    from nextgram.cli import predict

    with _opened(rev, corpus) as subject:
        predict.next_token(subject, model, prompt, temperature, limit).print(as_json)


@app.command()
def tokens(
    text: Annotated[str, Argument(help="It is cleaned as the corpus was.")],
    corpus: o.CorpusName = None,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Split a text into tokens, with their ids."""
    from nextgram.cli import look_up

    with _opened(rev, corpus) as subject:
        look_up.tokens(subject, text).print(as_json)


@app.command()
def show(
    artifact: Artifact,
    corpus: o.CorpusName = None,
    model: Annotated[
        str | None, Option("--model", "-m", help="For samples and embeddings.")
    ] = None,
    split: Annotated[str, Option(help="For corpus and windows: train, valid or test.")] = "train",
    order: Annotated[int | None, Option(help="For ngrams.", show_default="n")] = None,
    limit: o.Limit = 10,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Show an artifact, decoded."""
    from nextgram.cli import show

    choice = show.Choice(model, split, order, limit)
    with _opened(rev, corpus) as subject:
        show.ARTIFACTS[artifact](subject, choice).print(as_json)


@app.command()
def neighbors(
    word: Annotated[str, Argument(help="A word that is one token.")],
    corpus: o.CorpusName = None,
    model: o.NetworkName = None,
    limit: o.Limit = 10,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """List the nearest trained embeddings to a word's."""
    from nextgram.cli import look_up

    with _opened(rev, corpus) as subject:
        look_up.neighbors(subject, model, word, limit).print(as_json)


@app.command()
def find(
    phrase: Annotated[str, Argument(help="Whole tokens, as many as you like.")],
    corpus: o.CorpusName = None,
    limit: o.Limit = 10,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Count a phrase in the training text, and show where it stands."""
    from nextgram.cli import look_up

    with _opened(rev, corpus) as subject:
        look_up.find(subject, phrase, limit).print(as_json)


@export.command()
def arpa(
    file: Annotated[Path, Argument(help="The file to write.")],
    corpus: o.CorpusName = None,
    force: o.Force = False,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Write the n-gram model as ARPA text, for KenLM and speech decoders."""
    from nextgram.cli import export

    with _opened(rev, corpus) as subject:
        export.arpa(subject, file, force).print(as_json)


@export.command()
def embeddings(
    folder: Annotated[Path, Argument(help="Where to write vectors.tsv and metadata.tsv.")],
    corpus: o.CorpusName = None,
    model: o.NetworkName = None,
    force: o.Force = False,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Write trained embeddings for TensorBoard's projector."""
    from nextgram.cli import export

    with _opened(rev, corpus) as subject:
        export.embeddings(subject, model, folder, force).print(as_json)


app.add_typer(scoring.commands)
app.add_typer(pages.commands)
app.add_typer(experiments.commands)
app.command()(add)
app.command()(projects.init)
app.command()(projects.upgrade)


def main() -> None:
    """Run the command line."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # for terminals that are not UTF-8
    try:
        app(prog_name="nextgram")
    finally:
        explain_uncaught_errors()  # last, because Typer sets a hook of its own

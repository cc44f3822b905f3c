"""The commands that look at a corpus and its artifacts, and their options."""

from enum import StrEnum
from typing import Annotated

from typer import Argument, BadParameter, Option, Typer

from nextgram.cli.commands import options as o

commands = Typer()


class Artifact(StrEnum):
    """What `show` can show."""

    corpus = "corpus"
    vocab = "vocab"
    ngrams = "ngrams"
    windows = "windows"
    embeddings = "embeddings"
    samples = "samples"


@commands.command()
def tokens(
    text: Annotated[
        list[str] | None, Argument(metavar="TEXT", help="It is cleaned as the corpus was.")
    ] = None,
    corpus: o.CorpusName = None,
    model: Annotated[
        str | None, Option("--model", "-m", help="A saved model's path, to use its tokenizer.")
    ] = None,
    tokenizer: Annotated[
        str | None,
        Option(
            metavar="NAME",
            help="gpt2, cl100k_base, word, whitespace, byte or bpe.",
            show_default="the corpus's",
        ),
    ] = None,
    decode: Annotated[
        str | None, Option(metavar="IDS", help="Turn ids, such as 40 367 2885, back into text.")
    ] = None,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Split a text into tokens and their ids, or decode ids."""
    if text is None and decode is None:
        raise BadParameter("Give a text, or ids with --decode.", param_hint="TEXT")
    from nextgram.cli import look_up

    with o.selected(rev, corpus, model) as selection:
        if decode is None:
            answer = look_up.tokens(selection, tokenizer, " ".join(text or []))
        else:
            answer = look_up.decode(selection, tokenizer, " ".join([decode, *(text or [])]))
        answer.print(as_json)


@commands.command()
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
    with o.in_project(rev, corpus) as selection:
        show.ARTIFACTS[artifact](selection, choice).print(as_json)


@commands.command()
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

    with o.selected(rev, corpus, model) as selection:
        look_up.neighbors(selection, model, word, limit).print(as_json)


@commands.command()
def find(
    phrase: Annotated[str, Argument(help="Whole tokens, as many as you like.")],
    corpus: o.CorpusName = None,
    limit: o.Limit = 10,
    rev: o.Rev = None,
    as_json: o.AsJson = False,
) -> None:
    """Count a phrase in the training text, and show where it stands."""
    from nextgram.cli import look_up

    with o.in_project(rev, corpus) as selection:
        look_up.find(selection, phrase, limit).print(as_json)

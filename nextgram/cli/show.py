"""show: the first rows of each artifact, decoded."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from rich.console import RenderableType

from nextgram.storage.artifact import Json
from nextgram.storage.layout import check_split
from nextgram.cli.output import Answer, bar, chips, place, plain, sample_list, sources, table
from nextgram.corpus import text
from nextgram.views.text import gloss
from nextgram.models.catalog import Models
from nextgram.models.ngram.top import most_frequent
from nextgram.generation.files import read_samples
from nextgram.storage.tensor_files import read_arrays
from nextgram.tokens.vocab import by_count, read_counts

GLIMPSE = 10  # tokens of a window


class Choice(NamedTuple):
    model: str | None
    split: str
    order: int | None
    limit: int


def corpus(models: Models, choice: Choice) -> Answer:
    folder = models.corpus.text
    summary = text.summary(folder)
    documents: list[Json] = []
    for part in text.read_split(folder, check_split(choice.split), text.SCHEMA.names):
        firsts = part.filter(part["first"]).drop_columns("first")
        documents += firsts.slice(0, choice.limit - len(documents)).to_pylist()
        if len(documents) == choice.limit:
            break
    splits = {
        name: {key: facts[key] for key in ("documents", "bytes")}
        for name, facts in summary["splits"].items()
    }
    sizes = (
        [name, f"{facts['documents']:,}", f"{facts['bytes']:,}"] for name, facts in splits.items()
    )
    rows = (
        [
            each["document"],
            place(each),
            each["text"][:200].replace("\n", "↵") + "…" * (len(each["text"]) > 200),
        ]
        for each in documents
    )
    view: list[RenderableType] = [table(["split", ">documents", ">bytes"], sizes)]
    view += [plain(f"Dropped {what}: {count:,}.") for what, count in summary["dropped"].items()]
    view += [plain(""), table([">document", "place", f"text ({choice.split})"], rows)]
    data = {"splits": splits, "dropped": summary["dropped"], "documents": documents}
    return Answer(data, view, models.corpus.name)


def _frequent(models: Models, limit: int) -> tuple[list[Json], str]:
    tokenizer = models.tokenizer
    counts = read_counts(models.corpus.vocab, tokenizer)
    ranked = by_count(counts)[:limit].tolist()
    found = [{"id": i, "token": tokenizer.label(i), "count": int(counts[i])} for i in ranked]
    return found, f"train uses {np.count_nonzero(counts):,} of {tokenizer.exists.sum():,} tokens"


def vocab(models: Models, choice: Choice) -> Answer:
    found, use = _frequent(models, choice.limit)
    rows = (
        [
            each["id"],
            chips([each["token"]]),
            f"{each['count']:,}",
            bar(each["count"] / found[0]["count"]),
        ]
        for each in found
    )
    about = f"{models.corpus.name}, {models.tokenizer.name}: {use}"
    return Answer(found, [table([">id", "token", ">count", ""], rows)], about)


def ngrams(models: Models, choice: Choice) -> Answer:
    order = models.ngram.checked_order(choice.order)
    found = most_frequent(models.ngram, order, choice.limit)
    rows = (
        [
            chips(each["tokens"]) + plain(gloss(each), "dim"),
            f"{each['count']:,}",
            f"{each['probability']:.2%}",
            bar(each["probability"]),
        ]
        for each in found
    )
    total = models.ngram.facts["orders"][order - 1]["ngrams"]
    about = f"{models.corpus.name}: the most frequent of {total:,} {order}-grams"
    return Answer(found, [table([f"{order}-gram", ">count", ">p(last | rest)", ""], rows)], about)


def windows(models: Models, choice: Choice) -> Answer:
    from nextgram.tensors.windows import Windows

    tokenizer = models.tokenizer
    dataset = Windows(models.corpus.windows(check_split(choice.split)), tokenizer.fingerprint)
    pairs = zip(*(side.tolist() for side in dataset[: choice.limit]), strict=True)
    found = [
        {
            "input": ids,
            "target": moved,
            "input_text": tokenizer.decode(ids),
            "target_text": tokenizer.decode(moved),
        }
        for ids, moved in pairs
    ]
    rows = (
        [
            "" if shift else number,
            side,
            chips(map(tokenizer.label, each[side][:GLIMPSE]), shift)
            + " …" * (len(each[side]) > GLIMPSE),
        ]
        for number, each in enumerate(found)
        for shift, side in enumerate(("input", "target"))
    )
    shape = "{windows:,} windows of length {length}, stride {stride}".format(**dataset.facts)
    about = f"{models.corpus.name}, {choice.split}: {shape}"
    return Answer(found, [table([">window", "", "tokens"], rows)], about)


def embeddings(models: Models, choice: Choice) -> Answer:
    path = models.trained_embeddings(choice.model) if choice.model else models.corpus.embeddings
    arrays = read_arrays(path, "embeddings", models.tokenizer.fingerprint)
    found, _ = _frequent(models, choice.limit)
    for each in found:
        each["vector"] = arrays["token"][each["id"]].tolist()
    rows = (
        [
            each["id"],
            chips([each["token"]]),
            " ".join(f"{x:+.3f}" for x in each["vector"][:6]) + " …" * (len(each["vector"]) > 6),
        ]
        for each in found
    )
    shapes = {name: list(arrays[name].shape) for name in ("token", "position")}
    about = f"{models.corpus.name}, {choice.model or 'seeded, before training'}: " + ", ".join(
        f"{name} {rows} x {dim}" for name, (rows, dim) in shapes.items()
    )
    return Answer({**shapes, "tokens": found}, [table([">id", "token", "vector"], rows)], about)


def samples(models: Models, choice: Choice) -> Answer:
    name = models.checked(choice.model or "ngram")
    found = read_samples(models.corpus.samples, name, models.tokenizer.fingerprint)[: choice.limit]
    return Answer(found, sample_list(found), f"{models.corpus.name}, {name}{sources(found)}")


ARTIFACTS: dict[str, Callable[[Models, Choice], Answer]] = {
    show.__name__: show for show in (corpus, vocab, ngrams, windows, embeddings, samples)
}

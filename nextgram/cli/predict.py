"""generate, next and score: the commands that ask a model."""

import math
from collections import Counter
from itertools import chain, islice
from pathlib import Path

import numpy as np
from rich.console import RenderableType

from nextgram import samples
from nextgram.base.arrays import Array
from nextgram.base.artifact import Json
from nextgram.base.errors import UserError, note
from nextgram.cli.output import Answer, bar, chips, plain, sample_text, sources, table
from nextgram.evaluate import scores
from nextgram.models import Models
from nextgram.ngram.model import NgramModel
from nextgram.phrases.index import PhraseIndex
from nextgram.project.run import Run
from nextgram.sampler import GenerateParams
from nextgram.tokens.tokenizer import Tokenizer

DEAD_END = "This mle model never saw the prompt's last tokens, so it knows no way on."


def generate(run: Run, corpus: str | None, name: str, prompt: str, settings: Json) -> Answer:
    params = GenerateParams.parse(
        {**run.params.get("generate", {}), "prompts": [""], **settings}, "generate"
    )
    models = run.models(corpus)
    model = models[name]
    samples.note_unknown_words(models.tokenizer, prompt)
    made = samples.generate(
        model, PhraseIndex(models.corpus.index, models.tokenizer), prompt, params
    )
    if not made[0]["tokens"]:
        note(DEAD_END)
    about = f"{models.corpus.name}, {name}, temperature {params.temperature:g}{sources(made)}"
    view = [part for each in made for part in (plain(""), sample_text(each))]
    return Answer(made, view[1:], about)


def next_token(models: Models, name: str, prompt: str, temperature: float, limit: int) -> Answer:
    model = models[name]
    samples.note_unknown_words(models.tokenizer, prompt)
    found = samples.likeliest(model, prompt, temperature, limit)
    headers = ["token", ">id", ">probability", ""]
    rows: list[list[object]] = [
        [
            chips([each["token"]]),
            each["id"],
            f"{each['probability']:.2%}",
            bar(each["probability"] / found[0]["probability"]),
        ]
        for each in found
    ]
    if isinstance(model, NgramModel):
        context = models.tokenizer.context(prompt)
        orders, counts = model.explain(context)
        headers += [">order", ">count", "longest n-gram seen"]
        for each, row in zip(found, rows, strict=True):
            each.update(order=int(orders[each["id"]]), count=int(counts[each["id"]]))
            ngram = [*context.tolist(), each["id"]][-each["order"] :]
            row += [each["order"], f"{each['count']:,}", chips(map(models.tokenizer.label, ngram))]
    about = f"{models.corpus.name}, {name}, temperature {temperature:g}"
    return Answer(found, [table(headers, rows) if found else plain(DEAD_END)], about)


def _read(
    source: Path, run: Run, name: str, settings: Json, tokenizer: Tokenizer
) -> tuple[Array, int]:
    """The sequence of a text's documents, and the bytes that bits per byte divides by."""
    from nextgram.corpus import documents
    from nextgram.corpus.files import list_files
    from nextgram.corpus.params import CleanParams, CorpusParams

    values = {**run.params["corpora"][name], "document": tokenizer.style.document, **settings}
    corpus = CorpusParams.parse(values | {"own_split": False}, f"corpora.{name}")
    clean = CleanParams.read(run.params, "clean").model_copy(
        update={"lowercase": tokenizer.style.lowercase}
    )
    dropped: Counter[str] = Counter()
    rows = chain.from_iterable(
        documents.read(file, corpus, clean, dropped) for file in list_files(source, corpus, dropped)
    )
    stretches, size = [], 0
    while batch := list(islice(rows, 1024)):
        ids, lengths = tokenizer.encode_rows(
            tokenizer.style.spaced((r.text, r.first) for r in batch)
        )
        firsts = np.array([row.first for row in batch])
        stretches.append(np.insert(ids, (np.cumsum(lengths) - lengths)[firsts], tokenizer.eot))
        size += sum(len(row.text.encode()) + row.first for row in batch)
    if not stretches:
        raise UserError(f"{source} has no text to score. Choose a file that has some.")
    for what, count in (+dropped).items():
        note(f"Dropped {what}: {count:,}.")
    return np.concatenate([*stretches, [tokenizer.eot]]), size


def score(
    run: Run, corpus: str | None, name: str, source: Path, settings: Json, per_token: bool
) -> Answer:
    models = run.models(corpus)
    model, tokenizer = models[name], models.tokenizer
    sequence, size = _read(source, run, models.corpus.name, settings, tokenizer)
    log_probs = model.log_probs(sequence)
    result = {"tokens": len(log_probs), "perplexity": None} | scores(
        log_probs, sequence, size, tokenizer
    )
    lines = {
        "tokens": "{:,} tokens",
        "perplexity": "perplexity {:,.2f}",
        "bpb": "{:.4f} bits per byte",
        "zero_share": "infinite perplexity: {:.1%} of the tokens have probability 0",
        "unknown_rate": "{:.1%} unknown words",
    }
    summary = (
        line.format(result[key]) for key, line in lines.items() if result.get(key) is not None
    )
    view: list[RenderableType] = [plain(", ".join(summary))]
    if per_token:
        surprises = zip(sequence[1:].tolist(), (0 - log_probs / math.log(2)).tolist(), strict=True)
        each = [(tokenizer.label(token), token, bits) for token, bits in surprises]
        result["per_token"] = [
            {"token": label, "id": token, "bits": None if math.isinf(bits) else bits}
            for label, token, bits in each
        ]
        rows = ([chips([label]), f"{bits:.1f}", bar(bits / 24, "red")] for label, _, bits in each)
        view.insert(0, table(["token", ">bits", "surprise"], rows))
    return Answer(result, view, f"{models.corpus.name}, {name}")

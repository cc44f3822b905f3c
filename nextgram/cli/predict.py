"""generate, next and score: the commands that ask a model."""

import math
from pathlib import Path

from rich.console import RenderableType

from nextgram.generation import samples
from nextgram.storage.artifact import Json
from nextgram.runtime.errors import note
from nextgram.cli.output import Answer, bar, chips, plain, sample_list, sources, table
from nextgram.corpus.params import CleanParams, CorpusParams
from nextgram.evaluation.scores import scores
from nextgram.models.catalog import Models
from nextgram.models.ngram.query import NgramModel
from nextgram.phrases.index import PhraseIndex
from nextgram.project.run import Run
from nextgram.generation.sampler import GenerateParams
from nextgram.tokens.new_text import read_sequence

DEAD_END = "This mle model never saw the prompt's last tokens, so it knows no way on."


def generate(run: Run, corpus: str | None, name: str, prompt: str, settings: Json) -> Answer:
    params = GenerateParams.parse(
        {**run.params.get("generate", {}), "prompts": [""], **settings}, "generate"
    )
    models = run.models(corpus)
    model = models[name]
    samples.note_prompt(models.tokenizer, prompt)
    made = samples.generate(
        model, PhraseIndex(models.corpus.index, models.tokenizer), prompt, params
    )
    if not made[0]["tokens"]:
        note(DEAD_END)
    about = f"{models.corpus.name}, {name}, temperature {params.temperature:g}{sources(made)}"
    return Answer(made, sample_list(made), about)


def next_token(models: Models, name: str, prompt: str, temperature: float, limit: int) -> Answer:
    model = models[name]
    samples.note_prompt(models.tokenizer, prompt)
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


def score(
    run: Run, corpus: str | None, name: str, source: Path, settings: Json, per_token: bool
) -> Answer:
    models = run.models(corpus)
    model, tokenizer = models[name], models.tokenizer
    reading = CorpusParams.parse(run.params["corpora"][models.corpus.name] | settings, "the text")
    sequence, size = read_sequence(
        source, reading, CleanParams.read(run.params, "clean"), tokenizer
    )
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

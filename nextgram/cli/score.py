"""score: how surprising a new text is to a model."""

from pathlib import Path

from rich.console import RenderableType

from nextgram.cli.output import Answer, bar, chips, plain, table
from nextgram.cli.subject import Subject
from nextgram.storage.settings import Settings
from nextgram.tokens.new_text import read_sequence, reading_settings
from nextgram.views.surprise import surprise
from nextgram.views.text import figure

MOST_BITS = 24  # that a bar of surprise shows


def score(subject: Subject, name: str, source: Path, options: Settings, per_token: bool) -> Answer:
    """A model's scores on new text. `options` replace the corpus's own reading settings."""
    models, params = subject.models, subject.run.params
    model, own = models[name], params.corpora[models.corpus.name]
    reading = reading_settings(source, own, options)
    sequence, size = read_sequence(
        source, reading, params.clean, models.tokenizer, subject.run.root
    )
    found = surprise(model, sequence, size, per_token)

    scores, words = found.scores, [f"{found.tokens:,} tokens"]
    if scores.perplexity is None:
        words.append(f"infinite perplexity: {scores.zero_share:.1%} of them have probability 0")
    else:
        words.append(f"perplexity {figure(scores.perplexity, 2)}")
    if scores.bpb is not None:
        words.append(f"{figure(scores.bpb, 4)} bits per byte")
    if scores.unknown_rate is not None:
        words.append(f"{scores.unknown_rate:.1%} unknown words")
    view: list[RenderableType] = [plain(", ".join(words))]
    data = {"tokens": found.tokens, "perplexity": None, **scores.model_dump(exclude_none=True)}
    if per_token:
        data["per_token"] = found.per_token
        rows = []
        for each in found.per_token:
            bits = float("inf") if each.bits is None else each.bits
            rows.append([chips([each.token]), f"{bits:.1f}", bar(bits / MOST_BITS, "red")])
        view.insert(0, table(["token", ">bits", "surprise"], rows))
    return subject.answer(data, view, f"{name} ({model.summary})", model.settings)

"""score: how surprising a new text is to a model."""

import os
from collections.abc import Sequence
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, NamedTuple

from rich.console import RenderableType

from nextgram.api.text_model import TextModel
from nextgram.cli.output import Answer, bar, chips, plain, table
from nextgram.cli.subject import Subject
from nextgram.corpus.params import find_encoding
from nextgram.corpus.source import Source, open_source
from nextgram.corpus.tally import Tally
from nextgram.evaluation.surprise import difference, surprise
from nextgram.runtime.errors import note
from nextgram.runtime.machine import SCRATCH
from nextgram.storage.settings import Settings
from nextgram.tokens.new_text import read_sequence
from nextgram.views.text import figure

MOST_BITS = 24  # that a bar of surprise shows
MANY_UNKNOWN = 0.1  # the share of words from which perplexity says little


class Scorer(NamedTuple):
    """A corpus's model, and perhaps the same model of another corpus to hold against it."""

    subject: Subject
    model: TextModel
    against: "Scorer | None" = None

    def answer(self, data: Any, view: Sequence[RenderableType]) -> Answer:
        """An answer that says what built each model, and what has changed since."""
        own = self.subject.answer_of(self.model, data, view)
        if self.against is None:
            return own
        other = self.against.answer(None, [])
        return Answer(data, view, f"{own.about}, against {other.about}", own.stale or other.stale)


def opened_text(
    subject: Subject, path: Path, options: Settings, by_row: bool = False
) -> AbstractContextManager[Source]:
    """The text to score. `options` replace the corpus's own reading settings."""
    corpus = subject.run.params.corpora[subject.models.corpus.name]
    scratch = subject.run.root / SCRATCH / f"score-{os.getpid()}"
    return open_source(path, corpus, options, scratch, by_row)


def remark_on_unknown(scorer: Scorer, share: float) -> None:
    """Say so if this share of unknown words makes perplexity mislead. `difference` is immune."""
    if share >= MANY_UNKNOWN and scorer.against is None:
        note(
            f"{share:.0%} of the words are unknown to the model. They all count as one word, which "
            "can give strange text a low perplexity. To filter or compare texts, set "
            "tokenize.tokenizer to bpe or gpt2, or use --against."
        )


def score_whole(scorer: Scorer, path: Path, options: Settings, per_token: bool) -> Answer:
    """A model's scores on all of a new text."""
    model, against, clean = scorer.model, scorer.against, scorer.subject.run.params.clean
    with opened_text(scorer.subject, path, options) as source:
        text = read_sequence(source, clean, model.tokenizer, spelling=against is not None)
        for sentence in source.tally.sentences():
            note(sentence)
        if against:
            again = source._replace(tally=Tally())
            other_text = read_sequence(again, clean, against.model.tokenizer, spelling=True)
    found = surprise(model, text.sequence, text.size, per_token)

    scores, words = found.scores, [f"{found.tokens:,} tokens"]
    if scores.perplexity is None:
        words.append(f"infinite perplexity: {scores.zero_share:.1%} of them have probability 0")
    else:
        words.append(f"perplexity {figure(scores.perplexity, 2)}")
    if scores.bpb is not None:
        words.append(f"{figure(scores.bpb, 4)} bits per byte")
    if scores.unknown_rate is not None:
        words.append(f"{scores.unknown_rate:.1%} unknown words")
        remark_on_unknown(scorer, scores.unknown_rate)
    data = {"tokens": found.tokens, "perplexity": None, **scores.model_dump(exclude_none=True)}
    if against:
        other = surprise(against.model, other_text.sequence, other_text.size, per_token=False)
        data["difference"] = gap = difference(found, text, other, other_text)
        amount = "no finite difference" if gap is None else f"{gap:+.4f} bits per byte"
        words.append(f"{amount} against {against.subject.models.corpus.name}")
    encoding = source.reading.encoding
    if "encoding" not in options and find_encoding(encoding).codec_info.name != "utf-8":
        data["encoding"] = encoding
        words.append(f"read in the corpus's encoding, {encoding} (see --encoding)")
    view: list[RenderableType] = [plain(", ".join(words))]
    if per_token:
        data["per_token"] = found.per_token
        rows = []
        for each in found.per_token:
            bits = float("inf") if each.bits is None else each.bits
            rows.append([chips([each.token]), f"{bits:.1f}", bar(bits / MOST_BITS, "red")])
        view.insert(0, table(["token", ">bits", "surprise"], rows))
    return scorer.answer(data, view)

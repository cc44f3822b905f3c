"""generate, next and score: the commands that ask a model."""

from pathlib import Path

from rich.console import RenderableType

from nextgram.cli.output import Answer, bar, chips, plain, sample_list, sources, table
from nextgram.cli.subject import Subject
from nextgram.generation import generated_text
from nextgram.generation.params import GenerateParams, Sampling
from nextgram.generation.prompts import Prompt, note_prompt
from nextgram.generation.sampler import GREEDY_BELOW
from nextgram.models.ngram.query import NgramModel
from nextgram.phrases.index import PhraseIndex
from nextgram.runtime.errors import note
from nextgram.storage.settings import Settings
from nextgram.tokens.new_text import read_sequence, reading_settings
from nextgram.views.next_tokens import next_tokens
from nextgram.views.surprise import surprise
from nextgram.views.text import figure

DEAD_END = "This model knows no way on from the prompt's last tokens."
MOST_BITS = 24  # that a bar of surprise shows


def _sampling_in_words(params: Sampling) -> str:
    if params.temperature < GREEDY_BELOW:
        return "greedy."
    given = params.model_dump(include={"temperature", "top_k", "top_p"}, exclude_none=True)
    controls = ", ".join(f"{key} {value:g}" for key, value in given.items())
    return f"{controls}, seed {params.seed}. For another sample, add --seed {params.seed + 1}."


def generate(subject: Subject, name: str, prompt: str, options: Settings) -> Answer:
    """Samples of a prompt. `options` replace the run's own settings."""
    models = subject.models
    section = subject.run.params.generate.model_dump()
    params = GenerateParams.parse(section | options, "generate")
    model, index = models[name], PhraseIndex(models.corpus.index, models.tokenizer)
    note_prompt(models.tokenizer, prompt)
    made = generated_text.generate(model, index, Prompt(prompt), params)
    if not made[0].tokens:
        note(DEAD_END)
    about = f"{name} ({model.summary}), {_sampling_in_words(params)}{sources(made)}"
    return subject.answer(made, sample_list(made), about, model.settings)


def next_token(subject: Subject, name: str, prompt: str, temperature: float, limit: int) -> Answer:
    """The top of a model's whole distribution, unseen tokens included."""
    model, tokenizer = subject.models[name], subject.models.tokenizer
    note_prompt(tokenizer, prompt)
    params = Sampling.parse({"temperature": temperature, "unseen": True}, "generate")
    found = next_tokens(model, prompt, params, limit)

    headers = ["token", ">id", ">probability", ""]
    if isinstance(model, NgramModel):
        headers += [">order", ">count", "longest n-gram seen"]
    context, rows = tokenizer.context(prompt).tolist(), []
    for each in found.candidates:
        length = bar(each.probability / found.candidates[0].probability)
        row = [chips([each.token]), each.id, f"{each.probability:.2%}", length]
        if each.order is not None:
            ngram = chips(map(tokenizer.label, [*context, each.id][-each.order :]))
            row += [each.order, f"{each.count:,}", ngram if each.seen else "none: not in train"]
        rows.append(row)
    about = (
        f"{name} ({model.summary}), temperature {temperature:g}. {figure(100 * found.unseen)}% of "
        "the probability lies on unseen tokens, which train lacks."
    )
    data = [each.model_dump(exclude_none=True) for each in found.candidates]
    view = table(headers, rows) if rows else plain(DEAD_END)
    return subject.answer(data, [view], about, model.settings)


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

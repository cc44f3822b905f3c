"""generate and next: the commands that ask a model."""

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
from nextgram.views.next_tokens import next_tokens
from nextgram.views.text import figure

DEAD_END = "This model knows no way on from the prompt's last tokens."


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
    data = [each.model_dump(exclude={"own"}, exclude_none=True) for each in found.candidates]
    view = table(headers, rows) if rows else plain(DEAD_END)
    return subject.answer(data, [view], about, model.settings)

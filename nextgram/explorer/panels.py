"""The panels, in the page's order. Each takes views from nextgram/views, and has them drawn."""

from collections.abc import Callable
from dataclasses import replace
from typing import cast

from nextgram.api.tokenizers import tokenizer_named
from nextgram.corpus.params import read_corpora
from nextgram.evaluation.attention import attention_head
from nextgram.evaluation.embedding_map import embedding_map
from nextgram.evaluation.examples import example_token
from nextgram.evaluation.next_tokens import next_tokens
from nextgram.evaluation.surprise import opening_surprise
from nextgram.explorer import frame, terminal
from nextgram.explorer.past_runs import past_runs
from nextgram.explorer.question import Question, render
from nextgram.explorer.snapshots import LoadedCorpus
from nextgram.explorer.state import LONGEST_TEXT, MOST_DRAWN, pack_ids, tag_of, unpack_ids
from nextgram.generation.params import Sampling
from nextgram.generation.trace import Trace, trace
from nextgram.models.interface import Model
from nextgram.models.ngram.evidence import CountModel
from nextgram.models.ngram.explain import backoff_path
from nextgram.phrases.occurrences import context_occurrences
from nextgram.runtime.errors import UserError, explain
from nextgram.storage.settings import unknown_name
from nextgram.tokens.tokenized import next_word_ids, tokenized
from nextgram.views.html import draw
from nextgram.views.windows import sliding_windows

LISTED = 8  # tokens in a table
SUGGESTED = 5
FAINT = 0.001  # a token that is less likely than this is suggested only if none is likelier
PLACES = 5
WINDOWS = 6


def suggestions(question: Question) -> str:
    """Tokens to go on with, as a phone's keyboard offers them."""
    tokenizer, text = question.corpus.tokenizer, question.state.text
    with question.model() as model:
        found = next_tokens(model, text, Sampling(unseen=True), SUGGESTED).candidates
    ids = tokenized(tokenizer, text).ids
    meanings = {tokenizer.eot: "the text to end here", tokenizer.unknown: "a word that it lacks"}
    choices = []
    for each in [each for each in found if each.probability >= FAINT] or found:
        piece = tokenizer.pieces([*ids, each.id])[-1]
        typable = each.id not in meanings and "\ufffd" not in piece
        choices.append((each, piece if typable else None))
    return render("suggestions.html", text=text, choices=choices, meanings=meanings)


def own_tokens(question: Question) -> str:
    """The sentence as the models read it."""
    found = tokenized(question.corpus.tokenizer, question.state.text)
    return render("tokens.html", view=found, own=True)


def other_tokens(question: Question) -> str:
    """The sentence under another tokenizer."""
    corpus, run = question.corpus, question.run
    name = question.state.tokenizer or frame.other_tokenizer(corpus.tokenizer.name)
    if name not in (names := corpus.tokenizers):  # the explorer downloads nothing
        raise UserError(f"The tokenizer {name!r:.40} is not at hand.", unknown_name(name, names))
    found = tokenized(tokenizer_named(run, corpus.models, name), question.state.text)
    return render("tokens.html", view=found, own=False)


def windows(question: Question) -> str:
    """The sentence cut into inputs and targets."""
    tokenizer, state = question.corpus.tokenizer, question.state
    ids = tokenized(tokenizer, state.text).ids
    return draw(sliding_windows(tokenizer, ids, state.length, state.stride, WINDOWS))


def counts(question: Question) -> str:
    """The n-gram model's likeliest tokens, one token's back-off path, and the context's places."""
    corpus, state = question.corpus, question.state
    tokenizer = corpus.tokenizer
    if state.guess.strip():
        picked = next_word_ids(tokenizer, state.text, state.guess)
    else:
        picked = unpack_ids(tokenizer, state.token)
    with corpus.using("ngram", state.order_number, state.smoothing) as model:
        counted = cast(CountModel, model)
        found = next_tokens(counted, state.text, Sampling(unseen=True), LISTED)
        favourite = found.candidates[0].id if found.candidates else tokenizer.eot
        token = picked[0] if picked else favourite
        path = backoff_path(counted, tokenizer.context(state.text), token)
    context = path.steps[0].context_ids  # the longest that the model tried
    return render(
        "counts.html",
        summary=counted.summary,
        found=found,
        path=path,
        pieces=len(picked),
        tag=tag_of(tokenizer),
        places=context_occurrences(corpus.index, context, PLACES) if context else None,
    )


def next_token(question: Question) -> str:
    """One model's likeliest tokens, under the sliders."""
    state = question.state
    with question.model() as model:
        found = next_tokens(model, state.text, state.sampling(unseen=True), LISTED, with_cut=True)
    return render("next.html", summary=model.summary, found=found)


def _trace(question: Question, draws: int) -> Trace:
    corpus, state = question.corpus, question.state
    rules = question.run.params.generate.model_dump(include={"unseen", "whole_words"})
    sampling = state.sampling(max_tokens=MOST_DRAWN, **rules)
    taken = unpack_ids(corpus.tokenizer, state.drawn)
    with question.model() as model:
        return trace(model, corpus.index, state.text, sampling, taken, draws, LISTED)


def generation(question: Question) -> str:
    """The text so far, the sources of what it copies, and the choice that comes next."""
    corpus, found = question.corpus, _trace(question, draws=0)
    ids = found.sample.prompt_tokens + found.sample.tokens
    copied = [ids[span.start : span.stop] for span in found.sample.spans]
    return render(
        "generation.html",
        name=question.state.model,
        trace=found,
        longest=LONGEST_TEXT,
        rules=question.run.params.generate,
        drawn=pack_ids(corpus.tokenizer, unpack_ids(corpus.tokenizer, question.state.drawn)),
        sources=[context_occurrences(corpus.index, each, 1) for each in copied],
    )


def draw_token(question: Question) -> str:
    """Draw one more token. The page adds it to its state."""
    return render("drawn.html", steps=_trace(question, draws=1).steps)


def embeddings(question: Question) -> str:
    """A word's vector and neighbours before and after training, and its place on the map."""
    corpus, state = question.corpus, question.state
    tokenizer, spaces = corpus.tokenizer, corpus.spaces(state.model)
    if state.word.strip():
        try:
            token = spaces.after.token_of(state.word)
        except UserError as error:
            offers = {each: tokenizer.label(each) for each in spaces.after.stand_ins(state.word)}
            tag = tag_of(tokenizer)
            return render("no_embedding.html", cause=error.cause, offers=offers, tag=tag)
    elif picked := unpack_ids(tokenizer, state.embedded):
        token = picked[0]
    else:
        token = example_token(tokenizer, spaces.after.counts, state.text)
    return render(
        "embeddings.html",
        word=spaces.word(token, LISTED),
        map=embedding_map(spaces.after, token),
        tag=tag_of(tokenizer),
    )


def words(question: Question) -> str:
    """The sentence's tokens that train has, to choose a word from."""
    tokenizer = question.corpus.tokenizer
    ids = tokenized(tokenizer, question.state.text).ids
    with question.corpus.using("ngram") as model:
        offers = {token: tokenizer.label(token) for token in ids if model.seen[token]}
    return render("words.html", offers=offers, tag=tag_of(tokenizer))


def attention(question: Question) -> str:
    """One head's weights on the sentence, beside all heads in small."""
    state = question.state
    with question.model() as model:
        first = attention_head(model, state.text, layer=1, head=1)
    # The choice may have been made for a larger network, and the controls are part of the answer.
    head = replace(first, layer=min(state.layer, first.layers), head=min(state.head, first.heads))
    recency = model.settings.get(f"{state.model}.recency", False)
    return render("attention.html", head=head, recency=recency)


def _past(question: Question) -> LoadedCorpus:
    """The same corpus in the past run that the page has chosen."""
    snapshot, wanted = question.snapshot, question.state.past
    runs = {each.name: each for each in past_runs(snapshot.root)}
    if wanted not in runs:
        raise UserError(
            f"{wanted!r:.60} is not a past run whose models are in DVC's cache.", "Choose another."
        )
    corpus = question.run.corpus(question.state.corpus).name
    with snapshot.run(wanted, runs[wanted].commit) as run:
        if corpus not in read_corpora(run.values):
            raise UserError(f"{wanted} has no corpus {corpus}.", "Choose another run.")
        return snapshot.corpus(run, corpus)


def surprises(question: Question) -> str:
    """A slot for each model's surprise, beside a past run's if one is chosen."""
    run = question.run
    names = run.models(question.state.corpus).names
    if question.state.past is None:
        return render("surprises.html", names=names, past=None, message=None)
    try:
        past = _past(question)
        now, then = run.params.settings(), past.run.params.settings()
    except (UserError, OSError) as error:  # this run's bars need nothing of the other
        return render("surprises.html", names=names, past=None, message=explain(error))
    return render(
        "surprises.html",
        names=names,
        past=question.state.past,
        past_names=past.models.names,
        rev=question.rev,
        changed=[key for key in now if key in then and now[key] != then[key]],
        now=now,
        then=then,
        other_tokens=past.tokenizer.fingerprint != question.corpus.tokenizer.fingerprint,
    )


def _surprise(model: Model, text: str) -> str:
    return render("model_surprise.html", found=opening_surprise(model, text), summary=model.summary)


def own_surprise(question: Question) -> str:
    """Each token's surprise under one model."""
    with question.model() as model:
        return _surprise(model, question.state.text)


def past_surprise(question: Question) -> str:
    """The same under a past run's model, with that run's tokenizer."""
    past = _past(question)
    with past.run, past.using(question.state.model) as model:
        return _surprise(model, question.state.text)


VIEWS: dict[str, Callable[[Question], str]] = {
    "corpora": frame.corpora,
    "examples": frame.examples,
    "remarks": frame.remarks,
    "panels": frame.panels,
    "tokenizer-choice": frame.tokenizer_choice,
    "count-choice": frame.count_choice,
    "past-choice": frame.past_choice,
    "suggestions": suggestions,
    "tokens": own_tokens,
    "other-tokens": other_tokens,
    "windows": windows,
    "counts": counts,
    "next": next_token,
    "generation": generation,
    "draw": draw_token,
    "words": words,
    "embeddings": embeddings,
    "attention": attention,
    "surprises": surprises,
    "surprise": own_surprise,
    "past-surprise": past_surprise,
    "tokens-command": terminal.tokens,
    "counts-command": terminal.counts,
    "next-command": terminal.next_token,
    "generation-command": terminal.generation,
    "embeddings-command": terminal.embeddings,
    "attention-command": terminal.attention,
}

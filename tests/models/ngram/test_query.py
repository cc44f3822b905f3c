"""Asking the model: in batches, for its evidence, and in little memory."""

import pickle
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest
from hypothesis import given, settings

from nextgram.models.ngram.tables import Tables
from tests.models.ngram.plain import EOT, TOKENS, built, corpora, count, in_python, joined

DOCUMENTS = np.random.default_rng(0).choice(4, (8, 12)).tolist()
CONTEXTS = np.insert(np.random.default_rng(1).choice(TOKENS, (40, 5)), 0, EOT, axis=1)


@pytest.mark.parametrize("smoothing", ["kneser_ney", "mle"])
def test_a_batch_gives_what_each_context_gives_alone(smoothing):
    with built(DOCUMENTS, n=4, smoothing=smoothing) as model:
        alone = [model.predict(context[None])[0][0] for context in CONTEXTS]
        assert np.array_equal(model.predict(CONTEXTS)[0], alone)


@settings(max_examples=15)
@given(corpora)
def test_the_evidence_is_the_longest_ngram_of_train(documents):
    counts, context = count(documents, 4), (EOT, *documents[0][:4])
    with built(documents, n=4) as model:
        evidence = model.explain(np.array(context))
    for token in TOKENS:
        ends = [(*context, token)[-order:] for order in (4, 3, 2, 1)]
        longest = next((ngram for ngram in ends if counts[ngram]), (token,))
        assert (evidence.orders[token], evidence.counts[token]) == (len(longest), counts[longest])


@pytest.mark.parametrize(("memory", "reads_again"), [("1GB", False), ("1KB", True)])
def test_tables_are_kept_as_far_as_memory_allows(monkeypatch, memory, reads_again):
    monkeypatch.setenv("NEXTGRAM_MEMORY", memory)
    with built(DOCUMENTS, n=4) as model:
        first, _ = model.predict(CONTEXTS)
        with mock.patch.object(Tables, "read", autospec=True, side_effect=Tables.read) as read:
            assert np.array_equal(model.predict(CONTEXTS)[0], first)
    assert read.called == reads_again
    assert read.call_count <= 3 * len(model.metadata.shards)  # each table once


@pytest.mark.parametrize(("length", "reads_again"), [(4, False), (20, False), (40, True)])
def test_only_long_scoring_lets_the_tables_go(length, reads_again):
    sequence = joined(DOCUMENTS)[:length]
    with built(DOCUMENTS, n=4) as model, in_python():
        first = model.log_probs(sequence)
        with mock.patch.object(Tables, "read", autospec=True, side_effect=Tables.read) as read:
            assert np.array_equal(model.log_probs(sequence), first)
    assert read.called == reads_again


@pytest.mark.parametrize("smoothing", ["kneser_ney", "mle"])
@pytest.mark.parametrize("memory", ["1GB", "1KB"])
def test_threads_score_each_document_as_it_is_scored_alone(monkeypatch, memory, smoothing):
    monkeypatch.setenv("NEXTGRAM_MEMORY", memory)
    documents = [*DOCUMENTS[:3], [], [4, 1], *CONTEXTS[:3, 1:].tolist()]
    with built(DOCUMENTS, n=4, smoothing=smoothing) as model, ThreadPoolExecutor(4) as pool:
        together = list(pool.map(model.document_log_probs, [joined(documents * 3)] * 4))
        alone = np.concatenate([model.log_probs(joined([each])) for each in documents * 3])
    assert {each.tobytes() for each in together} == {alone.tobytes()}


def test_a_model_can_be_sent_to_another_process():
    with built(DOCUMENTS) as model:
        expected, _ = model.predict(CONTEXTS)
        assert np.array_equal(pickle.loads(pickle.dumps(model)).predict(CONTEXTS)[0], expected)


def test_a_sequence_with_nothing_to_score():
    with built(DOCUMENTS) as model:
        assert model.log_probs(joined([])).tolist() == []


@pytest.mark.slow
def test_order_8_generates_and_shows_that_it_copies(make):
    runs = (make(ngram={"n": n}, tokenize={"tokenizer": "word"}).run() for n in (1, 8))
    copied = [project.metrics["c"]["ngram"]["copied"] for project in runs]
    assert copied[0] < 0.1 < 0.9 < copied[1]

"""N-gram tables and queries, against a slow account straight from the definitions."""

import tempfile
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextgram.models.ngram import estimate, keys, shards
from nextgram.models.ngram.arpa import word
from nextgram.models.ngram.params import NgramParams
from nextgram.models.ngram.query import NgramModel
from nextgram.runtime.tasks import run_here
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import ByteTokenizer
from tests.support import NO_HELD_OUT, STAGES, TO_INDEX, need, story

EOT = 5
TOKENIZER = ByteTokenizer("letters", [b"a", b"b", b"c", b"d", b"e", b"<|endoftext|>"], EOT)
corpora = st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=25), min_size=1, max_size=10)


def joined(documents):
    return np.array([EOT, *(token for document in documents for token in [*document, EOT])])


def naive_counts(documents, n):
    counts = Counter()
    for document in documents:
        padded = (EOT, *document, EOT)
        for end in range(1, len(padded)):
            counts.update(padded[start : end + 1] for start in range(max(0, end + 1 - n), end + 1))
    return counts


def naive_probability(counts, params, discounts, context, token):
    ngram = (*context, token)
    siblings = [other for other in counts if other[:-1] == context]
    if params.smoothing == "mle":
        return counts[ngram] / (sum(counts[other] for other in siblings) or 1)
    lower = naive_probability(counts, params, discounts, context[1:], token) if context else 1 / 6

    def adjusted(gram):
        raw = len(gram) == params.n or (len(gram) > 1 and gram[0] == EOT)
        return counts[gram] if raw else sum(other[1:] == gram for other in counts)

    def discounted(gram):
        pruned = counts[gram] <= params.threshold(len(gram)) and gram != (EOT,)
        return 0 if pruned else adjusted(gram) - discounts[len(context)][min(adjusted(gram), 3) - 1]

    if not (total := sum(map(adjusted, siblings))):
        return lower
    return discounted(ngram) / total + (1 - sum(map(discounted, siblings)) / total) * lower


def build(documents, params, folder, shard=7, block=11, batch=5):
    """Tiny shards, blocks and batches put every boundary case into a small corpus."""
    with (
        mock.patch.object(shards, "SHARD", shard),
        mock.patch.multiple(estimate, BLOCK=block, BATCH=batch),
    ):
        stretches = np.array_split(joined(documents), 3)
        estimate.estimate(stretches, TOKENIZER, params, Path(folder, "m"), Path(folder), run_here)
    return NgramModel(Path(folder, "m"), TOKENIZER)


@given(corpora, st.integers(1, 8))
def test_counts_are_those_of_a_naive_counter(documents, n):
    with tempfile.TemporaryDirectory() as folder:
        build(documents, NgramParams(n=n), folder)
        found = {}
        for order in range(1, n + 1):
            rows = pd.read_parquet(Path(folder, "m", str(order))).query("count > 0")
            ngrams = rows.filter(regex=r"^w\d").itertuples(index=False, name=None)
            assert not rows.filter(regex=r"^w\d").duplicated().any()
            found |= dict(zip(ngrams, rows["count"], strict=True))
    assert found == naive_counts(documents, n)


@given(
    corpora,
    st.lists(st.lists(st.integers(0, 4), min_size=1, max_size=6), min_size=1, max_size=2),
    st.integers(1, 5),
    st.sampled_from([{}, {"smoothing": "mle"}, {"prune": [0, 1]}, {"prune": [1, 1, 2]}]),
)
def test_probabilities_are_those_of_the_definition(documents, held_out, n, options):
    params, counts = NgramParams(n=n, **options), naive_counts(documents, n)
    held_out = [*held_out, documents[0][:6]]
    with tempfile.TemporaryDirectory() as folder:
        model = build(documents, params, folder)
        discounts = [entry.discounts for entry in model.facts.orders]
        expected = [
            naive_probability(
                counts, params, discounts, padded[max(0, end + 1 - n) : end], padded[end]
            )
            for padded in ((EOT, *document, EOT) for document in held_out)
            for end in range(1, len(padded))
        ]
        sequence = joined(held_out)
        assert np.exp(model.log_probs(sequence)) == pytest.approx(expected, rel=1e-5)
        predicted = model.next_token([sequence[:end] for end in range(1, len(sequence))])
    assert predicted[np.arange(len(expected)), sequence[1:]] == pytest.approx(expected, rel=1e-5)
    for total in predicted.sum(1):
        assert total == pytest.approx(1, abs=1e-5) or (params.smoothing == "mle" and total == 0)


def test_tables_do_not_depend_on_how_the_work_is_divided(tmp_path):
    documents = np.random.default_rng(0).choice(4, (60, 30), p=[0.7, 0.1, 0.1, 0.1]).tolist()
    written = []
    for block, batch in [(10_000, 10_000), (37, 50)]:
        (folder := tmp_path / str(block)).mkdir()
        build(documents, NgramParams(n=5), folder, 300, block, batch)
        written.append([path.read_bytes() for path in sorted(folder.glob("m/*/*"))])
    assert len(written[0]) > 5
    assert written[0] == written[1]


def test_keys_too_wide_to_carry_their_places_still_sort():
    wide = np.array([2**62, 5, 2**62, 2**61])
    assert keys.sort(wide)[1].tolist() == [1, 3, 0, 2]


def test_a_bigram_worked_by_hand(make):
    """Train on `a b`: every count is 1, every discount 1/2, and the vocabulary has 4 tokens."""
    files = {"train.txt": "a b", "test.txt": "a c"}
    project = make(files, tokenize={"tokenizer": "word"}, ngram={"n": 2}).run()
    unigram = 0.5 / 3 + 0.5 / 4
    product = (0.5 + 0.5 * unigram) * (0.5 * 0.5 / 4) * unigram  # a, the unknown c, the end
    scores = project.metrics["c"]["ngram"]
    assert scores["test_perplexity"] == pytest.approx(product ** (-1 / 3), abs=1e-4)
    assert scores["test_unknown_rate"] == pytest.approx(1 / 3, abs=1e-4)
    assert "test_bpb" not in scores


@pytest.mark.parametrize(
    ("text", "min_count"), [("a b\nb c\nc d\nd e\n", 1), ("a a b b c c d\n" * 2 + "e", 2)]
)
def test_tiny_data_falls_back_to_fixed_discounts_and_says_so(make, text, min_count):
    project = make(
        text, split=NO_HELD_OUT, tokenize={"tokenizer": "word"}, vocab={"min_count": min_count}
    )
    top = project.run(TO_INDEX).json("artifacts/c/models/ngram/config.json")["orders"][-1]
    assert (top["discounts"], top["fallback"]) == ([0.5, 1, 1.5], True)


def test_mle_reports_its_zeros_and_no_infinity(make):
    files = {"train.txt": "a b", "test.txt": "a c"}
    project = make(files, tokenize={"tokenizer": "word"}, ngram={"n": 2, "smoothing": "mle"}).run()
    scores = project.metrics["c"]["ngram"]
    assert scores["test_zero_share"] == pytest.approx(2 / 3, abs=1e-4)
    assert "test_perplexity" not in scores


def test_order_8_generates_and_shows_that_it_copies(make):
    copied = [make(ngram={"n": n}).run(STAGES).metrics["c"]["ngram"]["copied"] for n in (1, 8)]
    assert copied[0] < 0.1 < 0.9 < copied[1]


@pytest.mark.parametrize(
    ("tokenizer", "ngram"),
    [("whitespace", {"n": 3}), ("bpe", {"n": 4, "prune": [0, 0, 1]}), ("byte", {"n": 1})],
)
def test_kenlm_scores_the_arpa_file_as_we_do(make, tokenizer, ngram):
    need(find_spec("kenlm"), 'needs the kenlm package: pip install ".[peers]"')
    import kenlm

    awkward = "<s> 100% </s> <unk> <UNK> <|endoftext|> %20 é\t\x7f <s>\n"
    text = awkward + story() + awkward + "a novel word\n"
    project = make(text, tokenize={"tokenizer": tokenizer}, ngram=ngram).run(TO_INDEX)
    project.say("export", "arpa", "model.arpa")
    peer, model = kenlm.Model(str(project.root / "model.arpa")), project.load("model")
    sequence = Stream(project.root / "data/tokens/c", "test", model.tokenizer).read()
    sentences = " ".join(word(model.tokenizer, i) for i in sequence[1:].tolist()).split("</s>")[:-1]
    theirs = [score for sentence in sentences for score, *_ in peer.full_scores(sentence)]
    assert model.log_probs(sequence) / np.log(10) == pytest.approx(theirs, abs=1e-5)

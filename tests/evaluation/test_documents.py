"""Many texts, each scored alone."""

import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextgram.corpus import documents as cutting
from nextgram.corpus.params import CleanParams, CorpusParams
from nextgram.corpus.tally import Tally
from nextgram.evaluation import documents
from nextgram.evaluation.documents import score_texts
from nextgram.runtime.errors import UserError
from nextgram.tokens.learn import byte_tokenizer
from nextgram.tokens.texts import encode_texts
from nextgram.tokens.tokenizer import Style
from tests.support import BOTH, story

MODELS = ["ngram", *BOTH, "mixture"]
TEXTS = [*story(1, 6).splitlines(), "", "a", "Ω zebra <|endoftext|> 🙂", story(2, 3), "the cat"]


def rows(model, texts):
    return list(zip(*score_texts(model, texts).values(), strict=True))


@pytest.mark.parametrize("name", MODELS)
def test_neither_order_nor_batching_changes_a_score(trained, name, monkeypatch):
    model = trained.load("model", name).inner

    def log_probs(texts):
        return documents.score_texts(model, texts, None)["log_prob"].tolist()

    # A network takes rows in batches, which may move a score by less than 1e-5.
    alone = [log_probs(text)[0] for text in TEXTS]
    alone = pytest.approx(alone, rel=0, abs=0 if name == "ngram" else 1e-5)
    assert log_probs(TEXTS) == alone
    assert log_probs(TEXTS[::-1])[::-1] == alone
    monkeypatch.setattr(documents, "COUNTED_BATCH", 150)
    monkeypatch.setattr(documents, "NETWORK_BATCH", 150)
    assert log_probs(iter(TEXTS)) == alone


@pytest.mark.parametrize("name", MODELS)
def test_the_columns_follow_from_the_tokens_probabilities(trained, name):
    model, text = trained.load("model", name).inner, "the café owner saw a zebra."
    eot = model.tokenizer.eot
    ids = [eot, *model.tokenizer.encode(text), eot]
    each = model.log_probs(ids)
    total = math.fsum(each)
    assert {key: column[0] for key, column in score_texts(model, text).items()} == pytest.approx(
        {
            "tokens": len(each),
            "log_prob": total,
            "perplexity": math.exp(-total / len(each)),
            "bpb": -total / math.log(2) / (len(text.encode()) + 1),
            "unknown": 0,
        }
    )
    assert model.document_log_probs(ids + ids[1:]).tolist() == 2 * each.tolist()
    with pytest.raises(UserError, match="end with end-of-text"):
        model.document_log_probs(ids[:-1])


@given(
    st.lists(st.sampled_from(["a", "B", "e\u0301", " ", "\t", "\n", "\n\n", "\r\n", "\ufeff"])),
    st.sampled_from(list(cutting.BETWEEN)),
    st.tuples(st.booleans(), st.booleans(), st.booleans()),
)
def test_a_text_is_cleaned_as_a_file_of_it_would_be(parts, document, switches):
    text = "".join([*parts[::2], "x", *parts[1::2]])
    tokenizer = byte_tokenizer(style := Style(document, *switches))
    corpus = CorpusParams(source="-", document=document, join_lines=style.join_lines)
    cleaner = cutting.Cleaner(corpus, CleanParams(lowercase=style.lowercase), Tally())
    found = [row.text for row in cleaner.of_file([text], "a.txt")]
    assert [row.text for row in cleaner.of_cell(text, "a.csv", 1)] == found
    ids = np.array(
        [256, *(i for t in found for i in (*b" " * style.prefix_space, *t.encode(), 256))]
    )
    size = sum(len(each.encode()) + 1 for each in found)
    encoded = encode_texts(tokenizer, [text])
    assert (encoded.sequence.tolist(), encoded.sizes.tolist()) == (ids.tolist(), [size])
    assert tokenizer.scored_sizes(ids).sum() == size


def test_missing_texts_are_empty_and_half_characters_go(trained):
    model = trained.load("model").inner
    assert rows(model, [None, np.nan, pd.NA, " \n "]) == 4 * rows(model, "")
    assert rows(model, pd.Series(["a\0 cat\ud83d"], dtype=object)) == rows(model, "a cat")
    assert score_texts(model, "")["tokens"].tolist() == [1]
    assert pd.DataFrame(score_texts(model, [])).shape == (0, 5)


@pytest.mark.parametrize("texts", [5, b"a", ["a", 5], [["a"]], pd.DataFrame({"text": ["a"]})])
def test_what_is_no_text_is_refused(trained, texts):
    with pytest.raises(UserError, match=r"no (list of )?text"):
        score_texts(trained.load("model").inner, texts)

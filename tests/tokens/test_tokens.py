import itertools
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import tiktoken
from hypothesis import example, given, settings
from hypothesis import strategies as st
from tiktoken_ext import openai_public

from nextgram.corpus import clean, documents
from nextgram.runtime.errors import UserError
from nextgram.tokens.learn import byte_tokenizer, learn_bpe, learn_words
from nextgram.tokens.params import VocabParams
from nextgram.tokens.published import read_published
from nextgram.tokens.stream import Stream
from nextgram.tokens.tokenizer import Style
from tests.support import NO_HELD_OUT, TO_INDEX, TO_TOKENS, story

RENAMED = {"vocab.bpe": "merges.txt", "encoder.json": "vocab.json"}
BYTE_LEVEL = ["byte", "bpe", "gpt2", "cl100k_base"]
BITS = [
    *"ab1 \t\n.,'-。　\xa0\x1c\x85é漢😀_",
    "  ",
    "\n\n",
    "'s",
    "--",
    " the",
    "2024",
    "<|endoftext|>",
]
awkward = st.lists(st.sampled_from(BITS), max_size=30).map("".join)


@pytest.fixture(scope="module")
def tokenizer(request):
    sample = [[story(), *map("".join, itertools.product(BITS, repeat=2))]]
    match request.param:
        case "byte":
            return byte_tokenizer(Style())
        case "bpe":
            return learn_bpe(sample, 600, Style())
        case "word" | "whitespace":
            return learn_words(request.param, sample, VocabParams(), Style())
    return read_published(request.param, request.getfixturevalue("mirror"), Style())


@pytest.mark.parametrize("tokenizer", BYTE_LEVEL, indirect=True)
@given(text=st.text() | awkward)
@example(text="hello--world ∩ “é” \0 <|endoftext|> <s> <unk>")
def test_text_survives_the_round_trip(tokenizer, text):
    ids = tokenizer.encode(text)
    assert tokenizer.decode(ids) == text
    assert tokenizer.eot not in ids


@pytest.mark.slow
@pytest.mark.parametrize("tokenizer", [*BYTE_LEVEL, "word", "whitespace"], indirect=True)
@settings(max_examples=400)
@given(text=awkward)
def test_safe_cuts_change_no_token(tokenizer, text):
    ids, lengths = tokenizer.encode_rows(rows := documents.SAFE_CUT.split(text))
    assert ids.tolist() == tokenizer.encode(text)
    assert lengths.tolist() == [len(tokenizer.encode(row)) for row in rows]


@pytest.fixture(scope="module")
def tiktokens_own(tokenizer, mirror):
    """tiktoken's definition of the encoding, with its files read from the mirror."""

    def read(url, _sha256):
        name = url.rsplit("/")[-1]
        return (mirror / RENAMED.get(name, name)).read_bytes()

    with mock.patch("tiktoken.load.read_file_cached", read):
        return tiktoken.Encoding(**openai_public.ENCODING_CONSTRUCTORS[tokenizer.name]())


@pytest.mark.slow
@pytest.mark.parametrize("tokenizer", ["gpt2", "cl100k_base"], indirect=True)
@settings(max_examples=1000)
@given(text=st.lists(st.text(max_size=3) | st.sampled_from([*BITS, "\r", "'LL"])).map("".join))
def test_published_tokenizers_agree_with_tiktoken(tokenizer, tiktokens_own, text):
    assert tokenizer.encode(text) == tiktokens_own.encode_ordinary(text)
    assert (tokenizer.size, tokenizer.eot) == (tiktokens_own.n_vocab, tiktokens_own.eot_token)


@pytest.mark.parametrize("name", ["bpe", "word", "whitespace"])
def test_a_long_document_gets_the_ids_of_one_call(make, name):
    text = story().strip()
    project = make(
        text, "file", split=NO_HELD_OUT, tokenize={"tokenizer": name, "prefix_space": True}
    )
    with mock.patch.object(documents, "ROW", 100), mock.patch.object(clean, "PART", 1000):
        project.run(TO_TOKENS)
    words, folder = project.load("tokenizer"), project.root / "data/tokens/c"
    table = pd.read_parquet(folder)
    assert len(table) > 50
    assert set(table.document) == {0}
    assert np.concatenate(table.tokens).tolist() == words.encode(f" {text}")
    assert Stream(folder, "train", words).read().tolist() == [
        words.eot,
        *words.encode(f" {text}"),
        words.eot,
    ]


@pytest.mark.parametrize("tokenizer", ["bpe"], indirect=True)
def test_a_million_spaces_get_a_message(tokenizer):
    with pytest.raises(UserError, match="million spaces"):
        tokenizer.encode(" " * 1_100_000 + "x")


@pytest.mark.parametrize("tokenizer", ["cl100k_base"], indirect=True)
def test_the_gaps_in_cl100k(tokenizer):
    assert np.flatnonzero(~tokenizer.exists).tolist() == [100256, *range(100261, 100276)]
    with pytest.raises(UserError, match="100256"):
        tokenizer.decode([100256])


def test_bpe_is_repeatable_and_learns_from_train_alone(make):
    project = make(
        {"train.txt": story(), "test.txt": "zzzz zzzz\n" * 500}, tokenize={"tokenizer": "bpe"}
    )
    first = project.run(TO_TOKENS).digests()
    assert project.run(TO_TOKENS).digests() == first
    words = project.load("tokenizer")
    assert words.size == 320
    assert (len(words.encode(" the")), len(words.encode("zzzz"))) == (1, 4)


def test_markers_in_a_corpus_are_ordinary_words(make):
    project = make("b <|endoftext|> <|unk|> b", tokenize={"tokenizer": "whitespace"}).run(TO_INDEX)
    vocab = project.load("vocab")
    assert list(vocab.columns) == ["id", "token", "bytes", "count"]
    assert vocab.token.tolist() == ["<|endoftext|>", "<|unk|>", "b", "<|endoftext|>", "<|unk|>"]
    assert vocab["count"].tolist() == [1, 1, 2, 1, 0]


@pytest.mark.parametrize("name", ["word", "whitespace"])
def test_a_corpuss_own_unk_is_the_unknown_word(make, name):
    files = {"train.txt": "a <unk> b a\n", "test.txt": "<unk> new a"}
    project = make(files, tokenize={"tokenizer": name}).run()
    words, vocab = project.load("tokenizer"), project.load("vocab")
    assert words.encode("<unk> new", strict=False) == [words.unknown] * 2
    assert dict(zip(vocab.token, vocab["count"], strict=True))["<|unk|>"] == 1
    assert project.metrics["c"]["ngram"]["test_unknown_rate"] == 2 / 4
    assert [project.ask("find", word)["count"] for word in ("<unk>", "new")] == [1, 0]


@pytest.mark.parametrize("tokenizer", ["byte", "bpe", "word"], indirect=True)
def test_half_a_surrogate_pair_is_named(tokenizer):
    for read in (tokenizer.encode, tokenizer.context):
        with pytest.raises(UserError, match=r"ud800' at character 1.*surrogate"):
            read("a\ud800")


def test_min_count_makes_rare_words_unknown(make):
    project = make("a a b", tokenize={"tokenizer": "word"}, vocab={"min_count": 2}).run(TO_INDEX)
    vocab = project.load("vocab")
    assert dict(zip(vocab.token, vocab["count"], strict=True)) == {
        "a": 2,
        "<|endoftext|>": 1,
        "<|unk|>": 1,
    }


@pytest.mark.parametrize(
    ("limits", "words"),
    [
        ({"max_size": 1}, "z"),
        ({"max_size": 2}, "b z"),  # of b and c, which are as frequent, the first
        ({"max_size": 9}, "a b c z"),
        ({"max_size": 9, "min_count": 2}, "b c z"),
    ],
)
def test_max_size_keeps_the_most_frequent_words(limits, words):
    text = [["z c z <unk> <unk>", "c a"], ["b z b <unk> <unk>"]]
    tokenizer = learn_words("whitespace", text, VocabParams(**limits), Style())
    assert tokenizer.decode(range(tokenizer.eot)) == words


def test_max_size_reaches_the_pipeline(make):
    project = make("a a b", tokenize={"tokenizer": "word"}).run(TO_TOKENS)
    project.set(vocab={"max_size": 1})
    assert project.run(TO_TOKENS).ask("tokens", "a b")["tokens"] == ["a", "<|unk|>"]

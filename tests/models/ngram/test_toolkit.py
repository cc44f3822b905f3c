"""Models that are read, mixed and pruned: they answer and are saved as estimated ones are."""

import bz2
import gzip
import lzma
import math
import pickle

import numpy as np
import pytest

import nextgram
from nextgram import UserError, load, show
from nextgram.models.ngram import arpa_reader, shards
from nextgram.models.ngram.arpa_reader import ArpaError
from tests.books import PENN_TREEBANK
from tests.models.ngram.plain import compiled, in_python
from tests.support import TO_INDEX, Project, need_module, story

LINES = story().splitlines()
OTHER = ["a ship left the port", "the ship saw a whale", "a whale saw the cat", "100% a ship"] * 2
TEXTS = [*LINES[:9], *OTHER[:3], "the zebra saw a", "", "cat cat the the"]
# "b c" is pruned away under "a b c", and "c" and "a b c" have a weight but no followers.
ARPA = """\
\\data\\
ngram 1=6
ngram 2=4
ngram 3=2
ngram 4=1

\\1-grams:
-99\t<s>\t-0.5
-0.7\t</s>
-1.5\t<unk>\t-0.1
-0.6\ta\t-0.25
-6.5e-1\tb\t-0.125
-0.9\tc\t0.2

\\2-grams:
-0.2\t<s> a\t-0.3
-0.4\ta b\t-0.05
-0.3\tb </s>
-0.35\t<unk> a

\\3-grams:
-0.1\t<s> a b\t-0.01
-0.15\ta b c\t-0.6

\\4-grams:
-0.02\t<s> a b c

\\end\\
"""
LOG10 = {
    "a b c": -0.2 - 0.1 - 0.02 + (-0.6 + 0.2 - 0.7),
    "b a b c a": (-0.5 - 0.65) + (-0.125 - 0.6) - 0.4 - 0.15 + (-0.6 + 0.2 - 0.6) + (-0.25 - 0.7),
    "z a b": (-0.5 - 1.5) - 0.35 - 0.4 + (-0.05 - 0.3),
}


def opened(tmp_path, content):
    (tmp_path / "m.arpa").write_bytes(content.encode() if isinstance(content, str) else content)
    return load.arpa(tmp_path / "m.arpa")


def log_probs(model, texts=TEXTS):
    return model.score(texts).log_prob.to_numpy()


def perplexity(model, texts):
    scores = model.score(texts)
    return math.exp(-scores.log_prob.sum() / scores.tokens.sum())


def ngrams_in_file(model, path):
    model.save(path)
    return [line for line in path.read_text("utf-8").splitlines() if "\t" in line]


FORMS = {
    "plain": lambda text: text,
    "spaces": lambda text: text.replace("\t", "  ").replace("\n", " \n "),
    "crlf": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "preamble": lambda text: f"Made by a tool.\nIts \\data\\ follows.\n\n{text}More notes",
    "no last line end": str.rstrip,
    "upper case": lambda text: text.replace("<unk>", "<UNK>").replace("e-1", "E-01"),
    "blank lines": lambda text: text.replace("\n", "\n\n").replace("1=", " 1 =  "),
    "unreachable": lambda text: text.replace("2=4", "2=6").replace(
        "-0.3\tb", "-1\t<s> <s>\t-1\n-1\t</s> a\n-0.3\tb"
    ),
    "gzip": lambda text: gzip.compress(text.encode()),
    "bzip2": lambda text: bz2.compress(text.encode()),
    "xz": lambda text: lzma.compress(text.encode()),
}


@pytest.mark.parametrize("way", [in_python, compiled])
@pytest.mark.parametrize("form", FORMS)
def test_a_file_as_people_have_it(tmp_path, monkeypatch, form, way):
    monkeypatch.setattr(arpa_reader, "BLOCK", 120)
    with way():
        found = log_probs(opened(tmp_path, FORMS[form](ARPA)), list(LOG10))
    assert found / math.log(10) == pytest.approx(list(LOG10.values()))


def test_without_unk_an_unknown_word_costs_what_kenlm_charges(tmp_path):
    lines = [line for line in ARPA.splitlines() if "<unk>" not in line]
    model = opened(tmp_path, "\n".join(lines).replace("1=6", "1=5").replace("2=4", "2=3"))
    assert model.log_prob("z", eos=False) / math.log(10) == pytest.approx(-100.5)
    assert "<|unk|>" not in "".join(model.generate(samples=20))


@pytest.mark.parametrize("way", [in_python, compiled])
@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("\\end\\\n", "", 27),
        ("\ta b c\t-0.6\n\n\\4-grams:\n-0.02\t<s> a b c\n\n\\end\\\n", "\ta", 23),
        ("-0.3\tb </s>\n", "", 18),
        ("3=2", "3=1", 23),
        ("ngram 3", "ngram 5", 6),
        ("-0.4\t", "0.4\t", 17),
        ("-0.4\t", "nan\t", 17),
        ("-0.4\t", "-0,4\t", 17),
        ("-0.4\t", "-1e\t", 17),
        ("-0.4\ta b", "-0.4\ta d", 17),
        ("-0.05", "-0.05 1", 17),
        ("-0.05", "-inf", 17),
        ("-0.05", "c", 17),
        ("b </s>", "b", 18),
        ("b </s>", "a b", 18),
        ("-0.9\tc\t0.2", "-0.9\tc\n-0.9\tc", 14),
        ("\\3-grams", "\\4-grams", 21),
        ("\\1-grams:", "", 8),
    ],
)
def test_a_damaged_file_is_refused_with_its_line(tmp_path, old, new, line, way):
    with way(), pytest.raises(ArpaError) as caught:
        opened(tmp_path, ARPA.replace(old, new))
    assert caught.value.line == line


@pytest.mark.parametrize(
    "content", [b"", b"a text\n", b"mmap lm http", gzip.compress(b"a" * 99)[:-9]]
)
def test_what_is_no_arpa_file(tmp_path, content):
    with pytest.raises(UserError):
        opened(tmp_path, content)


@pytest.fixture(scope="module", params=["read", "mixed", "pruned", "read and pruned", "foreign"])
def made(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shards, "SHARD", 40)
        own = nextgram.fit(LINES, n=4, tokenizer="whitespace")
        own.save(folder / "own.arpa.gz")
        read = load.arpa(folder / "own.arpa.gz")
        assert log_probs(read) == pytest.approx(log_probs(own), abs=1e-4)
        other = nextgram.fit(OTHER, n=2, tokenizer="whitespace", smoothing="witten_bell")
        return {
            "read": lambda: read,
            "mixed": lambda: nextgram.interpolate([other, read], [0.3, 0.7]),
            "pruned": lambda: own.prune(150),
            "read and pruned": lambda: read.prune(150),
            "foreign": lambda: nextgram.interpolate([opened(folder, ARPA), own]),
        }[request.param]()


def test_it_sums_to_one_and_scores_what_it_predicts(made):
    for text in TEXTS:
        ids = made.tokenizer.context(text)
        predicted = made.next_token([ids[: end + 1] for end in range(len(ids))])
        assert predicted.sum(axis=1) == pytest.approx(1, abs=1e-5)
        scored = made.log_probs([*ids, made.tokenizer.eot])
        assert np.exp(scored) == pytest.approx(predicted[range(len(ids)), [*ids[1:], ids[0]]])


def test_it_is_saved_pickled_and_read_by_kenlm(made, tmp_path):
    made.save(tmp_path / "folder")
    for copy in (load.exported(tmp_path / "folder"), pickle.loads(pickle.dumps(made))):
        assert copy.score(TEXTS).equals(made.score(TEXTS))
        assert copy.top("the").equals(made.top("the"))
        assert copy.generate("the", samples=3) == made.generate("the", samples=3)
    made.save(tmp_path / "m.arpa")
    peer = need_module("kenlm").Model(str(tmp_path / "m.arpa"))
    theirs = [peer.score(text) * math.log(10) for text in TEXTS]
    assert log_probs(made) == pytest.approx(theirs, abs=1e-4)


@pytest.mark.parametrize("word", ["cat", "the", "zebra"])
def test_its_back_off_path_adds_up(made, word):
    path = show.backoff(made, "the cat saw the", word)
    assert path.probability == pytest.approx(
        math.exp(made.log_prob(word, "the cat saw the", False))
    )
    total = sum(step.contribution for step in path.steps) + path.even_contribution
    assert total == pytest.approx(path.probability)
    assert {step.derivation for step in path.steps} == {None}


def test_a_foreign_file_keeps_its_words_and_weights_when_it_is_written_again(tmp_path):
    opened(tmp_path, ARPA.replace(" c", " 1%").replace("\tc", "\t1%")).save(tmp_path / "new.arpa")
    found = log_probs(load.arpa(tmp_path / "new.arpa"), [t.replace("c", "1%") for t in LOG10])
    assert found / math.log(10) == pytest.approx(list(LOG10.values()))


def test_a_listed_ngram_gets_the_weighted_sum_and_a_missing_word_counts_as_0():
    first = nextgram.fit(["a b", "a c"], n=3, tokenizer="whitespace")
    second = nextgram.fit(["a b d"], n=2, tokenizer="whitespace")
    mixed = nextgram.interpolate([first, second], [0.25, 0.75])

    def p(model, word):
        return math.exp(model.log_prob(word, "a", eos=False))

    assert p(mixed, "b") == pytest.approx(0.25 * p(first, "b") + 0.75 * p(second, "b"))
    assert p(mixed, "c") == pytest.approx(0.25 * p(first, "c"))


@pytest.mark.parametrize("tokenizer", ["byte", "word"])
def test_fitted_weights_are_the_best(tokenizer):
    models = [nextgram.fit(texts, tokenizer=tokenizer) for texts in (LINES[:150], OTHER)]
    valid = [*LINES[150:156], "the ship left", "a whale saw a ship"]
    fitted = nextgram.interpolate(models, valid=valid)
    weight = fitted.settings["ngram.weights"][0]
    for other in (weight - 0.15, (weight + 1) / 2):
        assert perplexity(fitted, valid) < perplexity(
            nextgram.interpolate(models, [other, 1 - other]), valid
        )


@pytest.mark.parametrize(
    "arguments",
    [
        {"weights": [1]},
        {"weights": [2, -1]},
        {"weights": [0.2, 0.2]},
        {"weights": [math.nan, 1]},
        {"weights": "ab"},
        {"valid": [" "]},
        {"valid": "valid.txt"},
        {"models": "a.arpa"},
        {"other": {"tokenizer": "byte"}},
        {"other": {"tokenizer": "word", "smoothing": "mle"}},
    ],
    ids=str,
)
def test_what_cannot_be_interpolated(arguments):
    other = nextgram.fit("a c", **arguments.pop("other", {"tokenizer": "word"}))
    with pytest.raises(UserError):
        nextgram.interpolate(
            **{"models": [nextgram.fit("a b", tokenizer="word"), other]} | arguments
        )


def test_pruning_gives_the_size_and_larger_is_better(tmp_path):
    model = nextgram.fit(LINES, n=4, tokenizer="word")
    least, whole = model.tokenizer.size + 1, len(ngrams_in_file(model, tmp_path / "whole.arpa"))
    sizes = [least, least + 1, least + 30, whole - 1]
    pruned = [model.prune(size) for size in sizes]
    assert [len(ngrams_in_file(m, tmp_path / f"{i}.arpa")) for i, m in enumerate(pruned)] == sizes
    perplexities = [perplexity(each, LINES) for each in pruned]
    assert perplexities == sorted(perplexities, reverse=True)
    assert perplexities[-1] == pytest.approx(perplexity(model, LINES), rel=1e-3)
    assert model.prune(whole).inner is model.inner
    for wrong in (least - 1, 0, 1.5, None):
        with pytest.raises(UserError):
            model.prune(wrong)


@pytest.mark.slow
def test_penn_treebank_beats_entropy_and_count_pruning(mirror):
    train, valid = (
        (mirror / PENN_TREEBANK[s].file).read_text().splitlines() for s in ("train", "valid")
    )
    model = nextgram.fit(train, tokenizer="whitespace")
    assert perplexity(model.prune(215_388), valid) < 171.4
    assert perplexity(model.prune(356_297), valid) < 162.7


def test_max_size_in_a_project_is_prune(make):
    changes = {"tokenize": {"tokenizer": "word"}, "split": {"valid": 0.1, "test": 0}}
    project = make(ngram={"max_size": 120}, **changes).run(TO_INDEX)
    expected = nextgram.fit(LINES, tokenizer="word", valid=0.1).prune(120)
    assert project.load("model").score(TEXTS).equals(expected.score(TEXTS))
    fitted = nextgram.fit(LINES, tokenizer="word", valid=0.1, max_size=120)
    assert fitted.score(TEXTS).equals(expected.score(TEXTS))
    assert project.load("ngrams", 2)["count"].min() > 0
    assert project.ask("show", "ngrams")[0]["share"] is None
    assert project.load("model", order=4).settings["ngram.max_size"] == 120


def test_the_commands_need_no_project(tmp_path):
    here = Project(tmp_path)
    nextgram.fit(LINES, tokenizer="whitespace").save(tmp_path / "general.arpa")
    nextgram.fit(OTHER, tokenizer="whitespace").save(tmp_path / "ships")
    here.write("valid.txt", "the ship saw a cat.\n" + story(1, 3))
    mixed = here.ask("interpolate", "general.arpa", "ships", "--valid", "valid.txt", "-o", "m.arpa")
    assert mixed["perplexity"] == pytest.approx(mixed["exact_perplexity"], rel=0.2)
    assert here.ask("score", "valid.txt", "-m", "m.arpa")["perplexity"] == pytest.approx(
        mixed["perplexity"], rel=1e-4
    )
    assert here.ask("prune", "m.arpa", "--max-size", 99, "--out", "small")["size"] == 99
    for model in ("m.arpa", "small"):
        assert here.say("generate", "the", "-m", model).startswith("the ")
        assert "order" in here.say("next", "the", "-m", model)
    with pytest.raises(UserError):
        here.say("prune", "m.arpa", "--max-size", 99, "--out", "general.arpa")

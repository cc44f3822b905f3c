"""`strip`, the layouts that `add` knows, and a split that a table's field gives."""

import json

import pytest

from nextgram.corpus import decode
from tests.corpus.conftest import refused
from tests.corpus.forms import jsonl, parquet
from tests.support import story

SAID = ["The ferry left at 9:10.", "Note: we counted gulls.", "A lamp <3 burned.", "It rained."]


def lines(form, *others):
    rows = [form.format(text, n=number) for number, text in enumerate(SAID)]
    return "\n".join([*others[:1], *rows[:2], *others[1:], *rows[2:]]) + "\n"


def treebank(text, comments):
    words = [f"{n}\t{word}\t_\tX\t_\t_\t0\tdep\t_\t_\n" for n, word in enumerate(text.split(), 1)]
    return "# sent_id = 1\n" + f"# text = {text}\n" * comments + "".join(words) + "\n"


LAYOUTS = {
    "android": lines(
        "3/14/26, 9:1{n} AM - Ann Lee: {}",
        "3/14/26, 9:00 AM - Messages are encrypted.",
        "3/14/26, 9:11\u202fAM - +1 555-0100: <Media omitted>",
    ),
    "android de": lines("14.03.26, 09:1{n} - Jörg: {}", "14.03.26, 09:00 - A: <Medien weg>"),
    "android pt": lines("14/03/2026 09:1{n} - Ana: {}"),
    "android es": lines("14/3/26, 9:1{n} a.\xa0m. - Ana: {}"),
    "android fi": lines("14.3.2026 klo 9.1{n} - Aino: {}"),
    "android ko": lines("2026. 3. 14. 오전 9:1{n} - 민수: {}"),
    "ios": lines("[14/03/2026, 09:10:0{n}] Ann: {}", "\u200e[14/03/2026, 09:10:00] B: \u200eimage"),
    "ios zh": lines("[2026/3/14 上午9:10:0{n}] 小明: {}"),
    "web": lines("[9:1{n} AM, 3/14/2026] Ann: {}"),
    "irssi": lines("09:1{n} <@ann> {}", "--- Log opened Sat", "09:11 -!- bo has joined #sea"),
    "znc": lines("[09:10:0{n}] <ann> {}", "[09:10:00] *** Joins: bo"),
    "weechat": lines("2026-03-14 09:10:0{n}\tann\t{}", "2026-03-14 09:10:00\t-->\tbo has joined"),
    "whisper": lines("[00:0{n}.000 --> 00:09.000]  {}"),
    "kaldi": lines("spk0-utt000{n} {}"),
    "librispeech": lines("103-1240-000{n} {}"),
    "tabs": lines("BAC009S0002W012{n}\t{}"),
    "conllu": "".join(treebank(text, True) for text in SAID),
    "conll": "".join(treebank(text, False) for text in SAID),
    "wiki": lines('<doc id="{n}" title="T">\n{}\n</doc>'),
    "sentences": lines("<s> {} </s>"),
    "start": lines("<|startoftext|>{}<|endoftext|>"),
}


@pytest.mark.parametrize("name", LAYOUTS)
@pytest.mark.parametrize("end", ["\n", "  \r\n"], ids=["lf", "padded"])
def test_a_known_layout_gives_what_was_said(files, name, end):
    contents = {"a.txt": LAYOUTS[name].replace("\n", end)}
    assert files.added(contents) == SAID
    assert files.survey(contents).removed.split("\n")[0] in contents["a.txt"].replace("\r", "")


PROSE = {
    "story": story(),
    "diary": lines("2026-03-1{n} {}"),
    "diary with times": lines("3/14/26, 9:1{n} - A walk."),
    "years": lines("191{n}-1918 {}"),
    "verses": lines("10:1{n} {}"),
    "numbered": lines("100{n} {}"),
    "plan": lines("09:1{n} Ann: {}"),
    "names with digits": lines("COVID-19 {}"),
    "play": lines("ANN: {}"),
    "a quoted chat": story() + LAYOUTS["android"],
    "a lesson": "Each sentence has markers.\n\n" + LAYOUTS["start"].replace("<|endoftext|>", ""),
    "markdown": "# text = a heading\n\n" + lines("{n}\t{}"),
}


@pytest.mark.parametrize("name", PROSE)
def test_prose_is_never_stripped(files, name):
    assert "strip" not in files.survey({"a.txt": PROSE[name]}).settings


def test_strip_is_the_users_to_set(files):
    chat = {"a.txt": LAYOUTS["web"]}
    assert files.added(chat, strip="", document="line") == LAYOUTS["web"].splitlines()
    assert files.added(chat, strip=r"^\[.*?\] ", document="line") == [f"Ann: {t}" for t in SAID]
    assert files.added({"a.jsonl": jsonl(["@a one", "two @b"])}, strip=r" ?@\w ?") == ["one", "two"]
    with refused():
        files.survey(chat, strip="(")


@pytest.mark.parametrize("name", ["android", "conll"])
def test_stripping_does_not_depend_on_the_blocks(files, monkeypatch, name):
    settings = files.survey({"a.txt": LAYOUTS[name]}).settings
    monkeypatch.setattr(decode, "BLOCK", 150)
    assert files.clean({"a.txt": LAYOUTS[name] * 9}, **settings).text.tolist() == SAID * 9


def test_a_model_is_no_text(files):
    arpa = {"a.txt": "By a tool\n\\data\\\nngram 1=1\n\n\\1-grams:\n-1.0\ta\n\n\\end\\\n"}
    with refused(format="text"):
        files.survey(arpa)
    assert files.added(arpa, format="text")


ROWS = [("Test", "c"), *[("train", "a")] * 150, ("dev", "b"), ("validation", "b"), ("test", "c")]
TABLES = {
    "a.csv": ("id,Subset,text\n" + "".join(f"1,{s},{t}\n" for s, t in ROWS), {}),
    "a.tsv": ("".join(f"{s}\t{t}\n" for s, t in ROWS), {"header": False, "field": 2}),
    "sorted.jsonl": (jsonl({"meta": {"set": s}, "text": t} for s, t in ROWS[1:] + ROWS[:1]), {}),
    "a.json": (json.dumps({"d": [{"split": s, "text": t} for s, t in ROWS]}), {"field": "d.text"}),
    "a.parquet": (parquet([{"split": s, "text": t} for s, t in ROWS]), {}),
}


@pytest.mark.parametrize("name", TABLES)
def test_a_field_that_names_the_split_is_found_and_kept(files, name):
    content, given = TABLES[name]
    table = files.clean(
        {name: content}, 0.1, 0.1, **files.survey({name: content}, **given).settings
    )
    assert table.split.tolist() == ["train"] * 150 + ["valid"] * 2 + ["test"] * 2
    assert "".join(table.text) == "a" * 150 + "bbcc"
    assert files.survey({name: content}, own_split=False, **given).counts["train"] == len(ROWS)


@pytest.mark.parametrize("values", [["test"] * 4, ["train"] * 4, ["train", "bus", "test", "car"]])
def test_a_field_that_splits_nothing_is_not_taken_for_one(files, values):
    assert not files.survey({"a.jsonl": jsonl({"k": v, "text": "a"} for v in values)}).own_split


def test_a_row_of_no_split_never_gets_into_train(files):
    rows = [{"split": split, "text": "a"} for split in ("train", "train", "test", "other", None)]
    assert files.survey({"a.jsonl": jsonl(rows)}).counts == {"train": 2, "valid": 0, "test": 1}
    with refused(split_field=None):
        files.survey({"a.jsonl": jsonl(rows)}, split_field="part")
    with refused(own_split=False):
        files.survey({"a.csv": "split,text\n" + "trn,a\n" * 200 + "test,b\n"})

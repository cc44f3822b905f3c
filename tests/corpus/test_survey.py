"""How `add` chooses to read a text."""

import itertools
import textwrap

import pytest

from tests.corpus.conftest import refused
from tests.corpus.forms import jsonl
from tests.support import story

NAMES = sorted(map("".join, itertools.product(["al", "be", "co", "da", "el"], "rnwmsl", "aei")))
LIST = "\n".join(NAMES)
SPEECHES = [
    "ANNA:\nThe tide is out, the gulls are loud,\n  The sun has slipped behind a cloud.",
    "BORIS:\nThen we shall walk along the sand\nAnd keep our boots upon the land.",
] * 5
SONNET = "\n".join(f"And {line}" for line in textwrap.wrap(story(lines=16).replace("\n", " "), 42))
PARAGRAPHS = [story(seed, 8).replace("\n", " ").strip() for seed in range(8)]
CHINESE = (
    "今天早上下雨了，他对我说：“明天会更好。”于是大家都笑了——笑了很久……然后在2020年走了。" * 12
)
THAI = "วันนี้ฝนตกตอนเช้าเขาบอกฉันว่าพรุ่งนี้จะดีกว่า" * 12


def wrapped(columns):
    return "\n\n".join(textwrap.fill(paragraph, columns) for paragraph in PARAGRAPHS)


def chopped(text, size):
    return "\n".join(text[start : start + size] for start in range(0, len(text), size))


SHAPES = {
    "names": (LIST, NAMES),
    "names in groups": (LIST.replace("i\nb", "i\n\nb").replace("i\nd", "i\n\nd"), NAMES),
    "sentences": (story(), story().splitlines()),
    "a paragraph on each line": ("\n".join(PARAGRAPHS), PARAGRAPHS),
    "a play": ("\n\n".join(SPEECHES), SPEECHES),
    "sonnets": (f"{SONNET}\n\n{SONNET}", [SONNET] * 2),
    "haiku": (
        "an old silent pond\na frog jumps in\nsplash\n\n" * 3,
        ["an old silent pond\na frog jumps in\nsplash"] * 3,
    ),
    "prose": ("\n\n".join(PARAGRAPHS), PARAGRAPHS),
    "wrapped at 40": (wrapped(40), PARAGRAPHS),
    "wrapped at 72": (wrapped(72), PARAGRAPHS),
    "wrapped at 120": (wrapped(120), PARAGRAPHS),
    "wrapped without paragraphs": (textwrap.fill(" ".join(PARAGRAPHS)), [" ".join(PARAGRAPHS)]),
    "wrapped Chinese": (chopped(CHINESE, 31), [CHINESE]),
    "wrapped Thai": (chopped(THAI, 61), [THAI]),
    "markers": (
        "\n<|endoftext|>\n".join([wrapped(60)] * 5) + "\n<|endoftext|>\n",
        [wrapped(60)] * 5,
    ),
    "markers in a line": ("<|endoftext|> ".join(PARAGRAPHS), PARAGRAPHS),
    "talk of markers": (
        "The <|endoftext|> token ends a text.",
        ["The <|endoftext|> token ends a text."],
    ),
    "fortunes": ("\n%\n".join(["Half is\n50%"] * 3), ["Half is\n50%"] * 3),
}


@pytest.mark.parametrize("case", SHAPES)
@pytest.mark.parametrize("line_end", ["\n", "\r\n"], ids=["lf", "crlf"])
def test_a_text_is_read_as_what_it_is(files, case, line_end):
    text, expected = SHAPES[case]
    assert sorted(files.added({"a.txt": text.replace("\n", line_end)})) == sorted(expected)


def test_a_folder_of_poems_or_of_code_keeps_its_lines(files):
    poems = {f"f/{number}.txt": speech for number, speech in enumerate(SPEECHES)}
    assert files.added(poems) == SPEECHES
    code = "def f():\n    pass\n\n\nf()"
    assert files.added({"f/a.py": code, "f/b.jl": code}) == [code] * 2


@pytest.mark.parametrize("size", range(1, 9))
@pytest.mark.parametrize("text", [CHINESE, THAI], ids=["chinese", "thai"])
def test_joining_adds_no_space_wherever_the_lines_end(files, text, size):
    assert files.clean({"a.txt": chopped(text, size)}).text.tolist() == [text]


def test_other_scripts_keep_their_spaces_beside_the_same_marks(files):
    lines = ["He said:", "“Yes…”", "—2020—", "그는", "말했다"]
    assert files.clean({"a.txt": "\n".join(lines)}).text.tolist() == [" ".join(lines)]


def test_a_text_that_may_be_read_two_ways_is_said_to_be(files):
    found = files.survey({"a.txt": "\n\n---\n\n".join(PARAGRAPHS)})
    assert len(found.doubts) == 1
    assert found.hints[1].settings[0].as_option() == "--separator ---"
    assert files.added({"a.txt": "\n\n---\n\n".join(PARAGRAPHS)}, separator="---") == PARAGRAPHS
    assert files.survey({"a.txt": wrapped(72)}).doubts == []


def test_what_the_user_sets_stays(files):
    play = {"a.txt": "\n\n".join(SPEECHES)}
    assert files.survey(play, join_lines=True).settings == {
        "document": "paragraph",
        "join_lines": True,
    }
    assert files.survey(play, document="file").settings == {"document": "file"}
    assert files.survey({"a.txt": LIST}, shuffle=False).settings["shuffle"] is False


def test_an_entry_without_the_new_keys_is_read_as_it_always_was(files):
    assert files.clean({"a.txt": LIST}).text.tolist() == [" ".join(NAMES)]
    assert files.clean({"a.txt": LIST}, 0.1, 0.1, document="line").text.tolist() == NAMES


SORTED_SENTENCES = [f"{name} went down to the shore before it was light." for name in NAMES]


@pytest.mark.parametrize(
    ("contents", "shuffled"),
    [
        ({"a.txt": LIST}, True),
        ({"a.txt": "\n".join(sorted(NAMES, key=lambda name: name[::-1]))}, True),
        ({"a.txt": "\n".join(SORTED_SENTENCES)}, True),
        ({"a.jsonl": jsonl({"text": name} for name in NAMES)}, True),
        ({"a.txt": story()}, False),
        ({"f/train.txt": LIST, "f/test.txt": LIST}, False),
    ],
)
def test_a_list_is_shuffled_and_running_text_is_not(files, contents, shuffled):
    assert files.survey(contents).settings.get("shuffle", False) == shuffled


def test_a_shuffled_split_is_seeded_and_a_sample_of_the_whole_list(files):
    first, again = (
        files.clean({"a.txt": LIST}, 0.2, 0.2, document="line", shuffle=True) for _ in "12"
    )
    assert first.equals(again)
    assert first.split.value_counts().to_dict() == {"train": 54, "valid": 18, "test": 18}
    assert first.groupby("split").text.agg(lambda names: names.str[0].nunique()).min() == 5
    assert first.sort_values("line").text.tolist() == NAMES


def test_a_shuffled_split_cuts_no_document(files, monkeypatch):
    monkeypatch.setattr("nextgram.corpus.documents.ROW", 100)
    stories = [story(seed, 20).strip() for seed in range(5)]
    table = files.clean({"a.txt": "<e>".join(stories)}, 0.05, 0.05, separator="<e>", shuffle=True)
    assert sorted(table.groupby("document").text.agg("".join)) == sorted(stories)
    assert table.split.unique().tolist() == ["train", "valid", "test"]


def test_notes_with_front_matter_are_no_list(files):
    notes = "---\ntitle: tides\n---\n\n" + "\n\n".join(PARAGRAPHS) + "\n\n- one\n- two"
    assert files.added({"a.md": notes}) == ["---\ntitle: tides\n---", *PARAGRAPHS, "- one\n- two"]


@pytest.mark.parametrize(
    "contents",
    [
        {"a.txt": wrapped(60).replace("\n", "\n\n")},
        {"f/a.txt": "\n".join(PARAGRAPHS * 9), "f/b.txt": wrapped(60)},
        {"a.txt": "id\ttext\n1\tThe tide is out.\n2\tThe gulls are loud.\n"},
    ],
    ids=["double-spaced", "unlike files", "a table"],
)
def test_what_no_choice_reads_well_is_in_doubt(files, contents):
    assert files.survey(contents).doubts


def test_titles_are_no_split_but_names_with_spaces_may_be(files):
    titles = {"f/The Night Train.txt": "a", "f/A Driving Test.txt": "b", "f/Emma.txt": "c"}
    assert not files.survey(titles).own_split
    assert files.survey({"f/my train set.txt": "a", "f/my test set.txt": "b"}).own_split


def test_the_field_that_is_advised_for_a_chat_reads_both_sides(files):
    parts = [{"type": "text", "text": "A long answer about a herring."}]
    chat = {"a.jsonl": jsonl([{"messages": [{"content": "A fish?"}, {"content": parts}]}])}
    with refused(field="messages.content"):
        files.survey(chat)
    assert files.added(chat, field="messages.content") == [f"A fish?\n{parts[0]['text']}"]


def test_a_stray_table_in_a_folder_can_be_left_out(files):
    with refused(include=None):
        files.survey({"f/essay.txt": "Words.", "f/marks.csv": "pupil,mark\nA,1"})

"""Each reader on the forms in which people save its files, and on malformed rows."""

import bz2
import csv
import gzip
import html
import io
import json
import lzma
from email.message import EmailMessage

import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextgram.corpus import decode
from nextgram.corpus.read import read
from nextgram.corpus.readers import json_stream, whole_json
from nextgram.runtime.errors import UserError
from tests.corpus.conftest import refused
from tests.corpus.forms import jsonl, parquet, tarred, zipped

ANSWERS = ["A herring.", "A tern, café-brown.", "A rowan."]
PAIRS = [{"ask": "Name one.", "output": answer} for answer in ANSWERS]
ROWS = [{"id": number, "text": answer} for number, answer in enumerate(ANSWERS)]
FRAME = pd.DataFrame(ROWS)

RECORDS = {
    "array.json": (json.dumps(PAIRS, indent=2), "output"),
    "line.json": (json.dumps(PAIRS), "output"),
    "utf-16.json": (json.dumps(PAIRS, ensure_ascii=False).encode("utf-16"), "output"),
    "strings.json": (json.dumps(ANSWERS), None),
    "wrapped.json": (json.dumps({"version": 1, "tags": ["a"], "data": PAIRS}), "data.output"),
    "wrapped.txt": (json.dumps({"data": PAIRS}), "data.output"),
    "deep.json": (json.dumps({"a": {"b": ROWS}}, indent=1), "a.b.text"),
    "by-id.json": (FRAME.to_json(orient="index"), None),
    "columns.json": (FRAME.to_json(), None),
    "split.json": (FRAME.to_json(orient="split"), "data.2"),
    "lines.json": (jsonl(ROWS), None),
    "array.json.gz": (gzip.compress(json.dumps(ROWS).encode()), None),
    "array.jsonl": (json.dumps(ROWS, indent=2), None),
    "rows.jl": (jsonl(ROWS), None),
    "rows.txt": (jsonl(ROWS), None),
    "strings.jsonl": (jsonl(ANSWERS), None),
    "nested.jsonl": (jsonl({"meta": row} for row in ROWS), "meta.text"),
    "dotted.jsonl": (jsonl({"meta.text": answer} for answer in ANSWERS), "meta.text"),
    "marks.jsonl": ("".join(f"\ufeff{jsonl([row])}" for row in ROWS), None),
    "nested.parquet": (parquet([{"meta": row} for row in ROWS]), "meta.text"),
    "numbered.parquet": (parquet(ROWS), 2),
    "bytes.parquet": (parquet([{"text": answer.encode()} for answer in ANSWERS]), None),
    "numbered.csv": (FRAME.to_csv(index=False), 2),
    "padded.csv": ("id, text\n" + "".join(f'1, "{answer}"\n' for answer in ANSWERS), None),
}


@pytest.mark.parametrize("name", RECORDS)
def test_records_of_every_layout(files, name):
    content, field = RECORDS[name]
    assert files.added({name: content}, **({"field": field} if field else {})) == ANSWERS


@pytest.mark.parametrize("name", ["array.json", "utf-16.json", "wrapped.json", "deep.json"])
def test_large_json_is_streamed(files, monkeypatch, name):
    content, field = RECORDS[name]
    monkeypatch.setattr(whole_json, "STREAM_FROM", 20)
    monkeypatch.setattr(decode, "BLOCK", 16)
    with monkeypatch.context() as patch:
        patch.setattr(json_stream, "LARGEST_VALUE", 120)
        assert files.clean({name: content}, field=field).text.tolist() == ANSWERS
    with refused():
        files.clean({name: content}, field="body")


@pytest.fixture(params=["whole", "streamed"])
def json_size(request, monkeypatch):
    if request.param == "streamed":
        monkeypatch.setattr(whole_json, "STREAM_FROM", 100)
        monkeypatch.setattr(decode, "BLOCK", 7)


@pytest.mark.parametrize(
    ("row", "texts"),
    [
        ('{"text": NaN}', []),
        (r'{"text": "a\ud83d and b"}', ["a and b"]),
        (r'{"text": "a\ud83d\u00e9\ude00"}', ["aé"]),
        ('{"n": 1e99999999999999999999, "text": "a"}', ["a"]),
    ],
)
def test_a_strange_row_of_json_costs_no_other(files, json_size, row, texts):
    rows = json.dumps(ROWS)[1:-1]
    found = files.clean({"a.json": f"[{rows}, {row}, {rows}]"}, field="text")
    assert found.text.tolist() == [*ANSWERS, *texts, *ANSWERS]


@pytest.mark.parametrize("end", ["", ",", ', {"text": "a', ", " + "9" * 5000 + "]", "] []", " 1]"])
def test_json_that_cannot_be_read_to_its_end_is_refused(files, json_size, end):
    with refused(format="text"):
        files.clean({"a.json": json.dumps(ROWS)[:-1] + end})


def test_json_with_no_list_is_held_up_to_a_limit(files, json_size, monkeypatch):
    contents = {"a.json": FRAME.to_json(orient="index")}
    assert files.added(contents) == ANSWERS
    monkeypatch.setattr(decode, "BLOCK", 7)
    monkeypatch.setattr(json_stream, "LARGEST_VALUE", 30)
    with refused(field=None):
        files.clean(contents)


def test_a_wrong_field_is_refused_with_the_one_that_has_most_text(files):
    with refused(field="data.output"):
        files.survey({"a.json": json.dumps({"data": PAIRS})})


def test_a_list_of_pieces_is_one_text(files):
    styled = [
        "A ",
        {"type": "bold", "text": "tern"},
        {"type": "text_link", "text": ".", "href": ""},
    ]
    telegram = {
        "messages": [{"type": "message", "text": t} for t in (styled, styled[1:2], "", "B")]
    }
    assert files.added({"a.json": json.dumps(telegram)}, field="messages.text") == [
        "A tern.",
        "tern",
        "B",
    ]
    cells = {"cells": [{"source": lines} for lines in (["a\n", "\n", "  b"], [], ["c"])]}
    assert files.added({"a.ipynb": json.dumps(cells)}, field="cells.source") == ["a\n\n  b", "c"]


def test_any_number_of_photos_in_a_chat_are_only_counted(files):
    photo = {"sender_name": "Ann Lee", "photos": [{"uri": "photos/a b.jpg"}]}
    messages = [each for text in ANSWERS for each in (*[photo] * 9, {"content": text})]
    found = files.survey({"a.json": json.dumps({"messages": messages})}, field="messages.content")
    assert (found.openings, found.tally.dropped.total()) == (ANSWERS, 27)


def test_json_that_escapes_bytes_gives_the_true_characters(files, json_size):
    texts = ["Le café était fermé.", "Żółta łódź 🙂", "Plain"] * 3
    as_bytes = [text.encode().decode("latin-1") for text in texts]
    assert files.added({"a.json": json.dumps(as_bytes)}) == texts
    resaved = json.dumps([*as_bytes, "Zoë 天"], ensure_ascii=False)
    assert files.added({"a.json": resaved}) == [*texts, "Zoë 天"]
    latin = ["Un café.", "CAFÉ\xa0!", "Ã© is a garbled letter"]
    assert files.added({"a.json": json.dumps(latin)}) == latin


CHATS = [{"messages": [{"role": "user", "content": "Name one."}, {"content": a}]} for a in ANSWERS]
IN_PARTS = [
    {"messages": [{"content": [{"type": "image"}, {"type": "text", "text": "Name one."}]}, *rest]}
    for rest in ([{"content": None}, {"content": answer}] for answer in ANSWERS)
]


@pytest.mark.parametrize(
    "contents",
    [
        {"a.jsonl": jsonl(CHATS)},
        {"a.jsonl": jsonl(IN_PARTS)},
        {"a.json": json.dumps(CHATS)},
        {"a.parquet": parquet(CHATS)},
        {f"chats/{number}.json": json.dumps(chat, indent=1) for number, chat in enumerate(CHATS)},
    ],
    ids=["lines", "parts", "array", "parquet", "a file each"],
)
def test_a_chat_is_a_document_with_a_message_on_each_line(files, contents):
    found = files.added(contents, field="messages.content")
    assert found == [f"Name one.\n{answer}" for answer in ANSWERS]


@pytest.mark.parametrize("separator", "\t,;|")
def test_a_table_without_a_header_keeps_its_first_row(files, separator):
    contents = {"a.tsv": FRAME.to_csv(index=False, header=False, sep=separator)}
    with refused(header=False, field="2"):
        files.survey(contents)
    assert files.added(contents, header=False, field=2) == ANSWERS
    assert files.survey(contents, field=2).doubts


def test_one_column_without_a_header_is_not_cut_at_its_commas(files):
    assert files.added({"a.csv": "\n".join(ANSWERS)}, header=False) == ANSWERS


CLAUSES = ["It rained, we left.", "It cleared, we came; they went.", "We ate, they sang."]


@pytest.mark.parametrize("delimiter", "\t;|")
def test_commas_in_the_text_are_not_taken_for_the_delimiter(files, delimiter):
    texts = [text.replace(delimiter, "") for text in CLAUSES]
    contents = {"a.csv": "".join(f"7{delimiter}{text}\n" for text in texts)}
    assert files.added(contents, header=False, field=2) == texts


@pytest.mark.parametrize(
    ("content", "field", "delimiter", "text"),
    [("1,5;a b\n", 2, ";", "a b"), ("a, b\n", 1, "tab", "a, b")],
)
def test_a_delimiter_in_doubt_is_asked_for(files, content, field, delimiter, text):
    with refused(delimiter=content[-5] if field == 2 else ","):
        files.survey({"a.csv": content * 3}, header=False, field=field)
    given = {"header": False, "field": field, "delimiter": delimiter}
    assert files.added({"a.csv": content * 3}, **given) == [text] * 3


def test_a_delimiter_makes_a_table_of_any_file(files):
    assert files.added({"a.dat": "id^text\n1^a, b\n"}, delimiter="^") == ["a, b"]


def test_the_column_that_is_advised_has_the_text(files):
    rows = [f'1,ann#12,2026-03-14T09:10:00,"{a}",https://example.org/{"x" * 90}' for a in CLAUSES]
    contents = {"a.csv": "\n".join(["AuthorID,Author,Date,Content,Attachments", *rows])}
    with refused(field="Content"):
        files.survey(contents)
    assert files.added(contents, field="Content") == CLAUSES


def test_a_cell_keeps_the_spaces_that_it_starts_with(files):
    found = files.added({"a.csv": 'id,text\n1,  plain\n2,"  quoted"\n'})
    assert found == ["  plain", "  quoted"]


# Each: the file, the row, what becomes of it, and whether many such are a sign of a wrong setting.
MALFORMED = {
    "no key": ("a.jsonl", '{"body": "The text is over here."}', None, True),
    "cut": ("a.jsonl", '{"text": "cu', None, True),
    "two": ("a.jsonl", '{"text": "a"} {"text": "b"}', None, True),
    "true": ("a.jsonl", '{"text": true}', None, True),
    "nan": ("a.jsonl", '{"text": NaN}', None, False),
    "number": ("a.jsonl", '{"text": 1984}', "1984", True),
    "emoji": ("a.jsonl", r'{"text": "Cut\ud83d"}', "Cut", False),
    "nul": ("a.jsonl", r'{"text": "a\u0000b"}', "ab", False),
    "comma": ("a.csv", "2,not, quoted", None, True),
    "short": ("a.csv", "2", None, True),
    "open quote": ("a.csv", '2,"open', None, True),
}


@pytest.mark.parametrize("case", MALFORMED)
def test_one_malformed_row_is_counted_with_its_line_and_many_are_refused(files, case):
    name, row, repaired, is_sign = MALFORMED[case]
    top, valid = ("id,text\n", "1,Fine.\n") if name == "a.csv" else ("\n", '{"text": "Fine."}\n')
    found = files.survey({name: f"{top}{valid}{row}\n{valid * 2}"})
    assert found.openings == ["Fine.", repaired or "Fine.", "Fine."]
    assert (found.tally.repaired if repaired else found.tally.dropped).total() == 1
    assert list(found.tally.locations.values()) == [[f"{name}, line 3"]]
    many = {name: top + f"{valid}{row}\n{valid}" * 30}
    if is_sign:
        with pytest.raises(UserError, match=r"line 3.* 30 .* 90 "):
            files.survey(many)
    else:
        assert files.survey(many).counts["train"] == (90 if repaired else 60)


def test_files_of_one_record_each_are_judged_together(files):
    valid = {f"f/{number}.json": '{"text": "Fine."}' for number in range(3)}
    assert files.added(valid | {"f/other.json": '{"id": 1}'}) == ["Fine."] * 3
    with refused():
        files.survey(valid, field="body")


PAGE = """<!DOCTYPE html>
<html><head><title>Salt</title><style>p { margin: 0 }</style><script>var seen = 1;</script></head>
<body><!-- a note --><p>The <b>c</b>arts went
down &mdash; early.</p><script>more()</script><div hidden>no</div><p style="display: none">no</p>
<p>One line,<br>another.</p><ul><li>A point</li></ul><pre>  Set
  so</pre><p>天地<i>玄</i>黄
宇宙</p></body></html>"""
PAGE_TEXT = [
    "The carts went down — early.",
    "One line,\nanother.",
    "A point",
    "  Set\n  so",
    "天地玄黄宇宙",
]
LETTER = "The café was shut.\nWe went home."
RTF = r"{\rtf1\ansi{\fonttbl{\f0 Times;}}\f0 The caf\'e9 was shut.\par We went home.\par}"
SRT = "1\n00:00:01,000 --> 00:00:02,500\nIs the\nferry in?\n\n"
SRT += "2\n00:00:03,000 --> 00:00:04,500\n<i>No.</i>\n"
VTT = (
    "WEBVTT\n\nfirst\n00:01.000 --> 00:02.500 line:0\n<v Ann>Is the <00:01.500>ferry in?\n\n"
    "NOTE unseen\n\nsecond\n00:03.000 --> 00:04.500\nNo.\n"
)


def mail(body=LETTER, subtype="plain", charset="utf-8", cte="base64"):
    message = EmailMessage()
    message["From"], message["Subject"] = "ann@example.org", "Shut"
    message.set_content(body, subtype=subtype, charset=charset, cte=cte)
    message.add_attachment(b"\0\1", maintype="image", subtype="png")
    return message.as_bytes()


MARKED_UP = {
    "page.html": (PAGE, PAGE_TEXT),
    "page.HTM.gz": (gzip.compress(PAGE.encode()), PAGE_TEXT),
    "served.txt": (PAGE, PAGE_TEXT),
    "xml.txt": (f'<?xml version="1.0" encoding="utf-8"?>\n<!-- saved -->{PAGE}', PAGE_TEXT),
    "old.html": ("<font>" * 1500 + "<p>Deep.", ["Deep."]),
    "letter.rtf": (RTF, LETTER.split("\n")),
    "rtf.doc": (RTF, LETTER.split("\n")),
    "emoji.rtf": (r"{\rtf1\ansi Hi \u-10179?\u-8704?}", ["Hi 😀"]),
    "film.srt": (SRT, ["Is the ferry in?", "No."]),
    "windows.srt": (SRT.replace("\n", "\r\n").encode("utf-8-sig"), ["Is the ferry in?", "No."]),
    "film.txt": (SRT, ["Is the ferry in?", "No."]),
    "film.vtt": (VTT, ["Is the ferry in?", "No."]),
    "a.eml": (mail(), [LETTER]),
    "latin.eml": (mail(charset="iso-8859-1", cte="8bit"), [LETTER]),
    "page.eml": (mail(LETTER.replace("\n", "<br>"), "html", cte="quoted-printable"), [LETTER]),
    "mail.txt": (mail(), [LETTER]),
    "a.mbox": ((b"From ann@example.org Mon Jan  1 00:00:00 2024\n" + mail()) * 2, [LETTER] * 2),
}


@pytest.mark.parametrize("name", MARKED_UP)
def test_markup_gives_its_text_alone(files, name):
    content, expected = MARKED_UP[name]
    assert files.added({name: content}) == expected


@pytest.mark.parametrize("name", ["page.html", "letter.rtf", "film.srt"])
def test_format_text_takes_markup_as_it_is(files, name):
    content = MARKED_UP[name][0]
    assert files.added({name: content}, format="text", document="file") == [content.rstrip()]


def test_a_page_that_is_too_deep_is_refused_and_not_cut_short(files):
    with pytest.raises(UserError, match="nested too deeply"):
        files.survey({"a.html": "<p>Top</p>" + "<div>" * 5000 + "Bottom"})


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("café", "latin-1"),
        ("港で本", "cp932"),
        ("café", "utf-8-sig"),
        ("下雨", "gbk"),
        ("é", "cp437"),
    ],
)
def test_pythons_names_of_encodings_work(files, text, encoding):
    assert files.added({"a.txt": text.encode(encoding)}, encoding=encoding) == [text]


@pytest.mark.parametrize(
    ("encoding", "failed"), [("utf8", "utf-8"), ("cp1252", "windows-1252"), ("sjis", "shift_jis")]
)
def test_advice_names_other_scripts_and_not_the_encoding_that_failed(files, encoding, failed):
    with pytest.raises(UserError, match=r"a\.txt, line 2: byte 0x81") as caught:
        files.survey({"a.txt": b"one\ntwo \x81 "}, encoding=encoding)
    assert failed not in caught.value.remedy.lower()
    assert "gb18030" in caught.value.remedy


@pytest.mark.parametrize(
    "encoding", ["punycode", "idna", "undefined", "zip", "unicode_escape", "utf-32"]
)
def test_a_codec_that_cannot_read_the_file_is_refused(files, encoding):
    with refused():
        files.survey({"a.txt": "One café, two."}, encoding=encoding)


def test_stray_marks_and_nuls_do_not_stay(files):
    found = files.survey({"a.txt": "\ufeffOne.\n\n\ufeffTwo\0.\n\n\ufeffThree." + "\0" * 100})
    assert found.openings == ["One.", "Two.", "Three."]
    assert found.tally.sentences() == ["Dropped NUL characters: 101 (a.txt, line 3; ...)."]


def test_a_gzip_file_may_be_padded_or_joined(files):
    content = gzip.compress(b"One.\n\n") + gzip.compress(b"Two.") + bytes(512)
    assert files.added({"a.txt.gz": content}) == ["One.", "Two."]


def every_form(documents):
    """Files that all hold these documents, each with its settings."""
    rows, plain = [{"id": 1, "text": text} for text in documents], "\n<|e|>\n".join(documents)

    def table(records, **dialect):
        csv.writer(buffer := io.StringIO(), **dialect).writerows(records)
        return buffer.getvalue()

    marked = {"separator": "<|e|>"}
    yield "a.txt", plain.replace("\n", "\r\n").encode("utf-16"), marked
    yield "a.txt.xz", lzma.compress(plain.encode(), preset=0), marked
    yield "a.txt", "\n\n".join(documents), {"document": "paragraph", "join_lines": False}
    yield "a.jsonl.bz2", bz2.compress(jsonl(rows).encode()), {}
    yield "a.json", json.dumps({"data": rows}, ensure_ascii=False), {"field": "data.text"}
    yield "a.csv", table([rows[0], *(row.values() for row in rows)], delimiter=";"), {}
    headless = table((row.values() for row in rows), delimiter="\t")
    yield "a.tsv", headless, {"header": False, "field": 2, "quotes": True}
    yield "a.parquet", parquet(rows), {}
    members = {f"{number}.txt": text for number, text in enumerate(documents)}
    yield "a.zip", zipped(members), {}
    yield "a.tar.gz", tarred(members), {}
    page = "".join(f"<p>{html.escape(text).replace(chr(10), '<br>')}</p>" for text in documents)
    yield "a.html", page, {"document": "paragraph", "join_lines": False}


WORDS = st.sampled_from(
    ["a", "café", "天地", '"so"', "it's", ",", ";", "<b>", "&amp;", "\\n", "😀", "7"]
)
LINES = st.lists(WORDS, min_size=1, max_size=5).map(" ".join)
DOCUMENTS = st.lists(st.lists(LINES, min_size=1, max_size=3).map("\n".join), min_size=1, max_size=5)


@settings(max_examples=12)
@given(DOCUMENTS)
def test_every_format_gives_the_same_documents(files, documents):
    for name, content, chosen in every_form(documents):
        found = read(files.write({name: content}), **{"document": "file", **chosen})
        assert list(found) == documents, name


@pytest.mark.parametrize("name", ["f/a.html", "f/a.jl", "f/a.srt", "f/a.rtf", "f/a.eml"])
def test_an_entry_that_names_no_format_still_reads_markup_as_it_stands(files, name):
    assert files.clean({name: "<p>x = 1</p>"}).text.tolist() == ["<p>x = 1</p>"]


def test_add_has_each_file_of_a_mixed_folder_read_by_its_ending(files):
    assert files.added({"f/a.html": "<p>One.</p>", "f/b.txt": "<p>"}) == ["One.", "<p>"]
    assert "format" not in files.survey({"f/a.txt": "One.", "f/b.csv": "text\nTwo."}).settings

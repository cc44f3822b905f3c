"""Files as people really save them."""

import gzip
import io
import json
import lzma
import unicodedata

import pandas as pd
import pyarrow as pa
import pytest

from nextgram.runtime.errors import UserError
from tests.corpus.forms import zipped

DOCUMENTS = ["Café “noir”, s'il vous plaît; merci.", 'She said "no".']
PLAIN = "".join(f"{text}\n" for text in DOCUMENTS)
FRAME = pd.DataFrame({"id": [1, 2], "text": DOCUMENTS})
JSONL = "".join(json.dumps({"id": 1, "text": text}) + "\n" for text in DOCUMENTS)
CSV = FRAME.to_csv(index=False)


def parquet(frame):
    frame.to_parquet(buffer := io.BytesIO())
    return buffer.getvalue()


def zstd(text):
    return pa.compress(text.encode(), "zstd", asbytes=True)


@pytest.fixture
def read(files):
    def cleaned(contents, **settings):
        return files.clean(contents, **{"document": "line", **settings})

    return cleaned


SAME = {
    "plain.md": PLAIN,
    "mark.txt": PLAIN.encode("utf-8-sig"),
    "little.txt": PLAIN.encode("utf-16"),
    "big.txt": f"\ufeff{PLAIN}".encode("utf-16-be"),
    "crlf.txt": PLAIN.replace("\n", "\r\n"),
    "cr.txt": PLAIN.replace("\n", "\r"),
    "decomposed.txt": unicodedata.normalize("NFD", PLAIN),
    "blank.txt": PLAIN + "\n \n\n",
    "l'été 1.txt": PLAIN,
    "a.txt.gz": gzip.compress(PLAIN.encode()),
    "a.txt.zst": zstd(PLAIN),
    "a.jsonl": JSONL,
    "gaps.jsonl": "\ufeff" + JSONL.replace("\n", "\r\n\r\n") + '{"text": null}',
    "upper.JSONL.GZ": gzip.compress(JSONL.replace('"text"', '"Text"').encode()),
    "a.csv": CSV,
    "a.csv.zst": zstd(CSV),
    "semicolons.csv": FRAME.to_csv(index=False, sep=";"),
    "excel.csv": "sep=;\r\n" + FRAME.to_csv(index=False, sep=";"),
    "unicode.tsv": FRAME.to_csv(index=False, sep="\t").encode("utf-16"),
    "pipes.csv": FRAME.to_csv(index=False, sep="|"),
    "header.csv": CSV.replace("id,text", "ID, Text "),
    "title.csv": "My notes, 2024\n\n" + CSV,
    "title-is-field.csv": "Text\n" + CSV,
    "padded-title.csv": "Notes,\n" + CSV,
    "empty-rows.csv": CSV.replace("\n", "\n,\n\n"),
    "one-column.csv": "text\n" + PLAIN,
    "a.parquet": parquet(FRAME),
    "categories.parquet": parquet(FRAME.astype({"text": "category"}).rename(columns=str.upper)),
}


@pytest.mark.parametrize("name", SAME)
def test_every_form_gives_the_same_documents(read, name):
    assert read({name: SAME[name]}).text.tolist() == DOCUMENTS


@pytest.mark.parametrize(
    ("name", "content", "message", "remedy"),
    [
        (
            "old.txt",
            f"\n{PLAIN}".encode("cp1252"),
            r"old\.txt, line 2: byte 0xe9.*`encoding`",
            {"encoding": "windows-1252"},
        ),
        (
            "bare.txt",
            PLAIN.encode("utf-16-le"),
            "utf-16le",
            {"encoding": "utf-16le"},
        ),
        (
            "a.jsonl",
            JSONL.replace('"text"', '"body"'),
            "line 1 has no field 'text'.*'body'",
            {"field": "body"},
        ),
        (
            "a.csv",
            CSV.replace("text", "body"),
            "no field 'text'; it has 'id', 'body'",
            {"field": "body"},
        ),
        (
            "a.parquet",
            parquet(FRAME.rename(columns={"text": "body"})),
            "no field 'text'",
            {"field": "body"},
        ),
        ("prose.csv", PLAIN, "`format: text`", {"format": "text"}),
    ],
    ids=lambda value: value if isinstance(value, str) and len(value) < 12 else "",
)
def test_a_message_names_the_setting_that_then_works(read, name, content, message, remedy):
    with pytest.raises(UserError, match=message):
        read({name: content})
    assert read({name: content}, **remedy).text.tolist() == DOCUMENTS


BROKEN = {
    "empty.txt": (b"", "no text"),
    "blank.txt": (" \n\n", "no text"),
    "header-only.csv": ("id,text\n", "no text"),
    "ascii.pdf": ("%PDF-1.4\n1 0 obj", "PDF"),
    "real.pdf": (b"%PDF-1.7\n%\xe2\xe3\xcf\xd3", "PDF"),
    "word.docx": (b"PK\x03\x04\x14\0\x06\0\xff\xfe", "Office"),
    "book.epub": (zipped({"mimetype": ""}) + b"application/epub+zip", "pandoc"),
    "ascii-16.txt": ("plain".encode("utf-16-le"), "UTF-16"),
    "cut.txt.gz": (gzip.compress(PLAIN.encode() * 50)[:-20], "cut short"),
    "cut.txt.zst": (zstd(PLAIN * 50)[:-20], "cut short"),
    "cut.parquet": (parquet(FRAME)[:-20], "not a whole Parquet"),
    "lines.jsonl": (JSONL + '{"text": "cut\n' * 3, "line 3 is not a whole JSON object"),
    "cut.json": ('[{"text": "a"}, {"te', "JSON.*line 1"),
    "numbers.jsonl": ('{"text": 5}\n' * 2, "line 1.*number 5, not text"),
    "commas.csv": ("id,text\n" + "1,fine\n2,not, quoted\n" * 4, "line 3.*3 cells.*4 of the 8"),
    "prose.srt": ("Not a cue.", "not a file of subtitles"),
    "cut.txt.xz": (lzma.compress(PLAIN.encode() * 50)[:-20], "cut short"),
    "plain.txt.gz": (PLAIN, "not packed as its ending says"),
    "cut.zip": (b"PK\x03\x04", "cut short"),
    # A frame that asks for a window of 2 GiB, as `zstd --long=31` writes for a pipe.
    "long.txt.zst": (b"\x28\xb5\x2f\xfd\x00\xa8\x09\0\0a", "`zstd -d --long=31`"),
    "chat.csv": (
        "id,type,message\n1,text,hi\n2,text,bye\n",
        "no field 'text'; it has 'id', 'type'",
    ),
    "twice.csv": ("text,text\na,b\n", "more than one field"),
}


@pytest.mark.parametrize("name", BROKEN)
def test_bad_input_is_named(read, name):
    content, message = BROKEN[name]
    with pytest.raises(UserError, match=message) as caught:
        read({name: content}, format="by_ending")
    assert name in str(caught.value)


@pytest.mark.parametrize("cells", [['"Stop', "middle", 'now"'], ['"Stop," she said.']])
def test_stray_quotes_in_a_tsv_file_are_not_guessed_at(read, cells):
    files = {"a.tsv": "id\ttext\n" + "".join(f"1\t{cell}\n" for cell in cells)}
    with pytest.raises(UserError, match=r"line 2.*`quotes: false`"):
        read(files)
    assert read(files, quotes=False).text.tolist() == cells


def test_no_row_is_dropped_in_silence(read, files):
    table = read(
        {"a.csv": 'A title\nid,text\n1,"two\nlines"\n2,\nid,text\n3,NA\n'}, document="file"
    )
    assert (table.text.tolist(), table.line.tolist()) == (["two\nlines", "NA"], [3, 7])
    assert list(files.summary.dropped.values()) == [1, 1, 1]  # the title, row 2 and the header


def test_a_folder_is_read_in_sorted_order_without_hidden_files(read):
    files = {
        "f/b.txt": "3",
        "f/a/z.md": "2",
        "f/A.jsonl": '{"text": "1"}',
        "f/.git/x": b"\0",
        "f/.DS_Store": b"\0",
        "f/empty.txt": "",
    }
    table = read(files)
    assert (table.text.tolist(), table.file.tolist()) == (
        ["1", "2", "3"],
        ["A.jsonl", "a/z.md", "b.txt"],
    )


@pytest.mark.parametrize(
    "names",
    [
        ("train.txt", "valid.txt", "test.txt"),
        ("wiki.train.raw", "wiki.validation.raw", "wiki.test.raw"),
        ("Train/1.txt", "dev/1.txt", "test/1.txt"),
    ],
)
def test_a_folder_keeps_its_own_split(read, names):
    files = {f"f/{name}": text for name, text in zip(names, "abc", strict=True)}
    table = read(files | {"f/README.md": "About"})
    assert dict(zip(table.text, table.split, strict=True)) == {
        "a": "train",
        "b": "valid",
        "c": "test",
    }


def test_a_file_of_no_split_is_not_guessed_at(read):
    files = {"f/train.py": "a", "f/test.py": "b", "f/model.py": "c"}
    with pytest.raises(UserError, match=r"model\.py belongs to no split"):
        read(files)
    assert read(files, own_split=False).text.tolist() == ["c", "b", "a"]

"""Folders and archives: which files are read, and for which split."""

import bz2
import gzip
import os

import pytest

from nextgram.corpus import packing
from nextgram.runtime.errors import UserError
from tests.corpus.conftest import refused
from tests.corpus.forms import jsonl, parquet, tarred, zipped

PNG = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\1"


def rows(split, count):
    return [{"text": f"This is {split} row {number}."} for number in range(count)]


TRAIN, VALID, TEST = (jsonl(rows(*each)) for each in (("train", 12), ("valid", 3), ("test", 3)))
HUB = {
    "README.md": "# A card",
    "dataset_infos.json": '{"size": 1}',
    "load.py": "import datasets",
    "data/train-00000-of-00002.jsonl": jsonl(rows("train", 6)),
    "data/train-00001-of-00002.jsonl.gz": gzip.compress(jsonl(rows("train", 6)).encode()),
    "data/validation-00000-of-00001.parquet": parquet(rows("valid", 3)),
    "data/test-00000-of-00001.jsonl": TEST,
}


def under(folder, contents):
    return {f"{folder}/{name}": content for name, content in contents.items()}


DATA_SETS = {
    "hub": under("f", HUB),
    "zip": {"f.zip": zipped(under("test-corpus", HUB) | {"__MACOSX/._x": b"\0"})},
    "tar": {"f.tar.xz": tarred(under(".", HUB), "xz")},
    "archive in a folder": {"f/README": "About", "f/all.tgz": tarred(HUB)},
    "an archive each": under(
        "f",
        {
            "train.zip": zipped({"a.jsonl": TRAIN}),
            "dev.tar": tarred({"a.jsonl": VALID}, ""),
            "test.zip": zipped({"inner.zip": zipped({"a.jsonl": TEST})}),
        },
    ),
    "folders": under(
        "f/en", {"train/test-tubes.jsonl": TRAIN, "val/0.jsonl": VALID, "Test/0.jsonl": TEST}
    ),
    "camel case": under(
        "f", {"myTrainData.jsonl": TRAIN, "EVAL.jsonl": VALID, "testset.jsonl": TEST}
    ),
}


@pytest.mark.parametrize("layout", DATA_SETS)
def test_no_held_out_row_and_no_readme_gets_into_train(files, layout):
    table = files.clean(DATA_SETS[layout], 0.05, 0.05, document="file")
    assert table.split.tolist() == ["train"] * 12 + ["valid"] * 3 + ["test"] * 3
    assert table.text.str.split().str[2].tolist() == table.split.tolist()


def test_a_readme_is_no_data_beside_tables_and_is_text_among_notes(files):
    assert len(files.added({"f/README.md": "About", "f/data/train.jsonl": TRAIN})) == 12
    assert files.added({"f/README.md": "About", "f/b.md": "More"}) == ["About", "More"]


def test_a_nested_data_set_with_a_stray_file_is_refused_until_files_are_chosen(files):
    contents = under("f/data", {"train.jsonl": TRAIN, "test.jsonl": TEST, "all.jsonl": TRAIN})
    with refused(include=None, own_split=False):
        files.survey(contents)
    found = files.survey(contents, include=["train*", "test*"])
    assert found.counts == {"train": 12, "valid": 0, "test": 3}


def test_stories_about_trains_and_tests_are_no_split(files):
    names = ["night-train", "driving-test", "rain", "snow", "wind"]
    found = files.survey({f"f/stories/{name}.txt": name for name in names})
    assert (found.own_split, found.counts["train"]) == (False, 5)
    assert len(found.doubts) == 1


def test_files_that_hold_no_text_are_left_out_and_counted(files):
    others = {"img/map.png": PNG, "logo.svg": "<svg/>", "a.pdf": "%PDF-1.4", "model.bin": PNG}
    found = files.survey(
        under("f", {"index.md": "Ferries", "wide": "Wide".encode("utf-16")} | others)
    )
    assert found.openings == ["Ferries", "Wide"]
    assert sorted(found.tally.locations.values()) == [
        ["a.pdf"],
        ["img/map.png", "logo.svg"],
        ["model.bin"],
    ]


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs named pipes")
def test_a_pipe_in_a_folder_is_not_waited_for(files, monkeypatch):
    source = files.write({"f/a.txt": "Text"})
    os.mkfifo(source / "pipe.txt")
    (source / "broken.txt").symlink_to("nowhere")
    monkeypatch.setattr(files, "write", lambda _: source)
    assert files.clean({}).text.tolist() == ["Text"]
    assert files.summary.dropped == {"links, pipes and devices": 2}


@pytest.mark.parametrize(
    ("include", "expected"),
    [("*.md", "ab"), (["**/*.md"], "ab"), (["docs"], "bc"), (["docs/*.txt", "a.md"], "ac")],
)
@pytest.mark.parametrize("packed", [False, True])
def test_include_chooses_files(files, include, expected, packed):
    members = {"a.md": "a", "docs/b.md": "b", "docs/c.txt": "c"}
    contents = {"f.zip": zipped(members)} if packed else under("f", members)
    assert "".join(files.clean(contents, include=include).text) == expected


def test_a_site_is_its_pages(files):
    site = {"index.html": "<p>Home</p>", "a/b.htm": "<p>More</p>", "s.css": "p {}", "s.js": "f()"}
    found = files.survey(under("f", site))
    assert (found.settings["include"], found.openings) == (["*.htm", "*.html"], ["More", "Home"])


@pytest.mark.parametrize("pack", [zipped, tarred])
def test_no_name_in_an_archive_leads_out_of_the_scratch_folder(files, monkeypatch, pack):
    members = {"../../up.txt": "a", f"{files.root}/absolute.txt": "b"}
    if pack is tarred:
        members["link.txt"] = None
    source = files.write({"f.zip" if pack is zipped else "f.tgz": pack(members)})
    monkeypatch.setattr(files, "write", lambda _: source)
    assert sorted(files.survey({}).openings) == ["a", "b"]
    assert not [*files.root.parent.glob("*.txt"), *files.root.glob("*.txt")]
    written = {path.relative_to(source.parent).as_posix() for path in source.parent.rglob("*")}
    assert written == {source.name, "scratch", "scratch/0", "scratch/1"}


ENDLESS = b"a\n" * 500_000


@pytest.mark.parametrize(
    "contents",
    [
        {"a.txt.gz": gzip.compress(ENDLESS)},
        {"a.zip": zipped({"a.txt": ENDLESS})},
        {"a.tar.bz2": tarred({"a.txt": ENDLESS}, "bz2")},
        {"a.tar.xz": tarred({f"{number}.txt": "" for number in range(500)}, "xz")},
        {"a.zip": zipped({"b.zip": zipped({f"{n}.txt": ENDLESS[:90_000] for n in range(40)})})},
        {"a.tgz": tarred({f"{n}.txt.gz": gzip.compress(ENDLESS[:90_000]) for n in range(40)})},
    ],
    ids=["gzip", "zip", "tar", "empty files", "nested", "packed members"],
)
def test_what_unpacks_without_bound_is_refused(files, monkeypatch, contents):
    monkeypatch.setattr(packing, "ALLOWANCE", 100_000)
    with pytest.raises(UserError, match="unpacks to more than 200 times its size"):
        files.survey(contents)


def test_archives_within_archives_end(files):
    content = zipped({"a.txt": "Text"})
    for _ in range(3):
        content = zipped({"a.zip": content})
    with pytest.raises(UserError, match="within 3 other archives"):
        files.survey({"a.zip": content})


WHOLE_TAR = tarred({f"{number}.txt": "Text" for number in range(3)}, "")  # 1024 bytes a file


@pytest.mark.parametrize(
    ("content", "byte"),
    [
        (WHOLE_TAR[:2148], "2,048"),
        (WHOLE_TAR[:2048], "2,048"),
        (WHOLE_TAR[:1030] + b"x" + WHOLE_TAR[1031:], "1,024"),
        (WHOLE_TAR[:1024] + bytes(512) + WHOLE_TAR[1536:], "1,536"),
    ],
    ids=["in a header", "between files", "a changed header", "a zeroed header"],
)
@pytest.mark.parametrize("name", ["a.tar", "a.tgz"])
def test_a_damaged_tar_file_is_refused_with_the_byte(files, name, content, byte):
    with pytest.raises(UserError, match=byte):
        files.survey({name: gzip.compress(content) if name == "a.tgz" else content})


def test_tar_files_that_were_joined_are_read_whole(files):
    assert files.added({"a.tar": WHOLE_TAR + tarred({"4.txt": "More"}, "")})[3:] == ["More"]


@pytest.mark.parametrize("level", range(1, 10))
def test_a_nameless_file_gets_the_ending_of_its_first_bytes(files, level):
    for content, name in ((b"Text", "a.bz2"), (WHOLE_TAR, "a.tar.bz2")):
        path = files.write({"a": bz2.compress(content, level)})
        assert packing.with_true_ending(path).name == name

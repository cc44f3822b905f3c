"""Adding a text of one's own."""

import re

import pytest

from nextgram.project.init import init
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import read_yaml
from tests.support import Project, story

pytestmark = pytest.mark.slow

SECRET = "my private diary entry"


def in_git(project):
    """Every blob, whichever commit, stash or experiment it belongs to."""
    return project.shell("git", "cat-file", "--batch-all-objects", "--batch").stdout


def test_an_added_text_reaches_experiments_and_never_git(make, tmp_path):
    project = make(with_git=True)
    outside = Project(tmp_path).write("my notes/é 1.txt", f"{SECRET}\n{story(1)}")
    project.say("add", "notes", outside.parent, "--document", "line")
    project.dvc("exp", "run", "--temp", "--name", "first")
    assert project.ask("find", SECRET, "--corpus", "notes", "--rev", "first")["count"] == 1
    project.dvc("repro")
    project.commit()

    project.write("data/local/notes/é 1.txt", f"{SECRET}\n{story(2)}")
    ran = set(re.findall(r"Running stage '([^']+)'", project.dvc("repro")))
    assert {stage.partition("@")[2] for stage in ran} == {"notes", ""}
    assert {"tokenize@notes", "report"} < ran

    project.set(corpora={"c": read_yaml(project.root / "params.yaml")["corpora"]["c"]}).dvc("repro")
    assert list(project.metrics) == ["c"]
    assert "notes" not in (project.root / "artifacts/report/index.html").read_text("utf-8")
    project.commit()
    assert SECRET not in in_git(project)


@pytest.fixture
def fresh(tmp_path):
    init(tmp_path / "fresh", None, None, {})
    return Project(tmp_path / "fresh")


def test_add_keeps_every_line_of_params_and_hides_an_original_in_the_project(fresh):
    before = (fresh.root / "params.yaml").read_text("utf-8").splitlines()
    fresh.write("drafts/[my] rows.jsonl", f'{{"body": "{SECRET}"}}')
    fresh.say("add", "rows", "drafts/[my] rows.jsonl", "--field", "body")
    after = (fresh.root / "params.yaml").read_text("utf-8").splitlines()
    added = [
        "  rows:",
        "    source: data/local/rows.jsonl",
        "    document: file",
        "    field: body",
    ]
    start = after.index(added[0])
    assert (after[start : start + 4], after[:start] + after[start + 4 :]) == (added, before)
    fresh.commit()
    assert SECRET not in in_git(fresh)


def test_add_pins_a_urls_hash(fresh, server, monkeypatch):
    monkeypatch.setenv("NEXTGRAM_MIRROR", "")
    server.answers["/my%20book.txt?raw=1"] = [b"first edition", b"second edition"]
    fresh.say("add", "book", f"{server.url}/my%20book.txt?raw=1")
    fresh.dvc("exp", "run", "--temp", "--name", "got", "clean@book")
    assert fresh.ask("show", "corpus", "--rev", "got")["documents"][0]["text"] == "first edition"
    assert len(server.asked) == 1
    (fresh.root / "data/local/book.txt").unlink()
    assert (
        "pinned sha256" in fresh.shell("dvc", "repro", "--force", "fetch@book", check=False).stderr
    )


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("my.book", "text", "cannot name a corpus"),
        ("a;rm", "text", "cannot name a corpus"),
        ("Verdict", "text", "already"),
        ("book", "", "no text"),
        ("book", "%PDF-1.7", "PDF"),
        ("book", None, "does not exist"),
    ],
)
def test_a_refused_add_changes_nothing(fresh, tmp_path, name, content, message):
    if content is not None:
        (tmp_path / "text.txt").write_text(content)
    with pytest.raises(UserError, match=message):
        fresh.say("add", name, tmp_path / "text.txt")
    assert (
        fresh.shell("git", "status", "--porcelain", "--ignored", "--", ".", ":!.dvc").stdout == ""
    )


@pytest.mark.parametrize(
    ("files", "option"),
    [
        ({"a.csv": "id,body\n1,words"}, ["--field", "body"]),
        ({"a.txt": "é".encode("cp1252")}, ["--encoding", "windows-1252"]),
        ({"a.tsv": 'text\n"Stop," she said.'}, ["--no-quotes"]),
        ({"night-train.txt": "a", "driving-test.txt": "b", "holiday.txt": "c"}, ["--no-own-split"]),
    ],
)
def test_add_names_the_option_that_then_works(fresh, files, option):
    for name, content in files.items():
        fresh.write(f"data/sources/mine/{name}", content)
    with pytest.raises(UserError, match=option[0]):
        fresh.say("add", "mine", "data/sources/mine")
    fresh.say("add", "mine", "data/sources/mine", *option)
    changed = fresh.shell("git", "status", "--porcelain").stdout
    assert changed.splitlines() == ["A  data/local/mine.dvc", " M params.yaml"]

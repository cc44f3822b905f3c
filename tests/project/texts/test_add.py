"""Adding a text of one's own."""

import errno
import gzip
import os
import re
import shutil
import sys
from pathlib import Path

import pytest

from nextgram.corpus.params import read_corpora
from nextgram.project.scaffold.init import init
from nextgram.project.texts import add as adding
from nextgram.project.texts import snapshots
from nextgram.project.texts.masters import changed_master, secure_local_texts
from nextgram.runtime.errors import UserError, explain
from nextgram.storage.settings import read_yaml
from tests.corpus.forms import zipped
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
    project.dvc("exp", "run", "--temp", "--name", "first", "index@notes")
    assert project.ask("find", SECRET, "--corpus", "notes", "--rev", "first")["count"] == 1
    project.dvc("repro")
    project.commit()

    outside.write_text(f"{SECRET}\n{story(2)}")
    project.say("add", "notes", outside.parent)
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


@pytest.fixture
def quick(fresh, monkeypatch):
    """For tests that are not about DVC: `dvc add` only writes its file."""
    monkeypatch.setattr(snapshots, "dvc", lambda _, *words: Path(f"{words[-1]}.dvc").touch())
    return fresh


def entry(project, name):
    return read_yaml(project.root / "params.yaml")["corpora"][name]


def texts(project, folder):
    found = (project.root / folder).rglob("*.txt")
    return {path.relative_to(project.root / folder).as_posix(): path.read_text() for path in found}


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
        ("Verdict", "text", "named verdict already"),
        *((name, "text", "Windows keeps that name") for name in ("con", "aux", "NUL", "Lpt1")),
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
def test_add_names_the_option_that_then_works(quick, files, option):
    fresh = quick
    for name, content in files.items():
        fresh.write(f"data/sources/mine/{name}", content)
    with pytest.raises(UserError, match=option[0]):
        fresh.say("add", "mine", "data/sources/mine")
    fresh.say("add", "mine", "data/sources/mine", *option)
    changed = fresh.shell("git", "status", "--porcelain").stdout
    assert changed.splitlines() == ["A  data/local/mine.dvc", " M params.yaml"]


def test_names_that_differ_by_case_are_refused_in_params():
    with pytest.raises(UserError, match="named books already"):
        read_corpora({"corpora": {"books": {"source": "a"}, "Books": {"source": "b"}}})


def test_a_message_names_the_users_own_file(quick):
    quick.write("my_own_split.txt", b"caf\xe9")
    with pytest.raises(UserError, match=r"^my_own_split\.txt, line 1"):
        quick.say("add", "x", "my_own_split.txt")


def test_add_shows_what_it_read_and_each_option_that_it_offers_works(quick, capsys):
    play = quick.write("play.txt", "ANNA:\nThe tide is out,\x1b[2J\n\nBORIS:\nThen we walk.\n")
    adding.add(quick.root, "play", str(play), {})
    said = capsys.readouterr().err
    assert "2 documents" in said
    assert "1. ANNA:\n     The tide is out,\\x1b[2J\n  2. BORIS:" in said
    assert entry(quick, "play")["join_lines"] is False
    offers = [options.split() for options in re.findall(r"^  (--.*?)  ", said, re.MULTILINE)]
    assert offers == [["--document", "paragraph", "--join-lines"], ["--document", "line"]]
    for options in offers:
        quick.say("add", "play", play, *options)
    assert entry(quick, "play") == {
        "source": "data/local/play.txt",
        "document": "line",
        "join_lines": True,
    }


def test_adding_again_takes_a_new_snapshot_and_keeps_the_settings(quick, tmp_path):
    master = Project(tmp_path).write("a.csv", "id,body\n1,First.")
    quick.say("add", "x", master, "--field", "body")
    params = quick.root / "params.yaml"
    params.write_text(params.read_text().replace("field: body", "field: body  # mine"))
    before = params.read_text()
    assert changed_master(quick.root, "x") is None
    master.write_text("id,body\n1,Second.")
    assert changed_master(quick.root, "x") == master

    quick.say("add", "x", master)
    assert params.read_text() == before
    assert (quick.root / "data/local/x.csv").read_text() == "id,body\n1,Second."
    assert changed_master(quick.root, "x") is None
    assert not (quick.root / "data/originals").exists()
    quick.commit()
    assert str(tmp_path) not in in_git(quick)


@pytest.mark.parametrize("second", ["b.txt", "b.md"])
def test_an_edit_to_a_snapshot_is_kept_and_named(quick, tmp_path, capsys, second):
    here = Project(tmp_path)
    adding.add(quick.root, "x", str(here.write("a.txt", "First.")), {})
    quick.write("data/local/x.txt", "Edited.")
    quick.write("data/originals/x.txt", "Kept before.")
    source = adding.add(quick.root, "x", str(here.write(second, "Second.")), {})
    assert texts(quick, "data/originals") == {"x.txt": "Kept before.", "x-2.txt": "Edited."}
    assert "kept in data/originals/x-2.txt" in capsys.readouterr().err
    assert (quick.root / source).read_text() == "Second."
    assert [path.stem for path in (quick.root / "data/local").glob("*.dvc")] == [Path(source).name]


def test_a_snapshot_whose_master_is_gone_is_kept(quick, tmp_path):
    first = Project(tmp_path).write("a.txt", "First.")
    quick.say("add", "x", first)
    first.unlink()
    quick.say("add", "x", Project(tmp_path).write("b.txt", "Second."))
    assert texts(quick, "data/originals") == {"x.txt": "First."}


def test_dvc_destroys_no_text_and_no_edit_in_data_local(make):
    project = make(with_git=True)
    master = project.write("data/local/mine.txt", "The only copy.")
    project.say("add", "mine", "data/local/mine.txt")
    snapshot = project.root / entry(project, "mine")["source"]
    project.commit()
    project.dvc("exp", "run", "--name", "e1", "fetch@mine")

    master.write_text("An edit to the master.")
    project.say("add", "mine", "data/local/mine.txt")
    snapshot.write_text("An edit to the snapshot.")
    project.dvc("repro", "fetch@mine")
    # Both also complain of the outputs of stages that never ran.
    project.dvc("exp", "apply", "e1", check=False)
    project.dvc("checkout", "--force", check=False)
    assert snapshot.read_text() == "The only copy."
    assert master.read_text() == "An edit to the master."
    assert list(texts(project, "data/originals").values()) == ["An edit to the snapshot."]
    assert changed_master(project.root, "mine") == master


@pytest.mark.parametrize("way", ["upgrade", "add", "repro"])
def test_a_text_of_release_0_1_0_gets_a_master_that_dvc_leaves_alone(fresh, way):
    snapshot = fresh.write("data/local/x/a.txt", "As added.")
    fresh.dvc("add", "data/local/x")
    fresh.set(corpora={"x": {"source": "data/local/x"}})
    snapshot.write_text(SECRET)
    if way == "upgrade":
        (said,) = secure_local_texts(fresh.root)
        assert "`nextgram add x data/originals/x`" in said
        fresh.dvc("checkout", "--force", "data/local/x.dvc")
        assert snapshot.read_text() == "As added."
    elif way == "repro":
        fresh.run(["fetch"])
    else:
        fresh.say("add", "x", "data/local/x")
    assert secure_local_texts(fresh.root) == []
    assert texts(fresh, "data/originals") == {"x/a.txt": SECRET}
    assert entry(fresh, "x") == {"source": "data/local/x"}
    fresh.commit()
    assert SECRET not in in_git(fresh)


def test_a_project_in_a_subfolder_keeps_the_text_out_of_git(tmp_path):
    repository = Project(tmp_path)
    repository.shell("git", "init")
    init(tmp_path / "lab [1]", None, None, {})
    project = Project(tmp_path / "lab [1]")
    assert not (project.root / ".git").exists()
    project.write("mine.md", SECRET)
    repository.write("beside.md", SECRET)
    project.say("add", "mine", "mine.md")
    project.say("add", "beside", "../beside.md")
    repository.commit()
    assert "lab [1]/data/local/mine.md.dvc" in repository.shell("git", "ls-files").stdout
    assert SECRET not in in_git(repository)


def test_a_pipe_is_kept_and_params_stay_utf_8_in_an_ascii_locale(fresh):
    fresh.set(generate={"prompts": ["Le café"]})
    fresh.write("in.gz", gzip.compress("Déjà vu.".encode()))
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    command = f'cat in.gz | "{sys.executable}" -m nextgram add x /dev/stdin'
    assert "1 document" in fresh.shell("sh", "-c", command, **ascii_only).stderr
    assert "Le café" in (fresh.root / "params.yaml").read_text("utf-8")
    assert gzip.decompress((fresh.root / "data/originals/x.gz").read_bytes()) == "Déjà vu.".encode()


def test_a_url_is_read_as_what_it_serves(quick, server, capsys):
    server.answers["/book.txt"] = [b"<!doctype html><script>f()</script><p>Shown.", b"<html>New."]
    server.answers["/download"] = [zipped({"a.txt": "Packed."})]
    for name, path in (("page", "book.txt"), ("page", "book.txt"), ("pack", "download")):
        assert (
            adding.add(quick.root, name, f"{server.url}/{path}", {}) == f"data/sources/{name}.yaml"
        )
    said = capsys.readouterr().err
    assert re.findall(r"  1\. (.*)", said) == ["Shown.", "New.", "Packed."]
    assert not re.search(r"edit\w* (there|to)", said)
    assert entry(quick, "page")["format"] == "html"
    assert read_yaml(quick.root / "data/sources/pack.yaml")["file"] == "pack.zip"


def test_a_pointer_is_added_even_if_its_file_cannot_be_had(quick, server, monkeypatch, tmp_path):
    monkeypatch.setattr("pooch.core.time.sleep", lambda _: None)
    pointer = f"urls: [{server.url}/rows.jsonl]\nsha256: '{'0' * 64}'"
    quick.say("add", "x", Project(tmp_path).write("p.yaml", pointer))
    assert entry(quick, "x") == {"source": "data/sources/x.yaml", "document": "file"}


@pytest.mark.parametrize("step", ["_copy", "_keep_out_of_git", "_track", "git"])
@pytest.mark.parametrize("source", ["f", "f/a.txt"])
def test_add_can_run_again_after_a_stop(quick, tmp_path, monkeypatch, step, source):
    def stop(*_):
        raise KeyboardInterrupt

    master = Project(tmp_path).write("f/a.txt", "First.")
    with monkeypatch.context() as killed:
        killed.setattr(snapshots, step, stop)
        killed.setattr(shutil, "rmtree", lambda *_, **__: None)  # as a kill, it cleans nothing up
        with pytest.raises(KeyboardInterrupt):
            adding.add(quick.root, "x", str(tmp_path / source), {})
    master.write_text("Second.")
    adding.add(quick.root, "x", str(tmp_path / source), {})
    assert list(texts(quick, "data").values()) == ["Second."]


def test_a_disk_that_fills_under_dvc_gets_our_message(fresh, tmp_path, monkeypatch):
    def full(*_):
        cause = f"ERROR: unexpected error - [Errno 28] {os.strerror(errno.ENOSPC)}"
        raise UserError(f"`dvc add` failed: {cause}", "Having any troubles? Hit us up.")

    monkeypatch.setattr(snapshots, "dvc", full)
    with pytest.raises(OSError, match="No space") as caught:
        fresh.say("add", "x", Project(tmp_path).write("a.txt", "Text."))
    assert explain(caught.value).startswith("The disk is full.")

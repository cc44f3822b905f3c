"""`export model` and `load.exported`."""

import bz2
import gzip
import hashlib
import json
import re
import shutil
import sys

import numpy as np
import pytest
from safetensors.numpy import save_file

from nextgram import load
from nextgram.api import saving as export
from nextgram.runtime.errors import UserError
from tests.corpus.forms import jsonl
from tests.support import TO_INDEX, Project

TEXTS = ["the cat saw a dog at dawn.", "", "Ω zebra"]


def assert_same(ours, theirs):
    assert ours.score(TEXTS).equals(theirs.score(TEXTS))
    assert ours.top("the").equals(theirs.top("the"))
    assert ours.generate("the", samples=3) == theirs.generate("the", samples=3)


def rewrite(folder, name, change):
    """Edit a JSON file as a forger would, who also mends its hash."""
    content = json.loads((folder / name).read_bytes())
    change(content)
    (folder / name).write_text(json.dumps(content))
    if name != "export.json":
        digest = hashlib.sha256((folder / name).read_bytes()).hexdigest()
        rewrite(folder, "export.json", lambda manifest: manifest["files"].update({name: digest}))


def tiny_gpt2(folder):
    """Random weights, under GPT-2's names."""
    layers = {
        "attn.c_attn": (4, 12),
        "attn.c_proj": (4, 4),
        "mlp.c_fc": (4, 8),
        "mlp.c_proj": (8, 4),
    }
    layers = {f"h.0.{name}": shape for name, shape in layers.items()}
    layers |= dict.fromkeys(["h.0.ln_1", "h.0.ln_2", "ln_f"], (4,))
    shapes = {"wte.weight": (50257, 4), "wpe.weight": (32, 4)}
    for name, shape in layers.items():
        shapes |= {f"{name}.weight": shape, f"{name}.bias": shape[-1:]}
    normal = np.random.default_rng(0).standard_normal
    folder.mkdir()
    save_file({k: normal(s, np.float32) for k, s in shapes.items()}, folder / "model.safetensors")
    sizes = {
        "model_type": "gpt2",
        "n_inner": 8,
        "n_layer": 1,
        "n_head": 2,
        "n_embd": 4,
        "n_positions": 32,
    }
    (folder / "config.json").write_text(json.dumps(sizes))
    return folder


@pytest.fixture(scope="module")
def mixture(trained, tmp_path_factory):
    folder = tmp_path_factory.mktemp("exported")
    trained.say("export", "model", folder, "--model", "mixture")
    return folder


@pytest.mark.parametrize("name", ["ngram", "rnn", "transformer", "mixture"])
def test_an_export_answers_as_the_project_does(trained, tmp_path, name):
    said = trained.say("export", "model", tmp_path / "new/first", "--model", name)
    folder = (tmp_path / "new/first").rename(tmp_path / "moved")
    assert_same(load.exported(folder), trained.load("model", name))
    assert load.exported(folder).settings == trained.load("model", name).settings

    files = [path for path in folder.rglob("*") if path.is_file()]
    assert {path.suffix for path in files} <= {".json", ".csv", ".md", ".parquet", ".safetensors"}
    assert not any(str(trained.root).encode() in path.read_bytes() for path in files)
    counts = name in ("ngram", "mixture")
    assert (folder / "ngrams").exists() == counts
    for told in (said, (folder / "README.md").read_text("utf-8")):
        assert ("every run of up to 3 tokens" in told) == counts
        assert ("by heart" in told) == (name != "ngram")
    model, readme = load.exported(folder), (folder / "README.md").read_text("utf-8")
    for fact in (model.tokenizer.name, model.inner.summary, "not on PyPI"):
        assert fact in readme


def test_it_holds_no_prompt_and_names_the_words_that_it_lists(make, tmp_path):
    project = make("ann bo\n" * 9, tokenize={"tokenizer": "word"}, generate={"prompts": ["secret"]})
    found = project.run(TO_INDEX).ask("export", "model", tmp_path / "out")
    assert "lists 2 of its words" in found["reveals"][0]
    assert "secret" not in (tmp_path / "out/export.json").read_text("utf-8")


@pytest.mark.slow
def test_it_opens_without_git_dvc_torch_or_a_project(trained, tmp_path):
    trained.say("export", "model", tmp_path / "out")
    program = (
        "import sys; sys.modules.update(dvc=None, torch=None); from nextgram import load; "
        "print(load.exported('out').generate('the'))"
    )
    done = trained.shell(sys.executable, "-c", program, cwd=tmp_path, PATH="", PYTHONUTF8="1")
    assert done.stdout == trained.say("generate", "the")


@pytest.mark.slow
def test_a_pretrained_model_takes_its_published_weights_along(make, mirror, tmp_path):
    published = tiny_gpt2(tmp_path / "tiny")
    section = {"kind": "pretrained", "model": str(published), "steps": 2, "batch_size": 1}
    project = make(tokenize={"tokenizer": "gpt2"}, networks=["tuned"], tuned=section)
    project.run([*TO_INDEX, "windows", "embed", "train"]).set(generate={"max_tokens": 3})
    assert "fine-tuned on it" in project.say("export", "model", tmp_path / "out", "-m", "tuned")
    ours = project.load("model", "tuned")
    alone = [ours.log_probs([*ours.tokenizer.context(text), 50256]).sum() for text in TEXTS]
    rows = project.write("rows.jsonl", jsonl(TEXTS))
    lines = project.say("score", rows, "--per-document", "-m", "tuned").splitlines()
    assert [json.loads(line)["log_prob"] for line in lines] == pytest.approx(alone)
    assert str(tmp_path) not in (tmp_path / "out/models/tuned/config.json").read_text("utf-8")

    shutil.rmtree(published)
    assert_same(load.exported(tmp_path / "out"), ours)
    elsewhere = {"model": str(tmp_path / "elsewhere")}  # which would fail, were it looked for
    rewrite(tmp_path / "out", "models/tuned/config.json", lambda c: c["params"].update(elsewhere))
    assert load.exported(tmp_path / "out").score(TEXTS).equals(ours.score(TEXTS))


def test_nothing_is_replaced_or_half_written(trained, tmp_path, monkeypatch):
    (tmp_path / "mine").write_text("mine")
    for taken in (tmp_path, tmp_path / "mine"):
        with pytest.raises(UserError, match="already exists"):
            trained.say("export", "model", taken)

    def full_disk(*_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(export, "write_manifest", full_disk)
    with pytest.raises(OSError, match="No space"):
        trained.say("export", "model", tmp_path / "out")
    assert [path.name for path in tmp_path.iterdir()] == ["mine"]
    assert (tmp_path / "mine").read_text() == "mine"


def test_an_empty_folder_is_filled_where_it_stands(make):
    project = make().run(TO_INDEX)
    (here := project.root / "here").mkdir()
    before = here.stat().st_ino  # a shell that stands in it would lose a folder that was replaced
    Project(here).say("export", "model", ".")
    assert here.stat().st_ino == before
    assert_same(load.exported(here), project.load("model"))


def test_any_file_that_is_lost_or_changed_is_named(mixture, tmp_path):
    folder = shutil.copytree(mixture, tmp_path / "copy")
    names = json.loads((folder / "export.json").read_bytes())["files"]
    assert {path.relative_to(folder).as_posix() for path in folder.rglob("*.*")} == {
        *names,
        "export.json",
        "README.md",
    }
    for name in names:
        whole = (folder / name).read_bytes()
        (folder / name).unlink()
        with pytest.raises(UserError, match=f"damaged: {name} is missing"):
            load.exported(folder)
        (folder / name).write_bytes(whole[:-1] + bytes([whole[-1] ^ 1]))
        with pytest.raises(UserError, match=f"damaged: {name} does not have the sha256"):
            load.exported(folder)
        (folder / name).write_bytes(whole)


@pytest.mark.parametrize(
    ("name", "change", "words"),
    [
        ("export.json", {"format": 2}, "export format 2.*Upgrade"),
        ("export.json", {"kind": "other"}, "not a saved model"),
        ("export.json", {"sampling": {"top_p": 9}}, "`sampling` in export.json"),
        ("export.json", {"files": {"../outside": ""}}, "outside is missing"),
        ("export.json", {"networks": ["../../outside"]}, "cannot name a network"),
        ("export.json", {"model": "../outside"}, "not a model"),
        ("mixture.json", {"models": ["mixture"]}, "do not fit together"),
        ("mixture.json", {"weights": {}}, "do not fit together"),
        ("models/rnn/config.json", {"params": {"kind": "os:system"}}, "do not fit together"),
        ("models/rnn/config.json", {"dim": 3}, "weights.safetensors is cut short"),
    ],
)
def test_a_forged_file_gets_one_message(mixture, tmp_path, name, change, words):
    folder = shutil.copytree(mixture, tmp_path / "copy")
    (tmp_path / "outside").write_text("mine")
    rewrite(folder, name, lambda content: content.update(change))
    with pytest.raises(UserError, match=words) as caught:
        load.exported(folder)
    assert "dvc" not in caught.value.remedy


@pytest.mark.parametrize("name", ["export.json", "ngrams", "models/rnn/weights.safetensors"])
def test_no_link_is_followed(mixture, tmp_path, name):
    folder = shutil.copytree(mixture, tmp_path / "copy")
    outside = (folder / name).rename(tmp_path / "outside")
    (folder / name).symlink_to(outside)
    with pytest.raises(UserError, match="is a link"):
        load.exported(folder)


def test_it_opens_after_git_has_turned_its_line_ends_to_crlf(mixture, tmp_path):
    folder = shutil.copytree(mixture, tmp_path / "copy")
    for path in folder.rglob("*"):
        if path.suffix in (".json", ".csv", ".md"):
            path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert_same(load.exported(folder), load.exported(mixture))


@pytest.mark.parametrize(("ending", "module"), [(".gz", gzip), (".bz2", bz2)])
def test_an_arpa_file_is_compressed_as_its_name_says(trained, tmp_path, ending, module):
    trained.say("export", "arpa", tmp_path / "x.arpa")
    trained.say("export", "arpa", packed := tmp_path / f"x.arpa{ending}")
    assert module.decompress(packed.read_bytes()) == (tmp_path / "x.arpa").read_bytes()


def test_the_projector_is_told_of_the_exported_embeddings(trained, tmp_path):
    trained.say("export", "embeddings", tmp_path)
    named = re.findall(r'_path: "(.*)"', (tmp_path / "projector_config.pbtxt").read_text())
    vectors, labels = ((tmp_path / name).read_text("utf-8").splitlines() for name in named)
    assert len(vectors) == len(labels) - 1 == trained.load("model").inner.seen.sum()


def test_a_foreign_folder(trained, tmp_path):
    for folder in (trained.root, tmp_path / "missing", trained.root / "params.yaml"):
        with pytest.raises(UserError, match="not a saved model"):
            load.exported(folder)
    (tmp_path / "export.json").write_text('{"kind": "nextgram exp')
    with pytest.raises(UserError, match="not valid JSON"):
        load.exported(tmp_path)

"""Which stages a change to the code reruns."""

import shutil

import pytest

from nextgram.project.pipeline import code_hash
from tests.books import REPO
from tests.support import STAGES


@pytest.fixture
def changed_by(tmp_path, monkeypatch):
    for folder in ("nextgram", "stages"):
        shutil.copytree(REPO / folder, tmp_path / folder, ignore=shutil.ignore_patterns("*.pyc"))
    monkeypatch.setattr(code_hash, "LIBRARY", tmp_path / "nextgram")
    before = code_hash.code_hashes(STAGES, tmp_path)

    def edit(name, change):
        path = tmp_path / name
        path.write_text(change(path.read_text("utf-8") if path.exists() else ""), "utf-8")
        after = code_hash.code_hashes(STAGES, tmp_path)
        return {stage for stage in STAGES if before[stage] != after[stage]}

    return edit


def more_code(text):
    return f"{text}\nCHANGED = 1\n"


def test_comments_docstrings_and_layout_rerun_nothing(changed_by):
    def reword(text):
        return "# A remark.\n" + text.replace('"""Tokenizers', '"""Splitters').replace(
            "\n\n", "\n\n\n"
        )

    assert changed_by("nextgram/tokens/tokenizer.py", reword) == set()
    assert (
        changed_by("nextgram/tokens/stream.py", lambda t: t.replace('"""The whole', '"""A'))
        == set()
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "reruns", "spares"),
    [
        ("nextgram/generation/sampler.py", {"generate"}, {"train", "score", "evaluate", "ngrams"}),
        ("nextgram/generation/params.py", {"generate"}, {"train", "score", "evaluate", "ngrams"}),
        ("nextgram/models/neural/rnn.py", {"train", "score", "generate"}, {"ngrams", "windows"}),
        ("nextgram/models/ngram/count.py", {"ngrams", "statistics"}, {"train", "score"}),
        ("nextgram/models/ngram/backoff.py", {"evaluate", "generate"}, {"train", "score"}),
        ("nextgram/escaping.py", {"generate", "report"}, {"ngrams"}),
        ("nextgram/corpus/split.py", {"clean"}, {"fetch_tokenizer", "train"}),
        ("nextgram/tokens/__init__.py", {"tokenize", "train"}, {"fetch"}),
        ("nextgram/storage/stamps.py", set(STAGES), set()),
        ("nextgram/report/templates/style.css", {"report"}, set(STAGES) - {"report"}),
        ("nextgram/views/templates/base.css", {"report"}, set(STAGES) - {"report"}),
        ("nextgram/views/html.py", {"report"}, set(STAGES) - {"report"}),
        ("nextgram/runtime/progress.py", set(), set(STAGES)),
        ("stages/vocab.py", {"vocab"}, set(STAGES) - {"vocab"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_change_reruns_the_stages_that_it_can_shape(changed_by, name, reruns, spares):
    changed = changed_by(name, more_code)
    assert changed >= reruns
    assert not changed & spares


@pytest.mark.slow
def test_a_users_own_module_counts_however_it_is_imported(changed_by, tmp_path):
    changed_by("stages/vocab.py", lambda text: f"{text}\ndef late():\n    from . import helper\n")
    changed_by("stages/helper.py", lambda _: "import mine")
    first = code_hash.code_hashes(["vocab"], tmp_path)
    changed_by("mine.py", more_code)
    assert code_hash.code_hashes(["vocab"], tmp_path) != first

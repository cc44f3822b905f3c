"""Which stages a change to the code reruns."""

import ast
import shutil

import pytest

from nextgram.project.pipeline import code_hash
from nextgram.project.pipeline.syntax import canonical
from tests.books import REPO
from tests.support import STAGES


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("code")
    for folder in ("nextgram", "stages"):
        shutil.copytree(REPO / folder, root / folder, ignore=shutil.ignore_patterns("*.pyc"))
    return root


@pytest.fixture
def changed_by(root, monkeypatch):
    monkeypatch.setattr(code_hash, "LIBRARY", root / "nextgram")
    before, originals = code_hash.code_hashes(STAGES, root), {}

    def edit(name, change):
        path = root / name
        text = path.read_text("utf-8") if path.exists() else ""
        originals.setdefault(path, text)
        assert change(text) != text
        path.write_text(change(text), "utf-8")
        after = code_hash.code_hashes(STAGES, root)
        return {stage for stage in STAGES if before[stage] != after[stage]}

    yield edit
    for path, text in originals.items():
        path.write_text(text, "utf-8")


def more_code(text):
    return f"{text}\nCHANGED = 1\n"


def test_comments_docstrings_and_layout_rerun_nothing(changed_by):
    def reword(text):
        tree = ast.parse(text)
        tree.body[0].value.value = "Another docstring."
        return f"# A comment.\n{ast.unparse(tree)}"

    assert changed_by("nextgram/tokens/tokenizer.py", reword) == set()
    assert "tokenize" in changed_by("nextgram/tokens/tokenizer.py", more_code)


def same(source, old, new):
    assert old in source
    return canonical(ast.parse(source)) == canonical(ast.parse(source.replace(old, new)))


@pytest.mark.parametrize(
    "source",
    [
        'raise UserError("a", "Fix it.")',
        'raise ValueError("b" if short else "a")',
        'note(f"{count:,} of {\', \'.join(names)}: " + "a")',
        'n: int = Field(ge=1, description="a")',
        'def f():\n    why = "a"\n    why += "b"\n    note(f"{why}")',
        'def _why(x):\n    return "a"\nraise UserError(f"{_why(1)}", "b")',
        'class ShortError(Exception):\n    remedy = "a"',
    ],
)
@pytest.mark.parametrize("wording", ['"b"', '"b" "c"'])
def test_the_wording_of_a_message_does_not_count(source, wording):
    assert same(source, '"a"', wording)


def test_nor_do_the_values_that_a_message_quotes():
    assert same('note("a")', '"a"', 'f"{corpus.name} has {count:,}"')


@pytest.mark.parametrize(
    "source",
    [
        'if kind == "a":\n    raise UserError("b", "c")',
        'note(f"{write_vocab(path, 1)}")',
        'note("b" if train("a") else "c")',
        'note(f"{(size := 1)}")',
        'note(", ".join(save(each) for each in load("a")))',
        'n: str = Field(default="a", description="b")',
        'def f():\n    why = "a"\n    note(why)\n    return why',
        'def f():\n    global why\n    why = "a"\n    note(why)',
        'def _name():\n    return "a"\nnote(_name())\nsave(_name())',
        'def _why(x):\n    return "b"\nnote(_why("a"))',
        'SEPARATOR = "a"\nnote(SEPARATOR)',
    ],
)
def test_whatever_may_shape_a_result_counts(source):
    assert not (same(source, '"a"', '"z"') if '"a"' in source else same(source, "1", "2"))


def test_the_packages_lazy_names_count_only_for_a_stage_that_asks_for_them(changed_by, root):
    lazy = "if TYPE_CHECKING:\n    from nextgram.generation.sampler import draw\n"
    assert changed_by("nextgram/__init__.py", lambda _: lazy) == set()
    changed_by("stages/vocab.py", lambda text: f"{text}\nfrom nextgram import draw\n")
    first = code_hash.code_hashes(["vocab"], root)
    changed_by("nextgram/generation/sampler.py", more_code)
    assert code_hash.code_hashes(["vocab"], root) != first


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
        ("nextgram/storage/disk.py", set(STAGES), set()),
        ("nextgram/report/templates/style.css", {"report"}, set(STAGES) - {"report"}),
        ("nextgram/views/templates/base.css", {"report"}, set(STAGES) - {"report"}),
        ("nextgram/views/html.py", {"report"}, set(STAGES) - {"report"}),
        ("nextgram/runtime/progress.py", set(), set(STAGES)),
        ("nextgram/__init__.py", set(), set(STAGES)),
        ("nextgram/project/results.py", {"evaluate", "generate"}, {"clean", "tokenize"}),
        ("stages/vocab.py", {"vocab"}, set(STAGES) - {"vocab"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_change_reruns_the_stages_that_it_can_shape(changed_by, name, reruns, spares):
    changed = changed_by(name, more_code)
    assert changed >= reruns
    assert not changed & spares


def test_a_users_own_module_counts_however_it_is_imported(changed_by, root):
    changed_by("stages/vocab.py", lambda text: f"{text}\ndef late():\n    from . import helper\n")
    changed_by("stages/helper.py", lambda _: "import mine")
    first = code_hash.code_hashes(["vocab"], root)
    changed_by("mine.py", more_code)
    assert code_hash.code_hashes(["vocab"], root) != first

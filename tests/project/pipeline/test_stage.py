"""An input that is edited while its stage runs is never recorded as up to date."""

import os
from unittest import mock

import pytest

from nextgram.corpus import clean
from nextgram.models.ngram import tables
from nextgram.runtime.errors import UserError
from tests.support import TO_TOKENS, story


def meanwhile(module, function, edit):
    """Make the edit when the stage is well under way."""
    real = getattr(module, function)

    def edit_and_call(*arguments, **options):
        edit()
        return real(*arguments, **options)

    return mock.patch.object(module, function, edit_and_call)


def test_an_edit_to_the_stages_own_params_fails_it_and_leaves_no_output(make):
    project = make().run(TO_TOKENS)
    with (
        meanwhile(tables, "write", lambda: project.set(ngram={"n": 2})),
        pytest.raises(UserError, match=r"params\.yaml was edited while the ngrams stage ran"),
    ):
        project.run(["ngrams"])
    assert not (project.root / "artifacts/c/ngrams").exists()


def test_even_a_wrong_edit_to_another_stages_params_does_no_harm(make):
    project = make(ngram={"n": 1}).run(TO_TOKENS)
    with meanwhile(tables, "write", lambda: project.set(generate={"temperature": "0,5"})):
        assert project.run(["ngrams"]).json("artifacts/c/ngrams/_summary.json")["n"] == 1


@pytest.mark.parametrize(
    ("text", "edited"),
    [(story(), "c.txt"), ({"a.txt": story()}, "c/a.txt"), ({"a.txt": story()}, "c/new.txt")],
    ids=["file", "file in a folder", "new file"],
)
def test_an_edit_to_the_text_fails_the_stage(make, text, edited):
    project = make(text)
    with (
        meanwhile(clean, "find_cuts", lambda: project.write(f"data/sources/{edited}", story(1))),
        pytest.raises(UserError, match="edited while the clean stage read it"),
    ):
        project.run(["fetch", "clean"])


def test_code_that_is_not_the_recorded_one_fails_the_stage(make):
    project = make()
    project.write("stages/fetch.py", "ONE = 1")
    project.run(["check", "fetch"])
    os.utime(project.write("stages/fetch.py", "ONE = 1  # a comment"), (2**32, 2**32))
    project.run(["fetch"])
    os.utime(project.write("stages/fetch.py", "ONE = 2"), (2**32, 2**32))
    with pytest.raises(UserError, match="code of the fetch stage has changed"):
        project.run(["fetch"])


def test_the_report_never_names_params_that_were_set_after_the_run_began(trained, tmp_path):
    project = trained.copy(tmp_path / "copy").run(["check", "report"])
    with pytest.raises(UserError, match="edited during this run"):
        project.set(ngram={"n": 4}).run(["report"])

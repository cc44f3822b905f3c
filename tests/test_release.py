"""A project of release 0.1.0 opens as it is, and gives every answer that it gave then."""

import pytest

from tests.release import ANSWERS, assert_holds, unpack


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("release"))


def case(stored):
    runs_dvc = {"compare", "--rev"} & set(stored["command"])
    marks = [pytest.mark.slow] if runs_dvc else []
    return pytest.param(stored, id=" ".join(stored["command"]), marks=marks)


@pytest.mark.slow
@pytest.mark.parametrize("stored", [case(stored) for stored in ANSWERS])
def test_a_stored_answer_still_comes_out(project, stored):
    before = project.digests()
    assert_holds(project.ask(*stored["command"]), stored["answer"])
    assert project.digests() == before
    assert project.shell("git", "status", "--porcelain").stdout == ""


@pytest.mark.parametrize("found", [{"a": [1.01]}, {"a": [1.0, 2.0]}, {"b": [1.0]}])
def test_a_changed_answer_is_noticed(found):
    with pytest.raises(AssertionError):
        assert_holds(found, {"a": [1.0]})

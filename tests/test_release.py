"""A project of an earlier release opens as it is, and gives every answer that it gave then."""

import pytest

from tests.release import ANSWERS, assert_holds, unpack


@pytest.fixture(scope="module")
def projects(tmp_path_factory):
    return {release: unpack(tmp_path_factory.mktemp("release"), release) for release in ANSWERS}


CASES = [
    pytest.param(release, stored, id=" ".join([release, *stored["command"]]))
    for release, answers in ANSWERS.items()
    for stored in answers
]


@pytest.mark.slow
@pytest.mark.parametrize(("release", "stored"), CASES)
def test_a_stored_answer_still_comes_out(projects, release, stored):
    project = projects[release]
    before = project.digests()
    assert_holds(project.ask(*stored["command"]), stored["answer"])
    assert project.digests() == before
    assert project.shell("git", "status", "--porcelain").stdout == ""


@pytest.mark.parametrize("found", [{"a": [1.01]}, {"a": [1.0, 2.0]}, {"b": [1.0]}])
def test_a_changed_answer_is_noticed(found):
    with pytest.raises(AssertionError):
        assert_holds(found, {"a": [1.0]})

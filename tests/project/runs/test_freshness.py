"""An answer shows the settings that built it, and says when they or the text have changed."""

import warnings

import pytest

from nextgram import load
from tests.support import TO_TOKENS, story

ANSWERS = {
    "next": ["next", "the"],
    "rnn": ["generate", "the", "--model", "rnn"],
    "mixture": ["score", "data/sources/c.txt", "--model", "mixture"],
    "tokens": ["tokens", "the"],
    "find": ["find", "the"],
    "neighbors": ["neighbors", "cat"],
    "arpa": ["export", "arpa", "model.arpa", "--force"],
    "report": ["report", "--no-browser"],
    **{what: ["show", what] for what in ("corpus", "ngrams", "windows", "embeddings", "samples")},
}
NETWORKS = {"rnn", "mixture", "neighbors", "report"}


@pytest.fixture
def project(trained, tmp_path):
    return trained.copy(tmp_path / "copy")


def stale(project, words="Out of date"):
    return {name for name, command in ANSWERS.items() if words in project.remarks(*command)}


def test_nothing_is_stale_after_a_run_or_after_saving_the_same_text_again(project):
    project.write("data/sources/c.txt", story())
    assert stale(project) == set()
    with warnings.catch_warnings(action="error", category=load.StaleWarning):
        assert project.load("model", "mixture").settings["ngram.n"] == 3


@pytest.mark.slow
@pytest.mark.parametrize(
    ("change", "words", "answers"),
    [
        (
            {"ngram": {"n": 5}},
            "ngram.n was 3 and is now 5",
            {"next", "mixture", "arpa", "report", "ngrams", "samples"},
        ),
        ({"rnn": {"steps": 7}}, "rnn.steps was 12 and is now 7", NETWORKS),
        ({"windows": {"stride": 2}}, "windows.stride was 4", NETWORKS | {"windows"}),
        ({"embed": {"seed": 2}}, "embed.seed was 123", NETWORKS | {"embeddings"}),
        ({"generate": {"seed": 2}}, "generate.seed was 123", {"samples", "report"}),
        ({"tokenize": {"vocab_size": 300}}, "vocab_size was 400", set(ANSWERS) - {"corpus"}),
        ({"split": {"test": 0.2}}, "split.test was 0.05", set(ANSWERS)),
    ],
    ids=lambda value: value.split()[0] if isinstance(value, str) else "",
)
def test_a_changed_param_is_named_by_just_the_answers_that_it_shapes(
    project, change, words, answers
):
    assert stale(project.set(**change), words) == answers


def test_an_edited_text_is_named_by_every_answer(project):
    project.write("data/sources/c.txt", story().replace("cat", "bat"))
    assert stale(project, "the text in data/sources/c.txt has changed") == set(ANSWERS)
    assert stale(project.run(["clean"]), "Out of date") == set(ANSWERS) - {"corpus"}


def test_a_failed_clean_stage_does_not_hide_the_change(project):
    project.write("data/sources/c.txt", story().encode("cp1252"))
    with pytest.raises(load.UserError):
        project.run(["clean"])
    assert "the text in data/sources/c.txt has changed" in project.remarks("next", "the")


def test_an_answer_states_what_built_it_also_with_json(project):
    project.set(ngram={"n": 5})
    assert "n=3, kneser_ney" in project.remarks("next", "the", "--json")
    with pytest.warns(load.StaleWarning, match="ngram.n was 3 and is now 5"):
        assert "n=3" in repr(project.load("model"))


def test_a_mistake_in_params_does_not_hide_the_results(project):
    assert "temperature is '0,5'" in project.set(generate={"temperature": "0,5"}).remarks(
        "show", "vocab"
    )


def test_generate_shows_its_seed_and_how_to_get_another_sample(trained):
    assert "seed 123. For another sample, add --seed 124" in trained.remarks("generate", "the")
    assert trained.ask("generate", "the") != trained.ask("generate", "the", "--seed", 124)


@pytest.mark.slow
def test_an_edit_to_the_users_own_file_is_named_with_the_command_that_brings_it_in(make, tmp_path):
    project, own = make(with_git=True), tmp_path / "my notes.txt"
    own.write_text(story(), "utf-8")
    project.say("add", "notes", own)
    assert "Out of date" not in project.run(TO_TOKENS).remarks("tokens", "a")
    own.write_text(story(1), "utf-8")
    assert f"`nextgram add notes '{own}' && dvc repro`" in project.remarks("tokens", "a")
    project.say("add", "notes", own)
    assert "Run `dvc repro`" in project.remarks("tokens", "a")
    assert "Out of date" not in project.run(TO_TOKENS).remarks("tokens", "a")

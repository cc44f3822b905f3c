"""From a sweep's arguments to its cells, before anything runs."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from nextgram.params import read_params
from nextgram.project.runs.grid import read_grid
from nextgram.runtime.errors import UserError
from nextgram.storage.settings import editing_yaml, read_yaml
from tests.support import Project


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    """With a params.yaml so short that nearly every swept key is missing from it."""
    project = Project.make(tmp_path_factory.mktemp("grid"))
    corpora = "{c: {source: c.txt}, my-notes: {source: notes.txt}}"
    project.write("params.yaml", f"corpora: {corpora}\nnetworks: []\nngram: {{n: 3}}\n")
    return project.root


def test_every_combination_is_a_cell_named_by_what_varies(root):
    cells = read_grid(root, ["ngram.n=2,3", "windows.stride=16,64", "ngram.k=1e-5", "ngram.n=2,5"])
    pairs = [(n, stride) for n in (2, 3, 5) for stride in (16, 64)]
    assert [(cell.params.ngram.n, cell.params.windows.stride) for cell in cells] == pairs
    assert [cell.name for cell in cells] == [f"n-{n}_stride-{stride}" for n, stride in pairs]
    assert {cell.params.ngram.k for cell in cells} == {0.00001}


@pytest.mark.parametrize(
    ("argument", "values", "names"),
    [
        ("ngram.prune=[],[0,0,1]", [[], [0, 0, 1]], ["prune-none", "prune-0-0-1"]),
        ("networks=[],[rnn]", [[], ["rnn"]], ["networks-none", "networks-rnn"]),
        ("generate.top_p=null,0.5", [None, 0.5], ["top_p-null", "top_p-0.5"]),
        ("corpora.my-notes.field=no,'7'", ["no", "7"], ["field-no", "field-7"]),
        (
            """generate.prompts=["Well, it's late",café],[../x]""",
            [["Well, it's late", "café"], ["../x"]],
            ["prompts-Well-it-s-late-caf", "prompts-x"],
        ),
    ],
)
def test_values_are_read_as_params_yaml_reads_them(root, argument, values, names):
    cells, key = read_grid(root, [argument]), argument.partition("=")[0]
    assert [cell.params.settings()[key] for cell in cells] == values
    assert [cell.name for cell in cells] == names


PIECES = st.sampled_from([*"\\\"',:=[]{}$é ", "${x}", "$(ls)", "\\n", "a"])


@settings(max_examples=30)
@given(st.lists(PIECES, max_size=6).map("".join))
def test_any_prompt_arrives_as_it_was_given(root, prompt):
    (cell,) = read_grid(root, [f"generate.prompts={json.dumps([prompt])}"])
    assert cell.params.generate.prompts == [prompt]


def test_a_prompt_that_is_in_params_yaml_stays_as_it_is(make):
    prompts = ["${x}", "\\${", "the cat" + "  saw" * 30]
    project = make()
    with editing_yaml(project.root / "params.yaml") as params:
        params["generate"]["prompts"] = prompts
    for cell in read_grid(project.root, ["ngram.n=2,3"]):
        assert read_params(project.write("cell.yaml", cell.text)).generate.prompts == prompts


def test_a_cell_keeps_the_comments_and_is_valid_wherever_they_stand(make):
    project = make()
    text = "# Mine.\ncorpora: {c: {source: c.txt}}\nnetworks:  # both\n  - rnn  # one\n\nown: 1\n"
    project.write("params.yaml", text)
    for argument in ("networks=[]", "own=2"):
        (cell,) = read_grid(project.root, [argument])
        assert read_yaml(project.write("cell.yaml", cell.text)) == cell.values
    assert "# Mine." in cell.text


def test_a_corpus_can_be_left_out(root):
    cells = read_grid(root, ["~corpora.c", "ngram.n=2,4"])
    assert [list(cell.params.corpora) for cell in cells] == [["my-notes"]] * 2


def test_cells_that_would_be_the_same_run_are_one(root):
    for grid in [
        ["networks=[],[rnn]", "rnn.hidden=8,16"],
        ["networks=[],[rnn]", "train.seed=1,2"],
        ["tokenize.tokenizer=byte,word", "vocab.max_size=8,16"],
        ["tokenize.tokenizer=byte,bpe", "tokenize.vocab_size=300,400"],
        ["ngram.smoothing=mle,add_k", "ngram.k=1,2"],
    ]:
        assert len(read_grid(root, grid)) == 1 + 2


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["ngram.n=2,3,0"], "With ngram.n=0: ngram.n is 0.* from 1 to 32"),
        (["ngram.smothing=mle"], "Did you mean smoothing"),
        (["ngram.smoothing=add_k,mle", "ngram.prune=[],[0,1]"], "With .*cannot back off"),
        (["split.valid=0.1,0.6", "split.test=0.1,0.6"], "split.valid=0.6 split.test=0.6.*no text"),
        (["networks=[rnn]", "embed.dim=64,1000000000000"], "embed.dim=1000000000000"),
        (["rnn.hidden=8,16"], r"would change nothing.*networks=\[rnn\]"),
        (["train.seed=1,2"], r"train.seed would change nothing.*networks=\[rnn\]"),
        (["embed.seed=1,2"], r"would change nothing.*networks=\[rnn\]"),
        (["mixture.cache=0,9"], r"would change nothing.*networks=\[rnn\]"),
        (["vocab.max_size=100,500"], "would change nothing.*tokenize.tokenizer=word"),
        (["tokenize.vocab_size=300,400"], "would change nothing.*tokenize.tokenizer=bpe"),
        (["ngram.n=2,3", "ngram.k=1,2"], "ngram.k would change nothing.*ngram.smoothing=add_k"),
        (["ngram.n"], "not of the form KEY=A,B"),
        (["ngram.n="], "no list of values"),
        (["ngram.prune=[0,1"], "no list of values"),
        (["generate.prompts=Well, then"], "generate.prompts is 'Well'"),
        (["ngrams.n=2"], "Did you mean ngram"),
        (["mine.x=2"], "mine is not a section"),
        (["~corpora.nope"], "has no corpora.nope to leave out.*Allowed: c, my-notes"),
        (["~corpus.c"], "has no corpus.c to leave out.*Did you mean corpora"),
        (["~ngram.n.x"], "has no ngram.n.x to leave out"),
        (
            [f"{key}.seed=1,2,3,4,5,6,7,8,9,10,11" for key in ("train", "embed", "generate")],
            "1,000",
        ),
    ],
)
def test_a_bad_value_or_combination_is_named(root, arguments, words):
    with pytest.raises(UserError, match=words):
        read_grid(root, arguments)

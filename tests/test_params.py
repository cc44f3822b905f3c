import pytest

from nextgram.params import SECTIONS, checked_params
from nextgram.runtime.errors import UserError
from tests.books import REPO
from tests.support import one_message


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (
            {"generate": {"temprature": 1}},
            r"generate\.temprature is not a setting. Did you mean temperature",
        ),
        (
            {"generate": {"temperature": -1}},
            r"generate\.temperature is -1. It must be a number from 0",
        ),
        ({"generate": {"temperature": float("nan")}}, r"generate\.temperature is nan"),
        ({"generate": {"prompts": [1984]}}, r"generate\.prompts is 1984.*numbers in quotes"),
        ({"generate": {"max_tokens": 10**9}}, "from 1 to 10000"),
        ({"ngram": {"n": 0}}, r"ngram\.n is 0. It must be a whole number from 1 to 32"),
        ({"ngram": {"n": 10**6}}, "from 1 to 32"),
        ({"ngram": {"n": True}}, r"ngram\.n is True"),
        ({"ngram": {"prune": [1, 0]}}, "ngram: prune's counts must not fall"),
        ({"ngram": {"prune": [0, 1], "smoothing": "mle"}}, "prune needs kneser_ney"),
        ({"ngram": 3}, "ngram: set n, smoothing, prune under it"),
        ({"ngrams": {"n": 3}}, "ngrams is not a section.*Did you mean ngram"),
        ({"tokenize": {"tokenizer": "gpt"}}, "gpt2, cl100k_base, word, whitespace, byte or bpe"),
        ({"split": {"valid": 0.5, "test": 0.5}}, "less than 1"),
        ({"windows": {"stride": 0}}, r"windows\.stride is 0"),
        ({"networks": ["lstm"]}, "list of rnn and transformer"),
        ({"networks": ["rnn", "rnn"]}, "at most once"),
        ({"networks": ["transformer"], "transformer": {"heads": 3}}, r"must divide embed\.dim"),
        ({"rnn": {"steps": None, "epochs": None}}, "needs a budget"),
        ({"corpora": {}}, "no corpora"),
        ({"corpora": {"a.b": {"source": "x"}}}, "cannot name a corpus"),
        ({"corpora": {"report": {"source": "x"}}}, "cannot name a corpus"),
        ({"corpora": {"c": {"document": "line"}}}, r"corpora\.c\.source is missing"),
        ({"corpora": {"c": {"source": "x", "encoding": "klingon"}}}, "such as utf-8"),
    ],
)
def test_a_bad_param_stops_the_first_stage(make, change, message):
    with pytest.raises(UserError, match=message):
        make().set(**change).run(["fetch_tokenizer"])


def test_yaml_is_read_as_dvc_reads_it(tmp_path):
    text = (REPO / "params.yaml").read_text("utf-8")
    text = text.replace("temperature: 0.8", "temperature: 1e-05").replace("- I had always", "- no")
    (tmp_path / "params.yaml").write_text(text, "utf-8")
    generate = checked_params(tmp_path / "params.yaml")["generate"]
    assert (generate["temperature"], generate["prompts"][0]) == (1e-5, "no")


@pytest.mark.parametrize("name", ["NEXTGRAM_MEMORY", "NEXTGRAM_WORKERS"])
def test_a_bad_environment_variable_is_named(make, name):
    done = make().shell(
        "python", "-m", "stages.check", check=False, PYTHONPATH=str(REPO), **{name: "lots"}
    )
    one_message(done, name, "'lots'")


def test_every_setting_is_documented():
    page = (REPO / "docs/params.md").read_text("utf-8")
    keys = [key for section in SECTIONS.values() for key in section.model_fields]
    assert [key for key in keys if f"{key}`" not in page] == []

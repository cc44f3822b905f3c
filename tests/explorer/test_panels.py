import json
import math
import shlex
import shutil
import threading
from concurrent.futures import ThreadPoolExecutor, wait

import pytest
import typer

from nextgram.cli.main import app
from nextgram.explorer import panels
from nextgram.explorer.snapshots import Watcher
from nextgram.explorer.state import LONGEST_TEXT
from nextgram.models.catalog import Models
from nextgram.project.root import git
from nextgram.runtime.errors import UserError
from nextgram.views.text import percentage, token_text
from tests.books import REPO
from tests.explorer.support import MARKUP, Explorer, texts
from tests.support import BOTH, NO_HELD_OUT, TO_INDEX, story

TEXT = "the old sailor saw a"
MODELS = ["ngram", *BOTH, "mixture"]
ON_TEXT = [
    *((view, "ngram") for view in ("suggestions", "tokens", "other-tokens", "windows", "counts")),
    *((view, "ngram") for view in ("words", "generation", "draw")),
    *((view, model) for view in ("next", "surprise") for model in MODELS),
    ("generation", "mixture"),
    ("embeddings", "rnn"),
    ("attention", "transformer"),
]
COMMAND = ".//code[@class='command']"
FAULT = ".//*[@class='fault']"


@pytest.fixture(scope="module")
def explorer(trained):
    return Explorer(trained)


def ids_in(fragment):
    return [int(each) for each in texts(fragment, ".//*[@class='passage']//small")]


@pytest.mark.parametrize("name", ["word", "whitespace", "byte"])
def test_tokens_are_the_commands(explorer, trained, name):
    assert ids_in(explorer.view("tokens", text=TEXT)) == trained.ask("tokens", TEXT)["ids"]
    other = explorer.view("other-tokens", text=TEXT, tokenizer=name)
    assert ids_in(other) == trained.ask("tokens", TEXT, "--tokenizer", name)["ids"]


@pytest.mark.parametrize("model", MODELS)
def test_next_tokens_and_surprise_are_the_commands(explorer, trained, model):
    wanted = trained.ask("next", TEXT, "-m", model, "-t", 0.7, "-n", panels.LISTED)
    shown = explorer.view("next", text=TEXT, model=model, temperature=0.7)
    assert texts(shown, ".//tr[@data-id]/th") == [token_text(each["token"]) for each in wanted]
    assert texts(shown, ".//tr[@data-id]/td[1]") == [
        percentage(each["probability"]) for each in wanted
    ]

    loaded = trained.load("model", model)
    bits = [
        f"{-each / math.log(2):.1f}" for each in loaded.log_probs(loaded.tokenizer.context(TEXT))
    ]
    shown = explorer.view("surprise", text=TEXT, model=model)
    assert texts(shown, ".//*[@class='surprise']//small") == bits


def test_counts_are_those_of_the_text(make):
    project = make(
        "a b c\na b c\na b d\nx b d\n", tokenize={"tokenizer": "word"}, split=NO_HELD_OUT
    )
    explorer = Explorer(project.run(TO_INDEX))
    trigram = explorer.says("counts", text="a b", smoothing="mle")
    assert "Why c gets 66.7%" in trigram
    assert "2 of 3 times" in trigram
    assert "ab stands 3 times" in trigram
    assert "a b d c.txt, line 3" in trigram
    bigram = explorer.says("counts", text="a b", smoothing="mle", order=2, guess="d")
    assert "Why d gets 50.0%" in bigram
    assert "b stands 4 times" in bigram
    assert "no context" in explorer.says("counts", text="a b", order=1)
    assert "Why d gets 100%" in explorer.says("counts", text="c x b", order="inf", smoothing="mle")
    assert "cannot back off" in explorer.says("counts", text="c a", smoothing="mle")
    # Witten-Bell holds back 2 / (3 + 2) after "a b", which is the next row's weight.
    assert "40.0% × 0%" in explorer.says("counts", text="a b", smoothing="witten_bell", guess="x")


def test_a_bar_of_counts_is_as_long_as_its_probability(make):
    project = make("ab\nab\nab\nac\n", split=NO_HELD_OUT).run(TO_INDEX)
    shown = Explorer(project).view("counts", text="a", smoothing="mle")
    bars = shown.xpath(".//table[@class='step']//*[@class='bar']/@style")
    assert bars == ["width:75.0%", "width:25.0%"]


@pytest.mark.parametrize(
    ("text", "word", "token"), [("the", "cat", "␣cat"), ("the cat", ".", "."), ("the ", "a", "a")]
)
def test_a_word_to_explain_gets_a_space_only_where_a_writer_puts_one(explorer, text, word, token):
    assert f"Why {token} gets" in explorer.says("counts", text=text, guess=word)


def test_drawing_token_by_token_gives_the_commands_sample_and_its_source(explorer, trained):
    state = {"text": "the cat", "order": "inf", "smoothing": "mle", "temperature": 1, "seed": 5}
    (drawn,) = explorer.view("generation", **state).xpath(".//@data-drawn")
    while token := explorer.view("draw", drawn=drawn, **state).xpath(".//@data-id"):
        drawn += f".{token[0]}"
    options = [f"--{key}={value}" for key, value in state.items() if key != "text"]
    (wanted,) = trained.ask("generate", "the cat", *options, "--top-p", 1, "--max-tokens", 200)
    assert drawn.split(".")[1:] == [str(token) for token in wanted["tokens"]]

    shown = explorer.view("generation", drawn=drawn, **state)
    (link,) = shown.xpath(".//sup/a/@href")
    (source,) = texts(shown, f".//*[@id='{link[1:]}']")
    assert wanted["text"] in source
    assert source.endswith(f"line {story().splitlines().index(wanted['text']) + 1}")


@pytest.mark.parametrize(
    "text",
    ["", " ", "\n\n", MARKUP, "كان يا ما كان \u202e", "👩‍👩‍👧 \x00\x1b[2J", "the cat " * 125],
    ids=["empty", "space", "lines", "markup", "arabic", "emoji", "longest"],
)
def test_any_text_gets_an_answer_and_stays_text(explorer, text):
    for view, model in ON_TEXT:
        html = explorer.get(f"/view/{view}", text=text, model=model, guess=text[:100]).text
        assert 'class="fault"' not in html, (view, html)
        assert "<script" not in html
        assert "<img" not in html
        assert '" onclick' not in html


@pytest.mark.parametrize(
    ("view", "state", "words"),
    [
        ("tokens", {"text": "a" * (LONGEST_TEXT + 1)}, "at most 1000 characters"),
        ("tokens", {"corpus": "../c"}, "is not a corpus"),
        ("other-tokens", {"tokenizer": MARKUP}, "is not at hand"),
        ("windows", {"stride": 0}, "sets stride to '0'"),
        ("counts", {"order": "-1"}, "not an order"),
        ("counts", {"smoothing": "x"}, "not a smoothing method"),
        ("next", {"temperature": "nan"}, "sets temperature"),
        ("next", {"model": "gpt2"}, "not a model of this run"),
        ("generation", {"drawn": "x.y"}, "sets drawn"),
        ("embeddings", {"model": "rnn", "word": MARKUP}, "no embedding of its own"),
        ("embeddings", {"model": "ngram"}, "Only networks"),
        ("attention", {"model": "rnn"}, "no attention"),
        ("surprises", {"past": "--all"}, "not a past run"),
    ],
)
def test_a_bad_address_gets_one_message(explorer, view, state, words):
    shown = explorer.view(view, **state)
    (message,) = texts(shown, FAULT)
    assert words in message
    assert not shown.xpath(".//script")


def test_a_head_of_a_larger_network_gives_the_last_one_and_keeps_the_controls(explorer):
    shown = explorer.view("attention", model="transformer", text=TEXT, head=9)
    assert "Layer 1, head 2" in shown.text_content()
    assert shown.xpath(".//input[@name='head']/@value") == ["1", "2"]
    assert "built to favour near tokens" in shown.text_content()


def test_a_text_too_long_for_the_sentence_is_not_offered_as_one(explorer):
    (tag,) = explorer.view("generation").xpath(".//@data-drawn")
    for length, offers in ((LONGEST_TEXT - 1, 1), (LONGEST_TEXT, 0)):
        shown = explorer.view("generation", text="x" * length, drawn=f"{tag}.{ord('a')}")
        assert len(shown.xpath(".//button[@name='text']")) == offers


def test_each_panel_points_to_a_file_and_a_command_that_exist(explorer):
    shown, commands = explorer.view("panels"), typer.main.get_command(app).commands
    files = texts(shown, ".//*[@class='pointers']/span/code")
    assert [(REPO / file).is_file() for file in files] == [True] * 8
    lines = texts(shown, COMMAND)
    for slot in shown.xpath(".//*[@class='pointers']/*[@data-view]"):
        view = explorer.view(slot.get("data-view"), text=TEXT, model=slot.get("data-model", ""))
        lines.append(texts(view, COMMAND)[0])
    assert len(lines) == 8
    for line in lines:
        _, name, *words = shlex.split(line)
        options = {option for each in commands[name].params for option in each.opts}
        assert {word for word in words if word.startswith("--")} <= options


@pytest.mark.parametrize("text", ["the cat", "-it's $(the) `cat`\n"])
def test_the_command_under_generation_draws_the_same_text(make, text):
    project = make(generate={"top_k": 1, "temperature": 0.3}).run(TO_INDEX)
    explorer, state = Explorer(project), {"text": text, "order": 2}
    (drawn,) = explorer.view("generation", **state).xpath(".//@data-drawn")
    for _ in range(8):
        for token in explorer.view("draw", drawn=drawn, **state).xpath(".//@data-id"):
            drawn += f".{token}"
    (line,) = texts(explorer.view("generation-command", drawn=drawn, **state), COMMAND)
    _, name, *words = shlex.split(line)
    (sample,) = json.loads(project.say(name, "--json", *words))
    assert sample["tokens"] == [int(token) for token in drawn.split(".")[1:]]


def test_the_strip_says_when_the_text_should_end_and_a_dead_end_is_explained(make):
    project = make("a b\na b\nc\n", tokenize={"tokenizer": "word"}, split=NO_HELD_OUT)
    explorer = Explorer(project.run(TO_INDEX))
    strip = explorer.says("suggestions", text="a b", smoothing="mle")
    assert strip.endswith("expects the text to end here ¶ 100%")
    assert "Why every token gets 0%" in explorer.says("counts", text="c a", smoothing="mle")
    assert "Undo" not in explorer.says("generation", text="c a", smoothing="mle")
    assert "takes a little off each count" in explorer.says("counts", text="a")


def test_only_tokens_of_train_are_offered_for_their_embeddings(explorer):
    assert texts(explorer.view("words", text="a~"), ".//button") == ["a"]
    assert texts(explorer.view("embeddings", model="rnn", word="Dog"), ".//button")[0] == "␣dog"
    assert texts(explorer.view("embeddings", model="rnn", word="dog~"), ".//button") == ["␣dog"]


def test_a_quotation_begins_and_ends_between_words(make):
    project = make("one wonderful long Q unmistakably so\n", split=NO_HELD_OUT).run(TO_INDEX)
    shown = Explorer(project).view("counts", text="Q")
    assert texts(shown, ".//li/*[@class='sample']") == ["wonderful long Q unmistakably"]


def test_a_run_that_the_cache_lacks_is_not_offered_and_hides_no_bars(make):
    project = make(with_git=True).run(TO_INDEX)
    lock = "stages: {ngrams: {outs: [{path: artifacts/c/ngrams, md5: abcd.dir}]}}"
    project.write("dvc.lock", lock)
    project.commit()
    head, explorer = git(project.root, "rev-parse", "HEAD")[:9], Explorer(project)
    assert head not in explorer.view("past-choice").xpath(".//option/@value")
    shown = explorer.view("surprises", past=head)
    assert "DVC's cache" in texts(shown, FAULT)[0]
    assert shown.xpath(".//@data-view") == ["surprise"]
    project.write(".dvc/cache/files/md5/ab/cd.dir", "[]")
    assert head in explorer.view("past-choice").xpath(".//option/@value")


def test_a_corpus_without_networks_says_how_to_get_them(make):
    shown = Explorer(make().run(TO_INDEX)).view("panels")
    assert set(shown.xpath(".//@data-model")) == {"ngram"}
    for panel in ("embeddings", "attention"):
        (message,) = texts(shown, f".//*[@id='{panel}']/p[contains(@class, 'missing')]")
        assert "networks: [" in message


def test_it_follows_a_rerun_and_never_mixes_runs(make):
    project = make().run(TO_INDEX)
    explorer = Explorer(project)
    before = explorer.status()
    (tag,) = explorer.view("generation").xpath(".//@data-drawn")
    assert before["notice"] is None
    assert "1 new token" in explorer.says("generation", drawn=f"{tag}.97")
    assert "no token with id 999" in explorer.says("generation", drawn=f"{tag}.999")

    project.set(tokenize={"tokenizer": "word"})
    assert 'tokenize.tokenizer was "byte" and is now "word"' in explorer.status()["notice"]
    assert "7 tokens" in explorer.says("tokens", text="the cat")

    shutil.rmtree(project.root / "artifacts/c/ngrams")
    assert "comes back by itself" in explorer.says("counts")
    assert "<textarea" in explorer.get("/").text

    project.run(["tokenizer", "tokenize", "vocab", "ngrams"])
    assert "2 tokens" in explorer.says("tokens", text="the cat")
    assert "index" in texts(explorer.view("counts"), FAULT)[0]  # it is still that of the bytes

    project.run(["index"])
    assert "Why" in explorer.says("counts")
    assert "0 new tokens" in explorer.says("generation", drawn=f"{tag}.97")
    assert explorer.status()["notice"] is None
    assert explorer.status()["version"] != before["version"]


def test_an_answer_is_made_again_if_files_change_under_it(make, monkeypatch):
    project = make().run(TO_INDEX)
    reruns = [lambda: project.set(tokenize={"tokenizer": "word"}).run(["tokenizer"])]

    def overtaken(question):
        answer = panels.own_tokens(question)
        while reruns:
            reruns.pop()()
        return answer

    monkeypatch.setitem(panels.VIEWS, "tokens", overtaken)
    assert "2 tokens" in Explorer(project).says("tokens", text="the cat")


def test_a_slow_model_holds_up_no_other(trained, monkeypatch):
    explorer, load = Explorer(trained), Models._load_network
    loading, loaded = threading.Event(), threading.Event()

    def slowly(models, name):
        if name == "transformer":
            loading.set()
            assert loaded.wait(20)
        return load(models, name)

    monkeypatch.setattr(Models, "_load_network", slowly)
    with ThreadPoolExecutor() as pool:
        slow = [pool.submit(explorer.says, "next", model=name) for name in MODELS[2:]]
        assert loading.wait(20)
        for model in ("ngram", "rnn"):
            assert "%" in explorer.says("next", model=model)
        assert explorer.status()["notice"] is None
        assert not any(each.done() for each in slow)
        loaded.set()
        assert all("%" in each.result() for each in slow)


@pytest.mark.parametrize(
    ("busy", "waiting"), [("rnn", "rnn"), ("rnn", "mixture"), ("mixture", "rnn")]
)
def test_a_model_serves_one_thread_at_a_time_even_inside_the_mixture(trained, busy, waiting):
    snapshot = Watcher(trained.root, None).current()
    corpus = snapshot.corpus(snapshot.run(None), None)

    def use(name):
        with corpus.using(name):
            pass

    use("mixture")  # so that no time goes into loading
    with ThreadPoolExecutor() as pool:
        with corpus.using(busy):
            other = pool.submit(use, waiting)
            assert not wait([other], timeout=0.2).done
        other.result(timeout=20)


def test_threads_get_the_answers_that_one_would(explorer, trained):
    questions = [(*each, text) for text in (TEXT, "a dog", "my") for each in ON_TEXT]

    def ask(whom, view, model, text):
        return whom.get(f"/view/{view}", model=model, text=text).text

    files, fresh = trained.digests(), Explorer(trained)
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda each: ask(fresh, *each), questions))
    assert together == [ask(explorer, *each) for each in questions]
    assert trained.digests() == files


@pytest.mark.slow
def test_a_past_experiment_stands_beside_the_workspace_and_changes_nothing(make):
    project = make(with_git=True, tokenize={"tokenizer": "word"}).run(TO_INDEX)
    # Record the outputs as DVC would have, as an experiment that a later run has replaced.
    project.write("dvc.yaml", "stages: {}\n").with_name(".gitignore").write_text("")
    project.dvc("add", "artifacts/c", "data/text", "data/tokens")
    project.commit()
    head = git(project.root, "rev-parse", "HEAD").strip()
    git(project.root, "update-ref", f"refs/exps/{head[:2]}/{head[2:]}/words", head)
    project.set(tokenize={"tokenizer": "byte"}).run(TO_INDEX)
    before = project.digests(), git(project.root, "status", "--porcelain")

    explorer = Explorer(project)
    assert explorer.view("past-choice").xpath(".//option/@value") == ["", "words"]
    differences = explorer.says("surprises", past="words")
    assert "tokenize.tokenizer is byte here, and was word. The tokens differ" in differences
    chips = ".//*[@class='surprise']//code"
    assert texts(explorer.view("past-surprise", text="a dog", past="words"), chips) == ["a", "dog"]
    assert texts(explorer.view("surprise", text="a dog"), chips) == list("a␣dog")
    then = Explorer(project, "words")
    assert "2 tokens" in then.says("tokens", text="a dog")
    assert "Why" in then.says("counts", text="a dog", order=2)
    assert (project.digests(), git(project.root, "status", "--porcelain")) == before
    with pytest.raises(UserError, match="not one git revision"):
        project.invoke("explore", "--no-browser", "--port", 0, "--rev", "nothing")

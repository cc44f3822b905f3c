"""The report in a real browser, as a learner meets it."""

import math
import re
from itertools import combinations

import pytest

from nextgram.views.text import figure, token_text
from tests.books import REPO
from tests.browser import (  # noqa: F401
    IN_BROWSER,
    LAPTOP,
    PHONE,
    SCREENS,
    browser,
    hard_to_read,
    new_tab,
    spills_sideways,
)
from tests.support import BOTH, NO_HELD_OUT, Project

pytestmark = IN_BROWSER

MARKUP = '</pre></svg><script>document.title="x"</script><img src=x onerror=alert(1)> $a_b$ {{7*7}}'
SCRIPTS = {
    "markup": f"{MARKUP}\n" * 40,
    "chinese": "天地玄黄，宇宙洪荒。日月盈昃，辰宿列张。寒来暑往，秋收冬藏。\n" * 40,
    "arabic": "كان يا ما كان في قديم الزمان\nوسالف العصر والأوان\n" * 20,
    "emoji": "👩‍👩‍👧 goes 🏖️ with 🐈 and 🇳🇿\n" * 40,
    "code": "def f(x):\n\tif x < 1 && y > 2:\n        return {'a': x}  # $HOME\n" * 20,
}
NETWORK_PARTS = {"Training", "Embeddings", "Attention"}


BOXES = "all => all.map(each => each.getBoundingClientRect().toJSON())"


@pytest.fixture(scope="module")
def two_texts(tmp_path_factory, mirror):
    """A real short story beside a made-up text, with windows of the default length."""
    project = Project.make(
        tmp_path_factory.mktemp("two"),
        networks=["transformer"],
        tokenize={"tokenizer": "bpe", "vocab_size": 1500},
        windows={"length": 64, "stride": 32},
    )
    project.write("verdict.yaml", (REPO / "data/sources/the-verdict.yaml").read_bytes())
    corpora = {
        "verdict": {"source": "verdict.yaml", "document": "file"},
        "c": {"source": "data/sources/c.txt", "document": "line"},
    }
    return project.set(corpora=corpora).run()


@pytest.fixture(scope="module")
def tabs():
    """The open reports by address, since loading one takes longer than most tests."""
    return {}


@pytest.fixture
def show(browser, tabs):  # noqa: F811
    def report_of(project, screen=LAPTOP, unfold=True):
        address = (project.root / "artifacts/report/index.html").as_uri()
        if address not in tabs:
            page = tabs[address] = new_tab(browser)
            page.on("request", lambda asked: asked.url == address or page.trouble.append(asked.url))
        page = tabs[address]
        page.set_viewport_size(screen)
        page.emulate_media(media="screen", color_scheme="light")
        if page.url != address or not unfold:
            page.goto(address)
        if unfold:
            page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        assert not spills_sideways(page)
        assert page.locator("script, img").count() == 0
        assert page.trouble == []
        return page

    return report_of


def parts(page):
    return set(page.locator("article h3 a").all_inner_texts())


def part(page, anchor):
    return page.locator(f'[id="{anchor}"]')


def boxes(locator):
    return locator.evaluate_all(BOXES)


def middle(box):
    return box["x"] + box["width"] / 2


def percentages(locator):
    return [float(re.sub("[<>%]", "", text)) for text in locator.all_inner_texts()]


def test_the_report_opens_with_the_answer_and_has_every_part(show, trained):
    page = show(trained)
    scores = {
        name: trained.metrics["c"][name]["test_perplexity"] for name in ("ngram", *BOTH, "mixture")
    }
    assert page.locator(".answer td.model").all_inner_texts() == sorted(scores, key=scores.get)
    assert figure(min(scores.values())) in page.locator(".answer").inner_text()
    others = {
        "What the models write",
        "Temperature",
        "The text",
        "Tokens",
        "N-grams",
        "Sliding windows",
    }
    assert parts(page) == others | NETWORK_PARTS
    assert page.locator("article section:not(:has(> .how))").count() == 0
    layers = len(trained.load("model", "transformer").inner.network.blocks)
    assert page.locator("table.attention").count() == layers * 2  # heads


def test_without_networks_their_parts_are_left_out(show, make):
    page = show(project := make(ngram={"n": 5}, tokenize={"tokenizer": "bpe"}).run())
    assert not parts(page) & NETWORK_PARTS
    assert page.locator(".sample mark").count() > 0
    by_order = project.json("artifacts/results/c/statistics.json")["by_order"]["perplexity"]
    assert by_order["5"] == pytest.approx(
        project.metrics["c"]["ngram"]["valid_perplexity"], abs=1e-4
    )


@pytest.mark.parametrize("name", SCRIPTS)
def test_any_script_goes_through_every_stage_and_stays_text(show, make, name):
    prompt = SCRIPTS[name].partition("\n")[0]
    tokenizer = "whitespace" if name == "markup" else "bpe"
    project = make(
        SCRIPTS[name],
        networks=BOTH,
        tokenize={"tokenizer": tokenizer},
        generate={"prompts": [prompt]},
    )
    page = show(project.run(), {"width": 360, "height": 800})
    assert page.locator(".sample b").first.inner_text() == prompt
    assert page.title() == "nextgram report"


@SCREENS
def test_the_first_screen_names_the_texts_and_explains_its_words(show, two_texts, screen):
    page = show(two_texts, screen, unfold=False)
    header = page.locator("header")
    for words in (
        "The Verdict, by Edith Wharton",
        "the text c",
        "language model gives",
        "token is",
        "mixture is",
        "Perplexity:",
        "Bits per byte:",
        "nextgram explore",
    ):
        assert words in header.inner_text()
    assert page.locator(".answer > .label").all_inner_texts() == [
        "On The Verdict, by Edith Wharton",
        "On the text c",
    ]
    assert boxes(page.locator(".answer .axis"))[0]["bottom"] <= screen["height"]


@SCREENS
def test_each_part_of_a_chapter_names_its_text(show, two_texts, screen):
    page = show(two_texts, screen)
    for name, title in (("verdict", "The Verdict, by Edith Wharton"), ("c", "c")):
        chapter = page.locator(f"#corpus-{name}")
        assert chapter.locator("h3 cite").all_inner_texts() == [title] * 9
        part(page, f"{name}.embeddings").locator(".map").first.scroll_into_view_if_needed()
        (named,) = boxes(chapter.locator("nav cite"))
        assert 0 <= named["top"] < 40
        assert chapter.locator("nav cite").inner_text() == title


def test_every_dot_lies_at_its_perplexity_on_one_axis(show, two_texts):
    cards = show(two_texts, PHONE).locator(".answer").all()
    labels = [card.locator(".axis small").all_inner_texts() for card in cards]
    assert labels[0] == labels[1]
    low, high = (float(labels[0][end].replace(",", "").replace("k", "000")) for end in (0, -1))
    for card, name in zip(cards, ("verdict", "c"), strict=True):
        ticks = boxes(card.locator(".axis small"))
        assert all(one["right"] < other["left"] for one, other in combinations(ticks, 2))
        models = card.locator("td.model").all_inner_texts()
        for model, dot in zip(models, boxes(card.locator(".track b")), strict=True):
            share = (middle(dot) - middle(ticks[0])) / (middle(ticks[-1]) - middle(ticks[0]))
            perplexity = two_texts.metrics[name][model]["test_perplexity"]
            assert share == pytest.approx(math.log(perplexity / low, high / low), abs=0.01)


@SCREENS
def test_windows_are_whole_and_each_target_stands_under_its_input(show, two_texts, screen):
    stored = two_texts.load("windows", corpus="verdict")
    label = two_texts.load("tokenizer", corpus="verdict").label
    windows = part(show(two_texts, screen), "verdict.windows").locator(".window").all()
    assert len(windows) == 4
    for number, window in enumerate(windows):
        for kind, ids in zip(("input", "target"), stored[number], strict=True):
            assert window.locator(f".{kind} small").all_inner_texts() == [
                str(token) for token in ids.tolist()
            ]
            assert window.locator(f".{kind} code").all_inner_texts() == [
                token_text(label(token)) for token in ids.tolist()
            ]
            name = "cell => getComputedStyle(cell, '::before').content"
            assert window.locator(f".{kind}").last.evaluate(name) == f'"{kind}"'
        cells = (boxes(window.locator(kind)) for kind in (".input", ".target"))
        for above, below in zip(*cells, strict=True):
            assert (above["left"], above["right"]) == (below["left"], below["right"])
            assert above["bottom"] == pytest.approx(below["top"], abs=0.1)
            assert above["right"] < screen["width"]


def test_totals_over_all_prompts_stand_outside_any_one_prompt(show, trained):
    samples = part(show(trained), "c.samples")
    assert "%" not in "".join(samples.locator(".prompt").all_inner_texts())
    assert "over all prompts" in samples.locator(".measures").inner_text()
    distinct = trained.metrics["c"]["ngram"]["distinct"]
    assert samples.locator(".measures td.n").first.inner_text() == f"{distinct:.0%}"


def test_neighbours_have_headings_and_the_similarities_that_the_command_gives(show, trained):
    table = part(show(trained), "c.embeddings").locator(".words").first
    seen = trained.json("artifacts/results/c/statistics.json")["seen"]
    assert f"nearest of all {seen} tokens in train, each with its similarity" in table.inner_text()
    row = table.locator("tr").nth(1)
    word = row.locator("th").inner_text().replace("␣", " ")
    found = trained.ask("neighbors", word, "-m", "rnn")[:4]
    assert row.locator(".chip").all_inner_texts() == [token_text(n["token"]) for n in found]
    assert row.locator("small").all_inner_texts() == [f"{n['similarity']:.2f}" for n in found]
    assert table.locator("[class*=shade]").count() == 0


@SCREENS
def test_a_maps_labels_keep_their_spaces_and_cover_no_other(show, two_texts, screen):
    picture = part(show(two_texts, screen), "verdict.embeddings").locator(".map > div")
    labels, (frame,) = picture.locator("code:visible"), boxes(picture)
    texts = labels.all_inner_texts()
    assert len(set(texts)) == len(texts) > 15
    assert any(text.startswith("␣") for text in texts)
    for one, other in combinations(boxes(labels), 2):
        beside = one["right"] <= other["left"] or other["right"] <= one["left"]
        assert beside or abs(one["top"] - other["top"]) >= one["height"]
    assert all(
        frame["left"] - 1 < b["left"] < b["right"] < frame["right"] + 1 for b in boxes(labels)
    )


def test_a_text_of_rare_tokens_gets_a_warning_in_place_of_the_claim(show, two_texts):
    page = show(two_texts)
    rare, repetitive = (part(page, f"{name}.embeddings").inner_text() for name in ("verdict", "c"))
    warning, claim = "too short", "used alike"
    assert (warning in rare, claim in rare) == (True, False)
    assert (warning in repetitive, claim in repetitive) == (False, True)


def test_attention_has_titles_a_scale_and_numbers_in_sight(show, trained):
    section = part(show(trained, PHONE), "c.attention")
    assert {"head", "layer"} <= set(section.locator("dfn").all_inner_texts())
    weights = trained.json("artifacts/results/c/score-transformer.json")["attention"]["weights"]
    heads = [head for layer in weights for head in layer]
    painted = "all => all.map(each => [each.innerText, getComputedStyle(each).backgroundColor])"
    scale = {
        percentage: colour
        for span, colour in section.locator(".bands span span").evaluate_all(painted)
        for percentage in range(int(span.split("–")[0]), int(span.split("–")[1]) + 1)
    }
    assert len(set(scale.values())) == 5
    for table, head in zip(section.locator("table.attention").all(), heads, strict=True):
        assert all(title in table.inner_text() for title in ("(query)", "(key)"))
        cells = table.locator("td[class]").evaluate_all(painted)
        expected = [100 * weight for query, row in enumerate(head) for weight in row[: query + 1]]
        assert [int(text) for text, _ in cells] == pytest.approx(expected, abs=0.501)
        assert all(colour == scale[int(text)] for text, colour in cells)
        assert table.evaluate("it => it.offsetWidth <= it.parentElement.clientWidth")


def test_temperature_bars_share_a_scale_and_add_up(show, trained):
    section = part(show(trained, PHONE), "c.temperature")
    how = " ".join(section.locator(".how").all_inner_texts())
    assert "rescaled" in how
    assert how.endswith("prompt: the cat")
    tables = section.locator(".probabilities").all()
    assert len(tables) == 4 * 4
    for table in tables:
        assert table.locator("th").last.inner_text() == "all other tokens"
        assert sum(percentages(table.locator(".n"))) == pytest.approx(100, abs=0.5)
    (full,) = {round(track["width"]) for track in boxes(section.locator(".track"))}
    drawn = [100 * bar["width"] / full for bar in boxes(section.locator(".bar"))]
    assert drawn == pytest.approx(percentages(section.locator("tr:has(.bar) .n")), abs=0.7)


def test_the_loss_chart_marks_the_kept_step(show, trained):
    chart = part(show(trained), "c.training").locator(".losses").first
    rows = (trained.root / "artifacts/c/models/rnn/loss.csv").read_text("utf-8").split()[1:]
    kept = min(range(len(rows)), key=lambda row: float(rows[row].split(",")[2]))
    assert f"Kept: step {rows[kept].split(',')[0]}," in chart.inner_text()
    (ring,), dot = boxes(chart.locator(".kept")), boxes(chart.locator("circle:not(.kept)"))[kept]
    assert middle(ring) == pytest.approx(middle(dot), abs=0.1)


def test_each_part_explains_its_signs_before_it_uses_them(show, two_texts):
    page, used = show(two_texts), set()
    assert not set("␣¶↵") & set("".join(page.locator("header, .answer").all_inner_texts()))
    for text in page.locator("article section").all_inner_texts():
        for sign in set("␣¶↵") & set(text):
            assert text[text.index(sign) :].startswith(f"{sign} is ")
            used.add(sign)
    assert used == set("␣¶↵")


@pytest.mark.parametrize(
    ("screen", "theme"), [(LAPTOP, "light"), (PHONE, "dark")], ids=["laptop-light", "phone-dark"]
)
def test_all_text_can_be_read_in_the_readers_theme(show, two_texts, screen, theme):
    page = show(two_texts, screen)
    page.emulate_media(color_scheme=theme)
    behind = page.evaluate("getComputedStyle(document.documentElement).backgroundColor")
    assert (max(map(int, re.findall(r"\d+", behind))) < 60) == (theme == "dark")
    assert hard_to_read(page) == []


def test_print_is_light_and_keeps_every_part_and_colour(show, two_texts):
    page = show(two_texts, {"width": 720, "height": 1000}, unfold=False)
    hidden = "all => all.filter(each => !each.checkVisibility()).length"
    pictures = page.locator(".attention td[class], .track i, .bar, .chip, .pair > span, .sample")
    assert pictures.evaluate_all(hidden) > 0
    page.emulate_media(media="print", color_scheme="dark")
    assert pictures.evaluate_all(hidden) == 0
    # Without this a browser prints no background, and those are all backgrounds.
    adjusts = pictures.evaluate_all("all => all.map(it => getComputedStyle(it).printColorAdjust)")
    assert set(adjusts) == {"exact"}
    assert page.evaluate("getComputedStyle(document.body).color") == "rgb(31, 36, 48)"
    assert not spills_sideways(page)


def test_links_lead_to_every_part_even_a_folded_one(show, two_texts):
    page = show(two_texts, PHONE, unfold=False)
    anchors = page.locator("article section").evaluate_all("all => all.map(it => '#' + it.id)")
    links = page.locator("nav a").evaluate_all("all => all.map(it => it.hash)")
    assert set(links) == {*anchors, "#top", "#params"}
    assert not part(page, "c.samples").is_visible()
    page.locator(".onward a").last.click()
    page.locator("#corpus-c nav").get_by_text("Attention").click()
    (bar,), (heading,) = boxes(page.locator("#corpus-c nav")), boxes(part(page, "c.attention"))
    assert bar["top"] == 0
    assert bar["bottom"] <= heading["top"] < 120
    page.locator("#corpus-c nav").get_by_text("Params").click()
    assert page.locator(".params").is_visible()


@pytest.mark.parametrize(
    ("changes", "says"),
    [
        (
            {"split": NO_HELD_OUT, "networks": ["rnn"], "windows": {"length": 4, "stride": 9}},
            ["the last, since there is no valid text", "are never a target", "Struck out"],
        ),
        (
            {"ngram": {"smoothing": "mle", "n": 9}, "windows": {"length": 3000, "stride": 900}},
            ["probability 0", "goes on for 2,489 more tokens"],
        ),
        (
            {"windows": {"length": 65536}, "generate": {"top_k": 7, "top_p": 0.5}},
            ["No window fits", "only the 7 likeliest", "add up to 0.5"],
        ),
    ],
    ids=[
        "no held-out text, and gaps",
        "infinite perplexity, and long windows",
        "no window, and cut draws",
    ],
)
def test_an_unusual_run_says_what_is_unusual(show, make, changes, says):
    text = show(make(**changes).run(), PHONE).locator("main").inner_text()
    assert [words for words in says if words not in text] == []

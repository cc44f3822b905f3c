import shutil

import pytest
from playwright.sync_api import sync_playwright

from nextgram.views.text import figure
from tests.support import BOTH, need

pytestmark = [pytest.mark.slow, pytest.mark.xdist_group("browser")]

MARKUP = '</pre></svg><script>document.title="x"</script><img src=x onerror=alert(1)> $a_b$ {{7*7}}'
SCRIPTS = {
    "markup": f"{MARKUP}\n" * 40,
    "chinese": "天地玄黄，宇宙洪荒。日月盈昃，辰宿列张。寒来暑往，秋收冬藏。\n" * 40,
    "arabic": "كان يا ما كان في قديم الزمان\nوسالف العصر والأوان\n" * 20,
    "emoji": "👩‍👩‍👧 goes 🏖️ with 🐈 and 🇳🇿\n" * 40,
    "code": "def f(x):\n\tif x < 1 && y > 2:\n        return {'a': x}  # $HOME\n" * 20,
}
NETWORK_PARTS = {"Training", "Embeddings", "Attention"}


@pytest.fixture(scope="module")
def browser():
    path = shutil.which("chromium") or shutil.which("chromium-browser")
    need(path, "needs chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


@pytest.fixture
def show(browser):
    page, trouble = browser.new_page(offline=True), []
    page.on("console", lambda message: trouble.append(message.text))
    page.on("pageerror", trouble.append)
    page.on("dialog", trouble.append)

    def report_of(project):
        address = (project.root / "artifacts/report/index.html").as_uri()
        page.on("request", lambda request: request.url == address or trouble.append(request.url))
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach(part => part.open = true)")
        for width in (1280, 360):
            page.set_viewport_size({"width": width, "height": 800})
            assert page.evaluate("document.documentElement.scrollWidth") <= width
        assert trouble == []
        assert page.locator("script, img").count() == 0
        return page

    yield report_of
    page.close()


def parts(page):
    return set(page.locator("article h3").all_inner_texts())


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
    assert page.locator("article section").count() == page.locator("article section > .how").count()
    layers = len(trained.load("model", "transformer").network.blocks)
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
    page = show(project.run())
    assert page.locator(".sample b").first.inner_text() == prompt
    assert page.title() == "nextgram report"

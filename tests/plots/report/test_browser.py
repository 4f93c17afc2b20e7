import shutil

import numpy as np
import pytest

import latentzoo as lz

pytestmark = pytest.mark.slow

QUIET = (
    "--disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync"
)


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if (chromium := shutil.which("chromium") or shutil.which("chromium-browser")) is None:
        pytest.skip("chromium is not on PATH")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=chromium, args=QUIET.split())


@pytest.fixture
def visit(browser, tmp_path):
    """Open a page. It must ask for nothing but itself, and raise and log nothing."""
    tab, path, requests, complaints = browser.new_page(), tmp_path / "page.html", [], []
    tab.on("request", lambda request: requests.append(request.url))
    tab.on("pageerror", lambda error: complaints.append(error))
    tab.on("console", lambda message: complaints.append(message.text))

    def visit(source):
        path.write_text(source, "utf-8")
        tab.goto(path.as_uri())
        return tab

    yield visit
    tab.close()
    assert set(requests) == {path.as_uri()}
    assert not complaints


@pytest.fixture(scope="module")
def fit(markup):
    """Twelve topics, over words of which the commonest is markup."""
    model = lz.LDA(12, alpha=0.1, eta=0.3)
    counts = model.simulate(num_docs=150, doc_length=60, vocab_size=200, seed=0).data.to_matrix()
    words = [f"word{number}x" for number in range(200)]
    words[counts.sum(axis=0).argmax()] = markup
    corpus = lz.Corpus.from_matrix(counts, words)
    return model.fit(corpus, lz.Gibbs(draws=20, warmup=100, chains=2), seed=0)


def test_the_slider_ranks_a_chosen_topics_words_by_relevance(visit, fit):
    tab = visit(fit.report().html)
    overall = np.bincount(fit.data.words, minlength=200) / fit.data.num_tokens
    for where, topic in (("#map", 3), ("#list", 11)):
        tab.click(f"{where} [data-topic='{topic}']")
        assert tab.inner_text("#heading") == f"Topic {topic}"
        own = fit.params["topic_word"].sel(topic=topic).to_series()[overall > 0]
        for weight in (0, 0.6, 1):
            tab.fill("#relevance", str(weight))
            relevance = weight * np.log(own) + (1 - weight) * np.log(own / overall[overall > 0])
            shown = relevance[tab.locator(".word").all_text_contents()]
            assert shown.values == pytest.approx(relevance.nlargest(20).values, abs=1e-3)
        assert tab.locator(".interval").count() == 20


def test_search_finds_a_words_topic_and_a_word_of_markup_stays_text(visit, fit, markup):
    tab = visit(fit.report(fit.data).html)
    mass = fit.params["topic_word"] * fit.params["topic_weights"]
    for query, word in (("WORD7X", "word7x"), ("<script>", markup)):
        tab.fill("#search", query)
        assert tab.locator("#found b").all_text_contents() == [word]
        assert tab.inner_text("#heading") == f"Topic {mass.sel(word=word).values.argmax()}"
        assert 9 <= tab.locator("#map .dim").count() < 12
    assert tab.text_content(".word.found") == markup
    assert markup in tab.locator("mark").all_text_contents()
    assert (tab.evaluate("window.ran"), tab.locator("script, img").count()) == (None, 2)
    tab.fill("#search", "zebra")
    assert "No word matches" in tab.inner_text("#found")


def test_a_document_of_markup_stays_text_in_a_notebooks_frame_too(visit, quoting_fit, markup):
    page = quoting_fit.report(title=markup)
    for source in (page.html, page._repr_html_()):
        frame = visit(source).frames[-1]
        assert frame.text_content(".excerpt").endswith(markup)
        assert frame.text_content("article b").startswith(markup)
        assert frame.text_content("h1") == markup
        assert (frame.evaluate("window.ran"), frame.locator("script, img").count()) == (None, 2)


@pytest.mark.parametrize("width", [360, 1280])
def test_nothing_overflows_the_window(visit, fit, markup, width):
    chain = lz.MarkovChain().fit([markup, *"abcdefgh"] * 100)
    for page in (fit.report(fit.data), chain.report()):
        tab = visit(page.html)
        tab.set_viewport_size({"width": width, "height": 800})
        assert tab.evaluate("document.documentElement.scrollWidth") <= width

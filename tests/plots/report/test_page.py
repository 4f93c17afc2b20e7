import dataclasses
import html
import json
import re
import sys
import unicodedata
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

import latentzoo as lz
from latentzoo import cli
from latentzoo.plots.colours import colour
from latentzoo.plots.report import charts, excerpts, layout, states, topics

FIXTURES = Path(__file__).parents[2] / "fixtures"


def data_of(page):
    return json.loads(re.search(r'<script id="data".*?>(.*?)</script>', page.html)[1])


def passage(document):
    return "".join(part if isinstance(part, str) else part[0] for part in document["text"])


def documents_of(page):
    return [doc for topic in data_of(page)["topics"].values() for doc in topic["documents"]]


@pytest.fixture(scope="module")
def loaded(text_fit, tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "fit.nc"
    text_fit.save(path)
    return path, lz.load(path)


def test_topics_match_the_fits_own_tables(text_fit, texts):
    page = text_fit.report()
    data = data_of(page)
    assert "contains excerpts" in page.html
    assert "Largest R-hat" in page.html
    for row in text_fit.top_words(4).itertuples():
        topic = data["topics"][str(row.topic)]
        at = topic["words"].index(data["words"].index(row.word))
        assert topic["values"][at] == pytest.approx(row.probability, rel=1e-3)
        # A 5% quantile of 800 draws has an error of 0.075 sd, which is 2.3% of the interval.
        error = 4 * np.sqrt(2) * 0.023 * (row.upper - row.lower)
        ends = [end[at] for end in topic["ends"]]
        assert ends == pytest.approx([row.lower, row.upper], abs=error)
        assert data["homes"][topic["words"][at]][0] == row.topic
    for number, topic in data["topics"].items():
        typical = text_fit.top_documents(int(number), 3)
        assert [doc["id"] for doc in topic["documents"]] == typical["doc"].astype(str).tolist()
        for doc in topic["documents"]:
            share, lower, upper = doc["share"]
            assert 0.5 < lower < share < upper
            assert passage(doc) == texts[int(doc["id"])]
            marked = [part[1] for part in doc["text"] if isinstance(part, list)]
            assert marked == text_fit.token_topics(int(doc["id"])).idxmax(axis=1).tolist()


def test_without_excerpts_no_document_is_in_the_page(texts):
    documents = [f"{text} Of the 31337" for text in texts]
    corpus = lz.Corpus.from_texts(documents, ids=[f"patient-{n}" for n in range(len(texts))])
    fit = lz.LSA(2).fit(corpus)
    for secret in ("Of the 31337", "patient-", "contains excerpts"):
        assert secret in fit.report().html
        assert secret not in fit.report(corpus, excerpts=False).html
    assert not documents_of(fit.report(excerpts=False))


def test_a_given_corpus_is_matched_by_its_words_or_refused(loaded, texts):
    fit = loaded[1]
    assert "contains excerpts" not in fit.report().html
    assert {passage(doc) for doc in documents_of(fit.report())} == {""}
    for doc in documents_of(fit.report(["Another text on banks.", *texts[::-1]])):
        assert passage(doc) == texts[int(doc["id"])]
    with pytest.raises(ValueError, match="not the fitted corpus: 10 of the fit's 40"):
        fit.report([text.replace("nap", "purr") for text in texts])


def test_documents_that_only_an_id_tells_apart_are_never_swapped():
    pair = ["Pay Ann 10", "Pay Ann 99"]
    fitted = dataclasses.replace(lz.Corpus.from_texts(pair, ids=["a", "b"]), texts=None)
    for ids, positions in ((["b", "a"], [1, 0]), (["c", "d"], [-1, -1])):
        source = excerpts.find_texts(fitted, lz.Corpus.from_texts(pair[::-1], ids=ids))
        assert source.positions.tolist() == positions


def test_a_long_document_is_quoted_where_its_topic_is():
    corpus = lz.Corpus.from_texts(["dull " * 500 + "cats " * 500])
    parts = excerpts.quote(excerpts.find_texts(corpus, None), 0, 0, lambda words: words)
    assert {part[0] for part in parts if isinstance(part, list)} == {"cats"}
    assert len(passage({"text": parts})) <= excerpts.LENGTH + 4


def test_markup_stays_text(quoting_fit, markup):
    chain = lz.MarkovChain().fit(pd.Series([markup, "b", markup], [markup, "x", "y"]))
    for page in (quoting_fit.report(title=markup), chain.report()):
        assert "<img" not in page.html
        assert "<script>window" not in page.html
        assert page.html == html.unescape(re.search('srcdoc="([^"]*)"', page._repr_html_())[1])
    assert markup in passage(documents_of(quoting_fit.report())[0])


@pytest.mark.parametrize("path", sorted(FIXTURES.glob("*.nc")), ids=lambda path: path.stem)
def test_saved_fits_have_pages_that_refer_to_nothing_outside(path):
    page = lz.load(path).report().html
    assert re.findall('href="[^"]*"', page) == ['href="data:,"']
    assert not re.search(r"src=|url\(|@import|https?:|\bnan\b", page)
    if not path.name.startswith("tfidf"):  # which has neither labels nor small parameters
        assert colour(0) in page
        assert "<h2>Parameters" in page


def test_other_kinds_of_fit(texts):
    assert "kittens" in lz.TFIDF().fit(texts).report().html
    assert "kittens" in data_of(lz.Unigram().fit(texts).report())["words"]
    classifier = lz.MaxEnt().fit(texts, y=["pets", "pets", "money", "money"] * 10).report().html
    assert re.search("money.*bonds.*pets.*kittens", classifier, re.DOTALL)
    assert "accuracy of 100.0%" in classifier
    words = lz.MarkovChain().fit([f"w{n % 30}" for n in range(300)]).report().html
    assert re.search(r'w0</caption>\s*<tr><th scope="row">w1<', words)
    known = lz.HMM(2, "poisson").with_params(initial=[1, 0], transition=np.eye(2), rates=[2, 977])
    assert "977" in known.report().html
    with pytest.raises(ValueError, match="quotes from no corpus"):
        known.report(texts)


def test_a_fit_without_its_data_shows_the_model_alone(text_fit, texts):
    shared = text_fit.without_data()
    data, best = data_of(shared.report()), shared.top_words(1).iloc[0]
    at = data["topics"]["0"]["words"].index(data["words"].index(best["word"]))
    assert data["topics"]["0"]["ends"][0][at] == pytest.approx(best["lower"], rel=1e-3)
    assert not documents_of(shared.report())
    with pytest.raises(ValueError, match="data"):
        shared.report(texts)
    page = lz.load(FIXTURES / "hmm-format-1.nc").without_data().report().html
    assert "transition" in page
    assert "over time" not in page


def test_states_over_time_stay_small_and_can_leave_out_the_series():
    fit = lz.load(FIXTURES / "hmm-format-1.nc")
    shares = [share for *_, share in states.series(fit, with_observations=True)["states"]]
    assert shares == pytest.approx(np.asarray(fit.smooth()).mean(axis=0))
    assert "contains excerpts" in fit.report().html
    assert fit.report(excerpts=False).html.count('class="lines"') == 1  # the run's own trace

    long = lz.MarkovChain().fit(np.random.default_rng(0).integers(3, size=10**6), lz.EM())
    assert len(long.report().html) < 50_000
    assert "<svg" in long.report().html.split("<h2>Parameters")[0]
    assert "<svg" not in long.report(excerpts=False).html.split("<h2>Parameters")[0]


def test_the_command_replaces_nothing_unasked(loaded, texts, tmp_path, monkeypatch):
    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["latentzoo", "report", *map(str, arguments)])
        monkeypatch.setattr(sys, "excepthook", sys.excepthook)
        with pytest.raises(SystemExit) as exit:
            cli.main()
        return exit.value.code

    (saved, fit), source, out = loaded, tmp_path / "notes.txt", tmp_path / "page.html"
    source.write_text("Banks buy cats.")
    assert "not the fitted corpus" in run(saved, "--out", out, "--corpus", source)
    source.write_text("\n".join(texts))
    assert run(saved, "--out", out, "--corpus", source) == 0
    first = out.read_text("utf-8")
    assert first == fit.report(texts).html
    assert "exists" in run(saved, "--out", out)
    with pytest.raises(FileExistsError):
        fit.report().save(out)
    assert out.read_text("utf-8") == first
    for precious in (saved, source):
        assert "would overwrite" in run(saved, "--out", precious, "--corpus", source, "--overwrite")
    assert run(saved, "--out", out, "--overwrite", "--no-excerpts") == 0
    assert out.read_text("utf-8") == fit.report(excerpts=False).html


@given(st.integers(0, 2**32), st.integers(0, topics.STOPS))
def test_the_page_holds_the_most_relevant_words_at_every_stop(seed, stop):
    own, overall = np.random.default_rng(seed).dirichlet(np.ones(500), 2)
    weight = stop / topics.STOPS
    relevance = weight * np.log(own) + (1 - weight) * np.log(own / overall)
    assert set(np.argsort(-relevance)[:20]) <= set(topics.relevant_words(own, overall))


@settings(max_examples=12)
@given(arrays(float, st.integers(2, layout.MOST_CIRCLES), elements=st.floats(1e-6, 1)))
def test_circles_never_overlap_or_leave_the_map(weights):
    words = np.random.default_rng(0).dirichlet(np.full(3, 0.05), len(weights))
    x, y, radii = layout.circles(layout.principal_coordinates(words), weights).T
    apart = np.hypot(x - x[:, None], y - y[:, None]) + np.diag(np.full(len(x), np.inf))
    assert (apart >= radii + radii[:, None]).all()
    assert (np.minimum.reduce([x, y, layout.SIDE - x, layout.SIDE - y]) >= radii).all()


@given(st.text("aBé\u0301\ufb01İß'_-.1< \xad", max_size=60))
def test_marking_words_leaves_a_text_as_it_was(text):
    corpus = lz.Corpus.from_texts([line := " ".join(["cats", *text.split()])])
    parts = excerpts.quote(excerpts.find_texts(corpus, None), 0, 0, lambda words: 0 * words)
    assert passage({"text": parts}) == unicodedata.normalize("NFC", line)


@given(
    arrays(float, st.integers(1, 1200), elements=st.floats(-1e12, 1e12, width=64) | st.just(np.nan))
)
def test_a_chart_stays_in_its_box_under_distinct_labels(values):
    chart = charts.lines("", [("line", values)], ranges=True)
    places, labels = zip(*chart.ticks, strict=True)
    assert len(set(labels)) == len(labels) >= 2
    assert 0 <= min(places) <= max(places) <= 100
    for _, path in chart.paths:
        assert all(0 <= float(y) <= charts.HEIGHT for y in re.findall(r"[ V]([^MLVh]+)", path))

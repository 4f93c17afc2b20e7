import warnings

import matplotlib
import numpy as np
import pandas as pd
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import _pylab_helpers, dates, font_manager
from matplotlib.colors import to_hex

import latentzoo as lz
from latentzoo.plots.canvas import short
from latentzoo.plots.colours import colour


def widths(axes):
    return [bar.get_width() for bar in axes.patches]


def labels(axes):
    return [text.get_text() for text in axes.get_yticklabels()]


def test_top_words_are_the_tables_and_stay_text(dated_fit, readable):
    before, open_figures = (
        dict(matplotlib.rcParams.items()),
        _pylab_helpers.Gcf.get_num_fig_managers(),
    )
    figure, table = dated_fit.plot_top_words(4, prob=0.5), dated_fit.top_words(4, prob=0.5)
    assert {"_cats", "$\\bonds$", "a$b$c"} <= set(readable(figure))
    for topic, axes in enumerate(figure.axes):
        own = table[table["topic"] == topic]
        assert labels(axes) == [short(word, 15) for word in own["word"]]
        np.testing.assert_allclose(widths(axes), own["probability"])
        ends = np.array(axes.collections[0].get_segments())[..., 0]
        np.testing.assert_allclose(ends, own[["lower", "upper"]])
        assert to_hex(axes.patches[0].get_facecolor()) == colour(topic)
    assert figure._repr_png_().startswith(b"\x89PNG")
    assert _pylab_helpers.Gcf.get_num_fig_managers() == open_figures  # or it would show twice
    assert dict(matplotlib.rcParams.items()) == before


def test_documents_and_stability_are_the_fits(dated_fit, readable):
    figure = dated_fit.plot_documents([59, 0, 30])
    readable(figure)
    shares = dated_fit.params["doc_topic"].sel(doc=[59, 0, 30])
    np.testing.assert_allclose(widths(figure.axes[0]), shares.values.T.ravel())
    assert labels(figure.axes[0]) == ["59", "0", "30"]

    readable(figure := dated_fit.plot_stability(topics=[1]))
    assert widths(figure.axes[0]) == [dated_fit.stability[1]]
    assert to_hex(figure.axes[0].patches[0].get_facecolor()) == colour(1)


def test_prevalence_is_the_posterior_of_each_groups_mean(dated_fit):
    table = dated_fit.prevalence("era", prob=0.8).query("topic == 1").loc[["_early", "$late$"]]
    assert table["num_docs"].tolist() == [30, 29]
    shares = dated_fit.params["doc_topic"].values[:, 1]
    np.testing.assert_allclose(table["share"], [shares[:30].mean(), shares[30:59].mean()])
    draws = dated_fit.draws.get(["doc_topic"], min_draws=4000)["doc_topic"].values[..., :30, 1]
    means = draws.mean(axis=-1)
    error = 1.7 * means.std() / np.sqrt(400)  # of a normal's 10% quantile, from 400 draws
    ends = table.loc["_early", ["lower", "upper"]].to_numpy(float)
    np.testing.assert_allclose(ends, np.quantile(means, [0.1, 0.9]), atol=4 * error)

    backwards = dated_fit.data.metadata["month"][::-1]
    assert dated_fit.prevalence(backwards).equals(dated_fit.prevalence("month"))
    binned = dated_fit.prevalence("month", bins=3).query("topic == 0")
    assert binned["num_docs"].to_dict() == {9.5: 20, 29.5: 20, 49.5: 20}


@pytest.mark.parametrize("by", ["month", "date", "era"])
def test_prevalence_is_drawn(dated_fit, readable, by):
    figure, table = dated_fit.plot_prevalence(by, topics=1), dated_fit.prevalence(by)
    readable(figure)
    (axes,), own = figure.axes, table[table["topic"] == 1]
    if by == "era":
        assert dict(zip(labels(axes), widths(axes), strict=True)) == own["share"].to_dict()
        return
    x = dates.date2num(own.index) if by == "date" else own.index
    np.testing.assert_allclose(axes.lines[0].get_xydata(), np.column_stack([x, own["share"]]))
    outline = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert set(outline) == {*own["lower"], *own["upper"]}


def test_many_topics_are_named_where_colours_repeat(readable):
    model = lz.LDA(14, alpha=0.05, eta=0.05)
    corpus = model.simulate(num_docs=30, doc_length=40, vocab_size=60, seed=0).data
    fit = model.fit(corpus, lz.Gibbs(draws=10, warmup=20, chains=2), seed=0)
    figure = fit.plot_documents([3])
    names = {text.split(":")[0] for text in readable(figure)}
    assert {str(k) for k in np.flatnonzero(fit.params["doc_topic"][3] >= 0.04)} <= names
    assert sum(widths(figure.axes[0])) == pytest.approx(1)


def test_fits_without_draws_have_no_intervals(texts, readable):
    fit = lz.LSA(2).fit(texts)
    figure = fit.plot_top_words(3)
    assert "Top words by loading" in readable(figure)
    np.testing.assert_allclose(widths(figure.axes[1]), fit.top_words(3)["loading"][3:])


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda fit: fit.plot_top_words(topics=[2]), "each topic"),
        (lambda fit: fit.plot_top_words(topics=[]), "number of topics"),
        (lambda fit: fit.plot_documents(["x"]), "no document has the id"),
        (lambda fit: fit.plot_prevalence("year"), "no column 'year'.*month"),
        (lambda fit: fit.plot_prevalence([1, 2]), "each of the 60"),
        (lambda fit: fit.plot_prevalence(pd.Series(range(60), range(1, 61))), "document's id"),
        (lambda fit: fit.plot_prevalence([None] * 60), "no document"),
        (lambda fit: fit.plot_prevalence("era", bins=2), "not for categories"),
        (lambda fit: lz.Unigram().fit(fit.data).plot_stability(), "compares chains"),
    ],
)
def test_bad_arguments_are_refused(dated_fit, call, cause):
    with pytest.raises(ValueError, match=cause):
        call(dated_fit)


@given(st.text("aW. \n\0\u200b한é"), st.integers(2, 40))
def test_a_short_label_is_one_line_that_fits(text, width):
    label = short(text, width)
    assert label.isprintable()
    assert len(label) <= width
    assert short(label, width) == label


def test_a_missing_font_is_named_and_found_once_installed(tmp_path, monkeypatch, readable):
    manager, words = font_manager.fontManager, ["한", "語", "の"]
    monkeypatch.setattr(manager, "ttflist", [f for f in manager.ttflist if "DejaVu" in f.name])
    monkeypatch.setattr(font_manager, "findSystemFonts", lambda: list(map(str, tmp_path.iterdir())))
    fit = lz.Unigram().fit([words])
    with pytest.warns(UserWarning, match="3 characters.*fonts-noto-cjk") as caught:
        figure = fit.plot_top_words()
    assert [warning.filename for warning in caught] == [__file__]
    assert readable(figure).count("\ufffd") == 3

    pen = TTGlyphPen(None)
    pen.moveTo((0, 0)), pen.lineTo((500, 700)), pen.lineTo((900, 0)), pen.closePath()
    font, glyphs = FontBuilder(1000), dict.fromkeys([".notdef", "wedge"], pen.glyph())
    font.setupGlyphOrder(list(glyphs))
    font.setupCharacterMap(dict.fromkeys(map(ord, words), "wedge"))
    font.setupGlyf(glyphs)
    font.setupHorizontalMetrics(dict.fromkeys(glyphs, (1000, 0)))
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Wedges", "styleName": "Regular"})
    font.setupOS2(), font.setupPost(), font.save(tmp_path / "wedges.ttf")
    with warnings.catch_warnings(action="error"):  # matplotlib warns of each box that it draws
        assert set(words) <= set(readable(fit.plot_top_words()))


def test_a_fit_without_its_data_shows_all_but_documents(dated_fit):
    bare = dated_fit.without_data()
    assert widths(bare.plot_top_words().axes[0]) == widths(dated_fit.plot_top_words().axes[0])
    assert widths(bare.plot_stability().axes[0]) == dated_fit.stability.tolist()
    assert "stocks" in bare._repr_html_()
    for call in bare.plot_documents, lambda: bare.plot_prevalence("month"):
        with pytest.raises(ValueError, match="data"):
            call()

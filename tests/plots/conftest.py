import itertools

import numpy as np
import pandas as pd
import pytest

import latentzoo as lz


@pytest.fixture(scope="session")
def readable():
    """Return a check that draws a figure, and that no text overlaps other text or an edge."""
    from matplotlib.backends.backend_agg import FigureCanvasAgg, RendererAgg
    from matplotlib.text import Text

    def check(figure):
        drawn, draw = {}, Text.draw

        def record(text, renderer):
            draw(text, renderer)
            if text.get_visible() and text.get_text() and isinstance(renderer, RendererAgg):
                drawn[text] = text.get_window_extent(renderer).padded(-1)

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Text, "draw", record)
            FigureCanvasAgg(figure).draw()
        for text, box in drawn.items():
            assert all(figure.bbox.contains(*corner) for corner in box.corners()), text
        for (one, box), (other, second) in itertools.combinations(drawn.items(), 2):
            assert not box.overlaps(second), (one, other)
        return [text.get_text() for text in drawn]

    return check


@pytest.fixture(scope="session")
def dated_fit():
    """Pets give way to money over 60 months. The words are ones that matplotlib would misread."""
    pets, money = ["_cats", "<b>purr", "kittens" * 9], ["$\\bonds$", "a$b$c", "stocks"]
    rng = np.random.default_rng(0)
    docs = [
        [rng.choice(money if rng.random() < n / 59 else pets) for _ in range(20)] for n in range(60)
    ]
    metadata = {
        "month": np.arange(60),
        "date": pd.date_range("2001", periods=60, freq="MS").strftime("%Y-%m-%d"),
        "era": ["_early"] * 30 + ["$late$"] * 29 + [None],
    }
    corpus = lz.Corpus.from_tokens([list(map(str, doc)) for doc in docs], metadata=metadata)
    return lz.LDA(2, alpha=0.5, eta=0.1).fit(
        corpus, lz.Gibbs(draws=50, warmup=50, chains=2), seed=0
    )

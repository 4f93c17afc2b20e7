import numpy as np
import pytest

import latentzoo as lz
from latentzoo.models import discrepancies

RNG = np.random.default_rng(0)
ENGINE = lz.Gibbs(draws=100, warmup=200, chains=1)


def extreme(model, data):
    report = lz.check_predictions(model.fit(data, ENGINE, seed=0))
    assert report.passed != report.table["extreme"].any()
    assert report.passed == (report.table["p_value"].min() >= 0.01)
    return {name.split("[")[0] for name in report.table.index[report.table["extreme"]]}


def test_repeated_words_show_as_burstiness_and_dependence():
    model = lz.LDA(3, alpha=0.3, eta=0.2)
    counts = model.simulate(num_docs=60, doc_length=30, vocab_size=80, seed=0).data.to_matrix()
    assert extreme(model, counts) == set()
    assert extreme(model, 2 * counts) == {"burstiness", "dependence"}


@pytest.mark.parametrize(
    ("series", "expected"),
    [
        (6 * (np.cumsum(RNG.random(600) < 0.1) % 2) + RNG.normal(size=600), set()),
        (
            6 * (np.arange(600) // 10 % 2) + RNG.normal(size=600),
            {"dwell_variation", "autocorrelation"},
        ),
        (np.convolve(RNG.normal(size=640), 0.9 ** np.arange(40), "valid"), {"autocorrelation"}),
    ],
    ids=["an HMM", "fixed dwell times", "autoregression"],
)
def test_sequences_show_their_kind_of_misfit(series, expected):
    found = extreme(lz.HMM(2), series)
    assert found >= expected if expected else not found


def test_one_normal_does_not_fit_skewed_rows():
    assert "skewness" in extreme(lz.GaussianMixture(1), RNG.exponential(size=400))


def test_dependence_is_the_mutual_information():
    topics, docs, words = np.array([[0, 0, 1, 1, 1, 1], [0, 1, 0, 0, 1, 1], [0, 1, 0, 1, 0, 1]])
    assert discrepancies.dependence(topics, docs, words) == pytest.approx([np.log(2), 0])

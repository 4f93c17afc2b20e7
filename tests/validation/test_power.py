"""Deliberately broken samplers, each of which a check must catch, beside their sound forms."""

import dataclasses

import numpy as np
import pytest

import latentzoo as lz
from latentzoo.inference.protocols import Draw
from latentzoo.models import dirichlet
from latentzoo.models.sequences import hdp_hmm
from latentzoo.models.sequences.shared.dynamics import Markov
from latentzoo.models.topics.hdp import samplers, sticks

DOCS = [[0, 0, 0], [1, 2], [0]]


class TextbookSampler:
    """Collapsed Gibbs for LDA as a researcher would write it, with one fault or none."""

    snapshot_bytes = 0

    def __init__(self, model, corpus):
        self.fault, self.size, self.vocab_size = (
            model.fault,
            model.num_topics,
            len(corpus.vocabulary),
        )
        self.alpha = model.alpha / (2 if self.fault == "a prior off by half" else 1)
        self.eta, self.docs, self.words, self.num_docs = (
            model.eta,
            corpus.docs,
            corpus.words,
            len(corpus),
        )

    def counts(self, topics):
        by_doc, by_word = (
            np.zeros((self.num_docs, self.size)),
            np.zeros((self.size, self.vocab_size)),
        )
        np.add.at(by_doc, (self.docs, topics), 1)
        np.add.at(by_word, (topics, self.words), self.fault != "ignoring the data")
        return by_doc, by_word

    def init(self, key, saved):
        return saved or {
            "topics": np.zeros(len(self.words), int),
            "stream": np.array([key, 0], np.uint64),
        }

    def step(self, state, key, sweeps):
        topics, rng = state["topics"].copy(), np.random.default_rng([key, sweeps.start])
        spread = self.eta * (1 if self.fault == "eta for V times eta" else self.vocab_size)
        seen = self.fault != "ignoring the data"
        for _ in sweeps:
            by_doc, by_word = self.counts(topics)
            for i, (d, w) in enumerate(zip(self.docs, self.words, strict=True)):
                own = np.eye(self.size)[topics[i]]
                out = own * (self.fault != "a token left in its counts")
                weights = (by_doc[d] - out + self.alpha) * (by_word[:, w] - out * seen + self.eta)
                weights = np.cumsum(weights / (by_word.sum(axis=1) - out * seen + spread))
                topics[i] = weights.searchsorted(rng.random() * weights[-1])
                if self.fault != "stale counts":
                    by_doc[d] += np.eye(self.size)[topics[i]] - own
                    by_word[:, w] += (np.eye(self.size)[topics[i]] - own) * seen
        return {"topics": topics, "stream": np.array([key, sweeps.stop], np.uint64)}

    def draw(self, state, snapshot):
        (by_doc, by_word), rng = (
            self.counts(state["topics"]),
            np.random.default_rng([1, *state["stream"]]),
        )
        values = {"doc_topic": by_doc + self.alpha, "topic_word": by_word + self.eta}
        if self.fault != "conditional means as draws":
            values = {name: rng.standard_gamma(shape) for name, shape in values.items()}
        values["topic_weights"] = by_doc.sum(axis=0)
        values = {name: x / x.sum(axis=-1, keepdims=True) for name, x in values.items()}
        return state, Draw(values, {}, {"assignments": state["topics"]} if snapshot else {})

    def means(self, state):
        return {}

    def save(self, state):
        return state


@dataclasses.dataclass(frozen=True)
class TextbookLDA(lz.LDA):
    fault: str = ""

    def gibbs_sampler(self, data, method, init):
        return TextbookSampler(self, data)


def textbook(fault):
    return TextbookLDA(2, alpha=0.5, eta=0.5, fault=fault)


def calibrated(model):
    shape = {"num_docs": 2, "doc_length": 6, "vocab_size": 3}
    return lz.calibrate(model, lz.Gibbs(draws=60, warmup=10), replicates=60, seed=0, **shape)


def test_the_sound_sampler_passes_every_check():
    assert lz.check_exact(textbook(""), DOCS, draws=2000, seed=0).verdict == "agree"
    assert lz.geweke(textbook(""), rounds=600, seed=0).verdict == "agree"
    assert calibrated(textbook("")).verdict == "calibrated"


@pytest.mark.parametrize(
    "fault",
    [
        "a token left in its counts",
        "eta for V times eta",
        "a prior off by half",
        "stale counts",
        "ignoring the data",
    ],
)
def test_enumeration_catches(fault):
    assert lz.check_exact(textbook(fault), DOCS, draws=2000, seed=0).verdict == "disagree"


def test_geweke_and_calibration_catch_conditional_means_as_draws():
    model = textbook("conditional means as draws")
    assert lz.geweke(model, rounds=600, seed=0).verdict == "disagree"
    assert calibrated(model).verdict == "miscalibrated"


def test_the_likelihoods_rank_is_what_catches_a_sampler_that_ignores_the_data():
    table = calibrated(textbook("ignoring the data")).table
    assert table.index[table["outside"]].tolist() == [("log_likelihood", "")]


def test_wrong_table_counts_are_caught(monkeypatch):
    def one_for_each_token(self, weights, rng):
        return np.bincount(self.weight, self.number, len(weights))

    monkeypatch.setattr(dirichlet.Urns, "tables", one_for_each_token)
    model, docs = lz.HDP(2, alpha=0.3, gamma=1, eta=1), [[0] * 8, [0]]
    assert lz.check_exact(model, docs, draws=1500, seed=0).verdict == "disagree"


def test_ignoring_the_truncation_is_caught(monkeypatch):
    monkeypatch.setattr(
        sticks, "untruncated_order", lambda tables, gamma, rng: rng.permutation(len(tables))
    )
    monkeypatch.setattr(sticks, "log_truncation", lambda *_: 0)
    monkeypatch.setattr(sticks, "swap", lambda tables, order, *_: order)
    assert (
        lz.check_exact(lz.HDP(4, alpha=3, gamma=0.3, eta=1), DOCS, draws=800, seed=0).verdict
        == "disagree"
    )


def test_a_dropped_jacobian_is_caught(monkeypatch):
    def on_the_log_scale(density, values, rng):
        return dirichlet.rescale(lambda x: density(x) - np.log(x).sum(), values, rng)

    monkeypatch.setattr(samplers, "rescale", on_the_log_scale)
    assert lz.geweke(lz.HDP(4, gamma=1, eta=1), rounds=1200, seed=0).verdict == "disagree"


def test_a_transposed_transition_matrix_is_caught(monkeypatch):
    logs = Markov.logs
    monkeypatch.setattr(
        Markov, "logs", lambda self, x: logs(self, x | {"transition": x["transition"].T})
    )
    model = lz.HMM(2, "categorical", transition_prior=[[1, 4], [1, 8]])
    assert lz.check_exact(model, [0, 1, 1, 0, 1], draws=500, seed=0).verdict == "disagree"


def test_counting_sticky_tables_as_shared_is_caught(monkeypatch):
    class KeepsEveryTable:
        def __init__(self, rng):
            self.rng = rng

        def __getattr__(self, name):
            return getattr(self.rng, name)

        def binomial(self, count, share):
            return count if np.ndim(count) == 2 else self.rng.binomial(count, share)

    draw = hdp_hmm.SharedRows.draw
    monkeypatch.setattr(
        hdp_hmm.SharedRows, "draw", lambda self, *x: draw(self, *x[:2], KeepsEveryTable(x[2]))
    )
    assert lz.geweke(lz.HDPHMM(emission="categorical"), rounds=1500, seed=0).verdict == "disagree"


@pytest.mark.parametrize(
    ("method", "row"), [("to_pymc", 0), ("log_likelihood", 1), ("simulate", 2)]
)
def test_a_part_with_another_prior_or_likelihood_is_caught(method, row, monkeypatch):
    sound = getattr(lz.Unigram, method)

    def wrong(self, *args, **options):
        result = sound(dataclasses.replace(self, eta=2 * self.eta), *args, **options)
        return result + 0.01 if method == "log_likelihood" else result

    monkeypatch.setattr(lz.Unigram, method, wrong)
    report = lz.check_densities(lz.Unigram(), draws=400, seed=0)
    assert report.table["verdict"].tolist() == [
        "disagree" if n == row else "agree" for n in range(3)
    ]

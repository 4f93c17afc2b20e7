import itertools

import numpy as np
import pytest
from scipy.special import gammaln, logsumexp

import latentzoo as lz
from latentzoo.models.topics.shared import evidence


def by_enumeration(words, topic_word, prior):
    """Sum Polya's probability of the tokens' topics, times the words', over all assignments."""
    topics = np.array(list(itertools.product(range(len(prior)), repeat=len(words))), int)
    counts = np.eye(len(prior))[topics].sum(axis=1)
    urn = (gammaln(prior + counts) - gammaln(prior)).sum(axis=1)
    urn += gammaln(prior.sum()) - gammaln(prior.sum() + len(words))
    return logsumexp(urn + np.log(topic_word[topics, words]).sum(axis=1))


@pytest.mark.parametrize("prior", [[0.02, 0.05, 0.01], [0.5, 2, 1]])
def test_the_estimate_of_a_documents_probability_has_no_bias(prior):
    rng, prior, count = np.random.default_rng(0), np.array(prior), 400
    docs, topic_word = [[0, 1, 1, 2, 3, 3, 3, 0, 2], [], [2]], rng.dirichlet([0.5] * 4, 3)
    arrays = (np.repeat(x[None], count, axis=0) for x in (topic_word, prior))
    logs = evidence.log_probabilities(lz.Corpus.from_tokens(docs), *arrays, rng)
    ratios = np.exp(logs - [by_enumeration(doc, topic_word, prior) for doc in docs])
    assert (abs(ratios.mean(axis=0) - 1) < 4 * ratios.std(axis=0) / np.sqrt(count) + 1e-6).all()
    assert ratios.std(axis=0).max() < 0.3


@pytest.mark.parametrize("model", [lz.UnigramMixture(2), lz.Unigram()], ids=["mixture", "unigram"])
def test_one_topic_a_document_is_summed_out_exactly(model):
    sim = model.simulate(num_docs=3, doc_length=9, vocab_size=4, seed=0)
    own = {name: array.values for name, array in sim.params.items()}
    draws = {name: array[None] for name, array in own.items()}
    each = own["topic_word"][:, sim.data.words.reshape(3, 9)].prod(axis=2)
    logs = model.doc_log_likelihoods(sim.data, draws, np.random.default_rng(0))
    np.testing.assert_allclose(logs[0], np.log(own.get("weights", [1]) @ each), atol=1e-5)


def test_arviz_gets_each_documents_likelihood_under_each_draw(tiny, works_in_arviz):
    fit = lz.LDA(2, eta=1).fit(tiny, lz.Gibbs(draws=30, warmup=4, chains=2), seed=0)
    result = fit.to_arviz(log_likelihood=True, posterior_predictive=True)
    logs, posterior = result.log_likelihood["words"], result.posterior
    assert logs.dims == ("chain", "draw", "doc")
    draws = posterior["topic_word"].values, posterior["alpha"].values
    expected = [
        by_enumeration(tiny.take([doc]).words, *(x[chain, draw] for x in draws))
        for chain, draw, doc in np.ndindex(logs.shape)
    ]
    errors = logs.values.ravel() - expected
    assert abs(errors.mean()) < 4 * errors.std() / np.sqrt(len(errors))
    assert errors.std() < 1 / np.sqrt(evidence.PARTICLES)
    works_in_arviz(result)

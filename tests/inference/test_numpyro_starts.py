"""The manual's recipe for SVI on an extended model."""

import jax
import numpy as np
import numpyro
import numpyro.distributions as dist
import pytest
from numpyro.infer import SVI, Trace_ELBO, autoguide

import latentzoo as lz
from latentzoo.inference.backends.numpyro_starts import init_to_fit

MODEL, EFFECT = lz.LDA(3), np.array([3.0, 0.0, -3.0])


@pytest.fixture(scope="module")
def truth():
    shape = {"num_docs": 200, "doc_length": 60, "vocab_size": 100}
    return lz.LDA(3, alpha=0.2, eta=0.05).simulate(**shape, seed=0)


@pytest.fixture(scope="module")
def start(truth):
    return MODEL.fit(truth.data, lz.Gibbs(chains=1, draws=50, warmup=200), seed=0)


def first_values(declaration, start):
    started = numpyro.handlers.substitute(declaration, substitute_fn=init_to_fit(start))
    return jax.jit(lambda: numpyro.handlers.seed(started, 0)()["topic_word"])()


@pytest.mark.parametrize("wrap", [lz.reparameterise, lambda model: model])
def test_it_starts_at_the_fit_in_either_coordinates(wrap, start):
    topics = first_values(wrap(MODEL.to_numpyro(start.data)), start)
    np.testing.assert_allclose(topics, start.params["topic_word"], rtol=1e-4)


def test_a_model_in_batches_is_refused(start):
    with pytest.raises(ValueError, match="without batch_size"):
        first_values(lz.reparameterise(MODEL.to_numpyro(start.data, batch_size=8)), start)


@pytest.mark.slow
def test_svi_with_default_priors_finds_topics_and_effects(truth, start):
    corpus, shares = truth.data, truth.params["doc_topic"].values
    ratings = jax.numpy.asarray(np.random.default_rng(0).normal(shares @ EFFECT))

    def supervised(lda):
        parts = lda()
        effect = numpyro.sample("effect", dist.Normal(0, 3).expand([3]).to_event())
        with parts["doc_plate"]:
            rating = dist.Normal(parts["doc_topic"] @ effect)
            numpyro.sample("rating", rating, obs=ratings[parts["docs"]])

    whole, batched = MODEL.to_numpyro(corpus), MODEL.to_numpyro(corpus, batch_size=32)
    guide = autoguide.AutoNormal(
        lz.reparameterise(lambda: supervised(whole)),
        init_loc_fn=init_to_fit(start),
        create_plates=lambda: numpyro.plate("doc", len(corpus), 32),
    )
    in_batches = lz.reparameterise(lambda: supervised(batched))
    svi = SVI(in_batches, guide, numpyro.optim.Adam(0.01), Trace_ELBO())
    params = svi.run(jax.random.key(0), 2000, progress_bar=False).params

    median = guide.median(params)
    overlaps = np.minimum(truth.params["topic_word"].values[:, None], median["topic_word"]).sum(-1)
    assert overlaps.max(axis=1).min() > 0.9
    draws = guide.sample_posterior(jax.random.key(1), params, sample_shape=(50,))
    assert draws["doc_topic"].shape == (50, len(corpus), 3)
    errors = np.sqrt(np.diag(np.linalg.inv(shares.T @ shares)))  # were the shares known
    assert (abs(median["effect"][overlaps.argmax(axis=1)] - EFFECT) < 4 * errors).all()

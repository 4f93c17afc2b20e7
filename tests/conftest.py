import os
import signal
import warnings
from pathlib import Path

import pytest
from hypothesis import settings

import latentzoo as lz
from latentzoo.inference.results.compat import arviz

settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=40)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    folder = Path(os.environ.get("LATENTZOO_DATA", ""))
    if "LATENTZOO_DATA" not in os.environ or not (folder / "text").is_dir():
        pytest.skip("LATENTZOO_DATA does not name the folder of real data")
    return folder


@pytest.fixture(scope="session")
def real_text(real_data):
    return real_data / "text"


@pytest.fixture(scope="session")
def tiny():
    return lz.Corpus.from_tokens([[0, 0, 1], [1, 2], [2, 2, 0]])


@pytest.fixture(scope="session")
def texts():
    pets = ["Cats purr and kittens nap.", "Kittens chase cats; dogs lick kittens."]
    money = ["Stocks rise as bonds fall.", "Banks buy bonds, banks sell stocks."]
    return (pets + money) * 10


@pytest.fixture(scope="session")
def text_fit(texts):
    corpus = lz.Corpus.from_texts(texts, stemmer="snowball")
    return lz.LDA(2, alpha=0.1, eta=0.1).fit(corpus, lz.Gibbs(draws=200, warmup=100), seed=0)


@pytest.fixture(scope="session")
def toy():
    """The checking model, and a simulation from it."""
    return lz.LDA(3, alpha=0.5).checking_case(0)


@pytest.fixture(scope="session")
def toy_gibbs(toy):
    model, simulation = toy
    return model.fit(simulation.data, lz.Gibbs(draws=500, thin=10), seed=1)


@pytest.fixture(scope="session")
def large():
    """A simulation too large for every draw to be held."""
    model = lz.LDA(8, alpha=0.1, eta=0.02)
    return model.simulate(num_docs=1000, doc_length=80, vocab_size=20_000, seed=0)


@pytest.fixture(scope="session")
def large_fit(large):
    return lz.LDA(8).fit(large.data, lz.Gibbs(draws=220, warmup=200, chains=2), seed=0)


@pytest.fixture
def works_in_arviz():
    """Return a check of ArviZ's summary, plots, loo and compare on a result with every group."""
    from matplotlib import pyplot

    def check(result):
        az, posterior = arviz(), result.posterior.data_vars.values()
        assert len(az.summary(result, kind="stats")) == sum(x[0, 0].size for x in posterior)
        az.plot_trace(result, var_names=[min(posterior, key=lambda x: x.size).name])
        if az.__version__.startswith("0."):
            az.plot_ppc(result, num_pp_samples=3)
        else:
            az.plot_ppc_dist(result, kind="ecdf", num_samples=3)
        assert [pyplot.figure(n).axes[0].has_data() for n in pyplot.get_fignums()] == [True] * 2
        worse = result.copy()
        worse["log_likelihood"] = result.log_likelihood - 1
        assert list(az.compare({"worse": worse, "own": result}).index) == ["own", "worse"]

    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Estimated shape parameter")  # the fits are short
        yield check
    pyplot.close("all")


@pytest.fixture
def ctrl_c_works():
    """A shell starts background jobs with Ctrl-C ignored; give the test a terminal's handler."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)

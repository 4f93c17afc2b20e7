import shutil

import numpy as np
import pytest

import latentzoo as lz
from latentzoo.inference.results import storage
from latentzoo.inference.runtime import executors

COUNTS = [2, 1, 3, 2, 20, 24, 19, 22, 1, 2, 9, 11, 8] * 3
SHORT = lz.Gibbs(draws=5, warmup=3, chains=2)


def assert_same(one, other):
    for a, b in zip(one.chains, other.chains, strict=True):
        np.testing.assert_equal(vars(a), vars(b))
    assert one.params.identical(other.params)
    assert (one.model, one.engine, one.ended) == (other.model, other.engine, other.ended)


@pytest.fixture
def every_step(monkeypatch, tmp_path):
    """Make a checkpoint after every step. Returns it, and copies of the second and a later one."""
    monkeypatch.setattr(executors, "TURN_SECONDS", 0)
    write, copies, seen = storage.write, [], []

    def write_some(fit, path, **options):
        seen.append(fit.ended)
        if len(seen) in (2, 7) or fit.ended != "interrupted":
            write(fit, path, overwrite=True)
            copies.append(shutil.copy(path, tmp_path / f"{len(seen)}.nc"))

    monkeypatch.setattr(storage, "write", write_some)
    return lz.Checkpoint(tmp_path / "fit.nc", every=0), copies


CASES = {
    "LDA": (lz.LDA(3, eta=None), SHORT),
    "HMM": (lz.HMM(3, "poisson"), SHORT),
    "EM": (lz.HMM(3, "poisson"), lz.EM(restarts=3, tolerance=1e-6)),
    "tempered": (lz.PLSA(3), lz.EM(restarts=2, tempered=True)),
    "VI": (lz.LDA(3), lz.VI(backend="jax", draws=2)),
}
SLOW = {
    "HDP": (lz.HDP(), lz.Gibbs(draws=5, warmup=4, chains=2)),
    "franchise": (lz.HDP(), lz.Gibbs(draws=5, warmup=3, chains=2, method="franchise")),
    "mixture": (lz.UnigramMixture(3), SHORT),
    "HDP-HMM": (lz.HDPHMM(4, "poisson"), SHORT),
    "collapsed": (lz.HMM(2, "categorical"), lz.Gibbs(draws=5, warmup=3, method="collapsed")),
    "NUTS": (lz.HMM(2, "poisson"), lz.NUTS(draws=20, warmup=4, chains=2)),
}


@pytest.mark.parametrize("case", [*CASES, *(pytest.param(n, marks=pytest.mark.slow) for n in SLOW)])
def test_a_checkpoint_changes_nothing_and_resumes_to_the_unbroken_run(case, toy, every_step):
    (model, engine), (checkpoint, copies) = (CASES | SLOW)[case], every_step
    data = toy[1].data if model.data_type is lz.Corpus else COUNTS
    whole = model.fit(data, engine, seed=3)
    assert_same(whole, model.fit(data, engine, seed=3, checkpoint=checkpoint))
    *unfinished, last = map(lz.load, copies)
    assert_same(whole, last.resume())
    assert len(unfinished) == 2
    for fit in unfinished:
        assert "Finish it with resume()" in " ".join(repr(fit).split())
        assert_same(whole, fit.resume())


def test_a_resumed_maximisation_reaches_the_same_top(every_step):
    simulation = lz.MaxEnt().simulate(100, num_features=3, seed=0)
    whole = lz.MaxEnt().fit(simulation.data, checkpoint=every_step[0])
    early = lz.load(every_step[1][0])
    resumed = early.resume()
    assert (early.ended, resumed.ended) == ("interrupted", "converged")
    np.testing.assert_allclose(resumed.history[:3], whole.history[:3])
    np.testing.assert_allclose(resumed.params["coef"], whole.params["coef"], atol=1e-5)


def test_only_a_runs_own_file_is_replaced(tiny, tmp_path):
    path, model, engine = tmp_path / "fit.nc", lz.LDA(2), lz.Gibbs(draws=2, warmup=0, chains=1)
    first = model.fit(tiny, engine, checkpoint=path)
    with pytest.raises(FileExistsError, match="overwrite=True"):
        model.fit("not even data", checkpoint=path)
    lz.load(path).resume(draws=3, checkpoint=path)
    with pytest.raises(FileExistsError):  # the file has moved on since
        first.resume(draws=1, checkpoint=path)
    assert lz.load(path).draws.count == 5
    model.fit(tiny, engine, checkpoint=lz.Checkpoint(path, overwrite=True))
    assert lz.load(path).draws.count == 2


@pytest.mark.parametrize("mishap", ["taken", "gone"])
def test_a_run_outlives_trouble_with_its_file(mishap, tiny, tmp_path, monkeypatch):
    (folder := tmp_path / "fits").mkdir()
    run = lz.Gibbs.run

    def troubled(*arguments):
        (folder / "fit.nc").write_text("mine") if mishap == "taken" else folder.rmdir()
        return run(*arguments)

    monkeypatch.setattr(lz.Gibbs, "run", troubled)
    with pytest.warns(RuntimeWarning, match="another file" if mishap == "taken" else "could not"):
        fit = lz.LDA(2).fit(tiny, SHORT, checkpoint=folder / "fit.nc")
    assert fit.ended == "completed"
    if mishap == "taken":
        assert (folder / "fit.nc").read_text() == "mine"
        assert_same(fit, lz.load(next(folder.glob("fit-*.nc"))))

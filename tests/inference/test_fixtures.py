"""Fits that were saved earlier, under either Python."""

import json
import pickle
import runpy
from contextlib import suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import pytest
import xarray as xr

import latentzoo as lz
from latentzoo.inference.results import storage

FOLDER = Path(__file__).parents[1] / "fixtures"
EXPECTED = {
    name: numbers
    for python in ("3.11", "3.13")
    for name, numbers in json.loads((FOLDER / f"python-{python}.json").read_text()).items()
}
result = runpy.run_path(str(FOLDER / "make.py"))["result"]
OF_THE_WRITER = {"stamp", "latentzoo_version", "latentzoo_format"}
tables = runpy.run_path(str(FOLDER / "make_differing.py"))["tables"]


def options_that_are_set(text):
    return json.loads(text, object_hook=lambda x: {k: v for k, v in x.items() if v is not None})


def test_every_model_has_one():
    exported = (getattr(lz, name) for name in lz.__all__)
    models = {
        x.__name__.lower() for x in exported if isinstance(x, type) and issubclass(x, lz.Model)
    }
    assert models - {"model"} <= {name.replace("-", "") for name in EXPECTED}


@pytest.mark.parametrize("name", EXPECTED)
def test_it_loads_whole_and_gives_what_it_gave(name):
    fit = lz.load(path := FOLDER / f"{name}-format-1.nc")
    np.testing.assert_allclose(result(fit), EXPECTED[name], rtol=1e-6, atol=1e-9)
    with xr.open_datatree(path) as stored:
        assert stored.attrs["latentzoo_format"] == 1
        again = storage.as_groups(fit)
        del again["/consensus"]
        assert again.keys() == set(stored.groups) - {"/chains"}
        for group, dataset in again.items():
            xr.testing.assert_allclose(dataset, stored[group].to_dataset())
            for attribute in stored[group].attrs.keys() - OF_THE_WRITER:
                now, then = dataset.attrs[attribute], stored[group].attrs[attribute]
                if attribute in ("model", "engine"):
                    now, then = map(options_that_are_set, (now, then))
                assert now == then


@pytest.mark.parametrize("name", ["modes", "seeded", "hdp-modes"])
def test_chains_that_differed_give_the_tables_that_they_gave(name, tmp_path):
    fit = lz.load(FOLDER / f"{name}-format-1.nc")
    fit.save(tmp_path / "again.nc")
    expected = json.loads((FOLDER / "tables-format-1.json").read_text())[name]
    for one in fit, lz.load(tmp_path / "again.nc"):
        assert one.summarised_chains == [one.best_chain]
        for found, numbers in zip(tables(one), expected, strict=True):
            np.testing.assert_allclose(found, numbers, rtol=1e-6, atol=1e-9)
    assert len(fit.resume(draws=5).summarised_chains) == len(fit.chains)


def test_a_run_stopped_in_a_warm_up_without_a_search_resumes():
    fit = lz.load(FOLDER / "warming-format-1.nc")
    assert fit.ended == "interrupted"
    assert (fit.resume().ended, fit.resume().draws.count) == ("completed", 10)


@pytest.mark.parametrize("name", EXPECTED)
def test_it_pickles_after_use(name):
    fit = lz.load(FOLDER / f"{name}-format-1.nc")
    before = repr(fit), result(fit)
    for owner in (fit, fit.model, fit.draws, fit.outline):  # fill every cache
        for attribute in dir(owner):
            if isinstance(getattr(type(owner), attribute, None), cached_property):
                with suppress(ValueError, AttributeError, KeyError):  # not all apply to every fit
                    getattr(owner, attribute)
    copy = pickle.loads(pickle.dumps(fit))
    assert (repr(copy), result(copy)) == before


@pytest.mark.slow
@pytest.mark.parametrize("name", ["lda", "hdp", "unigram-mixture", "hmm", "hdp-hmm"])
def test_a_gibbs_fit_resumes(name):
    fit = lz.load(FOLDER / f"{name}-format-1.nc")
    before, after = (one.sample_stats["lp"].values for one in (fit, fit.resume(draws=3)))
    np.testing.assert_array_equal(after[:, :-3], before)
    assert np.isfinite(after).all()

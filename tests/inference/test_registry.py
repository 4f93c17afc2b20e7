import json
from dataclasses import dataclass

import h5netcdf
import pytest
from scipy import stats

import latentzoo as lz
from latentzoo.inference.results.registry import Registry
from latentzoo.models import base

WAITS = [0.2, 0.1, 0.4, 31.0, 9.5, 22.0]


@pytest.fixture(autouse=True)
def forget(monkeypatch):
    """Give the test its own registry, and return a function that undoes its definitions."""
    ours = dict(base._REGISTRY)

    def forget():
        monkeypatch.setattr(base, "_REGISTRY", Registry(ours))

    forget()
    return forget


def define(name, module="__main__", **more):
    """Define an emission family as the manual does."""
    members = {
        "__module__": module,
        "variables": {"scales": ("state", "feature")},
        "distribution": lambda _, params: stats.expon(scale=params["scales"]),
        "estimate": lambda _, x, weights, __: {"scales": weights @ x / weights.sum(1)[:, None]},
    }
    return dataclass(frozen=True, kw_only=True)(type(name, (lz.Emission,), members | more))


def save(family, path, as_format_1=False):
    lz.HMM(2, family()).fit(WAITS, lz.EM(restarts=1), seed=0).save(path)
    if as_format_1:
        path.write_bytes(path.read_bytes().rpartition(b"\nlatentzoo crc32")[0])
        with h5netcdf.File(path, "a") as file:
            model = json.loads(file.attrs["model"])
            model["emission"]["type"] = family.__name__
            file.attrs.update(model=json.dumps(model), latentzoo_format=1)
    return path


def family_in(path):
    return type(lz.load(path).model.emission)


@pytest.mark.parametrize("as_format_1", [False, True])
@pytest.mark.parametrize("name", ["Gamma", "Gaussian", "HMM", "SequenceFit", "Waits"])
def test_a_users_class_may_have_any_name(name, as_format_1, tmp_path):
    family = define(name)
    assert family_in(save(family, tmp_path / "own.nc", as_format_1)) is family


def test_a_users_class_does_not_replace_ours(tiny, tmp_path):
    define("Gamma")
    lz.LDA(2).fit(tiny, lz.Gibbs(draws=1, warmup=0), seed=0).save(tmp_path / "fit.nc")
    assert type(lz.load(tmp_path / "fit.nc").model.alpha) is lz.Gamma


def test_namesakes_in_two_modules_are_told_apart(tmp_path):
    families = [define("Waits", module) for module in ("mine", "yours")]
    for family in families:
        assert family_in(save(family, tmp_path / f"{family.__module__}.nc")) is family
    with pytest.raises(ValueError, match="could be mine:Waits or yours:Waits"):
        lz.load(save(families[0], tmp_path / "bare.nc", as_format_1=True))


def test_a_class_may_be_defined_again_or_move(forget, tmp_path):
    from_script = save(define("Waits"), tmp_path / "script.nc")
    assert define("Waits") is family_in(from_script)
    from_module = save(define("Waits", "old"), tmp_path / "module.nc")
    forget()
    with pytest.raises(ValueError, match="needs the class 'old:Waits'"):
        lz.load(from_module)
    assert define("Waits", "new") is family_in(from_script)
    with pytest.warns(UserWarning, match="so new:Waits is used"):
        lz.load(from_module)


def test_two_of_our_own_classes_cannot_share_a_name(tmp_path):
    with pytest.raises(TypeError, match="saved_as"):
        define("Gamma", "latentzoo.models.sequences.emissions.new")
    family = define("Gamma", "latentzoo.models.sequences.emissions.new", saved_as="NewGamma")
    assert family_in(save(family, tmp_path / "fit.nc")) is family

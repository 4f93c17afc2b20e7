import subprocess
import sys

import pytest

import latentzoo as lz


def test_importing_and_fitting_load_no_ppl_and_change_no_jax_setting():
    program = """
import os, sys
import latentzoo as lz, latentzoo.cli
assert not {"numpy", "pandas"} & set(sys.modules)
lz.Corpus.from_texts(["cats purr"]), lz.Gibbs()
assert "jax" not in sys.modules
import jax
settings, environment = dict(jax.config.values), dict(os.environ)
lz.LDA(2).fit([[0, 1], [1]], lz.Gibbs(draws=2, warmup=2), seed=0).top_words()
lz.HMM(2).fit([0.0, 1.0, 5.0], lz.EM(restarts=1), seed=0).smooth()
assert dict(jax.config.values) == settings and dict(os.environ) == environment
assert not {"pymc", "numpyro", "arviz", "matplotlib"} & set(sys.modules)
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_public_names_are_listed():
    assert {"LDA", "Corpus", "Gibbs", "compare", "load"} <= set(dir(lz)) & set(lz.__all__)
    with pytest.raises(AttributeError, match="LSD"):
        _ = lz.LSD

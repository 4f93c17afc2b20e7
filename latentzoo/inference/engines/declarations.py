"""Start an engine on a model's declaration, and turn its results into the model's parameters."""

import dataclasses
import importlib
from typing import Any

import numpy as np

from latentzoo.inference.protocols import Arrays, Declared
from latentzoo.inference.results.relabel import align_traces
from latentzoo.inference.runtime.chains import Chain, Options, chain_key

BACKENDS = ("numpyro", "pymc")


def implementation(backend: str, engine: str) -> Any:
    """Import a back end only when it is used."""
    module = "pymc_backend" if backend == "pymc" else f"numpyro_{engine}"
    return getattr(importlib.import_module(f"latentzoo.inference.backends.{module}"), engine)


def first_values(model: Declared, data: Any, chains: int, options: Options) -> list[Arrays]:
    """Return where each chain starts."""
    keys = ([chain_key(options.seed, number), 0] for number in range(chains))
    return [model.first_values(data, options.init, np.random.default_rng(key)) for key in keys]


def complete(model: Any, data: Any, chains: list[Chain], seed: int) -> list[Chain]:
    """Keep the model's own parameters, add those it derives, and undo switching within chains."""
    traces = []
    for number, chain in enumerate(chains):
        rng = np.random.default_rng(chain_key(seed, number))
        values = chain.trace | model.derive(data, chain.trace, rng)
        traces.append({name: values[name] for name in model.variables})
    pairs = zip(chains, align_traces(model, traces), strict=True)
    return [dataclasses.replace(chain, trace=trace) for chain, trace in pairs]

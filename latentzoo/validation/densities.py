"""Do a model's NumPyro and PyMC declarations and its simulator describe one distribution?"""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from latentzoo.data.checks import check_probability, whole_number
from latentzoo.inference.protocols import Arrays, Declared
from latentzoo.inference.results.diagnostics import flatten
from latentzoo.inference.runtime.chains import row, stack
from latentzoo.kernels.isolation import isolated
from latentzoo.models.base import resolve_seed
from latentzoo.validation.differences import compare_draws
from latentzoo.validation.protocols import Checkable, need
from latentzoo.validation.quantities import case_seeds, true_values
from latentzoo.validation.report import LEVEL, ShortReport

_POINTS, _TOLERANCE = 10, 1e-6


@isolated
def check_densities(
    model: Any, *, draws: int = 1000, seed: int | None = None, level: float = LEVEL
) -> ShortReport:
    """Test the two declarations against each other, the textbook likelihood and the simulator.

    On the checking case, at ten draws from the prior, the two log joints must be equal, and
    NumPyro's likelihood must equal the model's `log_likelihood`, to six digits. The parameters of
    `draws` simulations must also be distributed as NumPyro's prior draws are.

    Examples
    --------
    >>> import latentzoo as lz
    >>> lz.check_densities(lz.MarkovChain(), draws=200, seed=0).verdict
    'agree'
    """
    need(model, Checkable, "check_densities")
    need(model, Declared, "check_densities")
    check_probability("level", level)
    seed = resolve_seed(seed)
    *seeds, last = case_seeds(seed, whole_number("draws", draws, least=20) + 1)
    simulations = [model.checking_case(one)[1] for one in seeds]
    model, simulation = model.checking_case(last)
    model, data, _ = model.prepare(simulation.data, None, None)

    prior, latent, joint, likelihood = _in_numpyro(model.to_numpyro(data), draws, last)
    points = row(prior, slice(_POINTS))
    in_pymc = _in_pymc(
        model.to_pymc(data), [row({n: points[n] for n in latent}, i) for i in range(_POINTS)]
    )
    params = points | model.derive(data, points, np.random.default_rng(seed))
    gaps = {
        "PyMC's log joint against NumPyro's": _gap(in_pymc, joint),
        "NumPyro's likelihood against the textbook": _gap(
            likelihood, model.log_likelihood(data, params)
        ),
    }
    rows = {name: (gap, "agree" if gap < _TOLERANCE else "disagree") for name, gap in gaps.items()}

    simulated = stack([true_values(model, one) for one in simulations])
    names = [name for name in simulated if name in prior]
    (a, labels), (b, _) = (
        flatten(
            xr.Dataset({n: (("chain", "draw", f"{n}_"), x[n].reshape(1, draws, -1)) for n in names})
        )
        for x in (simulated, prior)
    )
    same = compare_draws(np.arcsinh(a), np.arcsinh(b), labels, level, independent=True)
    rows["NumPyro's prior against the simulator"] = same.table["bias"].abs().max(), same.verdict

    table = pd.DataFrame.from_dict(rows, orient="index", columns=["difference", "verdict"])
    if wrong := table.index[table["verdict"] == "disagree"].tolist():
        return ShortReport("disagree", f"These differ: {'; '.join(wrong)}.", table)
    reason = f"The log densities match to six digits. As for the priors: {same.reason}"
    return ShortReport(same.verdict, reason, table)


def _gap(one: np.ndarray, other: np.ndarray) -> float:
    return float(np.max(np.abs(one - other) / np.maximum(np.abs(other), 1)))


def _in_numpyro(declaration: Any, draws: int, seed: int) -> tuple[Arrays, list[str], Any, Any]:
    """Return prior draws, the latent sites, and at the first draws the log joint and likelihood."""
    import jax
    from numpyro import handlers
    from numpyro.infer.util import compute_log_probs

    latent: list[str] = []

    def one(key: Any, with_density: bool) -> Any:
        logs, trace = compute_log_probs(handlers.seed(declaration, key), (), {}, {})
        observed = [name for name in logs if trace[name]["is_observed"]]
        latent[:] = [name for name in logs if name not in observed]
        if with_density:
            return sum(logs.values()), sum(logs[name] for name in observed)
        kept = (n for n, site in trace.items() if n in latent or site["type"] == "deterministic")
        return {name: trace[name]["value"] for name in kept}

    def every(keys: Any) -> Any:
        values = jax.lax.map(lambda key: one(key, False), keys)
        return values, jax.lax.map(lambda key: one(key, True), keys[:_POINTS])

    with jax.enable_x64(True):
        prior, (joint, likelihood) = jax.device_get(
            jax.jit(every)(jax.random.split(jax.random.key(seed), draws))
        )
    return prior, latent, joint, likelihood


def _in_pymc(declaration: Any, points: list[Arrays]) -> np.ndarray:
    from pymc.model.transform.conditioning import remove_value_transforms

    plain = remove_value_transforms(declaration)
    if (own := {value.name for value in plain.value_vars}) != set(points[0]):
        raise ValueError(f"PyMC samples {sorted(own)}, but NumPyro {sorted(points[0])}")
    logp = plain.compile_logp(mode="FAST_COMPILE")
    return np.array([logp(point) for point in points])

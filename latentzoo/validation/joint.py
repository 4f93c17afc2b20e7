"""Geweke's (2004) test that a Gibbs sampler and the simulator have one joint distribution."""

from typing import Any

import numpy as np

from latentzoo.data.checks import check_probability, whole_number
from latentzoo.inference import Gibbs
from latentzoo.inference.engines import check_supported
from latentzoo.inference.protocols import Arrays
from latentzoo.inference.runtime.chains import chain_key, stack
from latentzoo.kernels.isolation import isolated
from latentzoo.models.base import resolve_seed
from latentzoo.validation.differences import Comparison, compare_draws
from latentzoo.validation.protocols import Checkable, need
from latentzoo.validation.quantities import case_seeds, measure, true_values
from latentzoo.validation.report import LEVEL

_SWEEPS = 5  # between new data sets; a sampler may update its hyperparameters no more often


@isolated
def geweke(
    model: Any,
    *,
    method: str | None = None,
    rounds: int = 3000,
    seed: int | None = None,
    level: float = LEVEL,
) -> Comparison:
    """Alternate a Gibbs sampler with redrawing its data, and test that the prior comes out.

    It runs on the model's tiny checking case. A wrong conditional makes the chain drift from the
    prior, even if its effect on any one posterior is small. In the table, "first" is the simulator
    and "second" the chain, and the values are inverse hyperbolic sines, which tame heavy tails.

    Examples
    --------
    >>> import latentzoo as lz
    >>> lz.geweke(lz.PLSA(2), rounds=500, seed=0).verdict
    'agree'
    """
    need(model, Checkable, "geweke")
    check_supported(model, Gibbs())
    check_probability("level", level)
    if "geweke" in model.skipped_checks:
        raise ValueError(f"Geweke's test does not apply to {model!r}, whose data vary in shape")
    seed = resolve_seed(seed)
    *seeds, last = case_seeds(seed, whole_number("rounds", rounds, least=20) + 1)
    model, simulation = (kind := model).checking_case(last, tiny=True)
    simulations = [kind.checking_case(one, tiny=True)[1] for one in seeds]
    forward = [(one.data, true_values(model, one)) for one in simulations]

    key, rng, chain, saved = chain_key(seed, 0), np.random.default_rng(seed), [], None
    model, data, _ = model.prepare(simulation.data, None, None)
    for number in range(rounds + rounds // 20):
        sampler = model.gibbs_sampler(data, method, None)
        sweeps = range(_SWEEPS * number, _SWEEPS * (number + 1))
        state, draw = sampler.draw(sampler.step(sampler.init(key, saved), key, sweeps), True)
        saved, values = sampler.save(state), draw.values | draw.snapshot
        for name in [name for name in model.variables if name not in values]:
            values[name] = model.conditional(data, name, {})(values, rng, 1)[0]
        chain.append((data, {name: values[name] for name in model.variables}))
        data = model.redraw(data, values, rng)

    (a, names), (b, _) = _measure(model, forward), _measure(model, chain[-rounds:])
    return compare_draws(np.arcsinh(a)[None], np.arcsinh(b)[None], names, level)


def _measure(model: Any, pairs: list[tuple[Any, Arrays]]) -> Any:
    likelihoods = [model.log_likelihood(data, stack([params]))[0] for data, params in pairs]
    return measure(model, stack([params for _, params in pairs]), likelihoods)

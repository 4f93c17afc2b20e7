"""Effective samples a second from Gibbs and NUTS, beside a plain NumPyro logsumexp model.

All run one chain with the same priors, from the same start, with the engines' default numbers of
draws. Sampling includes the warm-up.
"""

import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import numpyro
import xarray as xr
from common import print_row, print_setting
from numpyro import distributions as dist

import latentzoo as lz
from latentzoo.inference.results.compat import arviz

STATES, STEPS, DRAWS, WARMUP, SEEDS = 5, 2000, 1000, 500, 4
NAMES = ("initial", "transition", "means", "covariances")


def plain(data: np.ndarray, prior: lz.Gaussian) -> Any:
    """Return the model as it is usually written, differentiated through its scan."""

    def model() -> None:
        initial = numpyro.sample("initial", dist.Dirichlet(jnp.ones(STATES)))
        with numpyro.plate("state", STATES):
            transition = numpyro.sample("transition", dist.Dirichlet(jnp.ones(STATES)))
            means = numpyro.sample("means", dist.Normal(prior.centre, prior.spread))
            half = prior.strength / 2
            variances = numpyro.sample(
                "covariances", dist.InverseGamma(half, half * prior.variance)
            )
        table, moves = (
            dist.Normal(means, jnp.sqrt(variances)).log_prob(data[:, None]),
            jnp.log(transition),
        )

        def step(message: Any, row: Any) -> Any:
            return jax.nn.logsumexp(message[:, None] + moves, axis=0) + row, None

        last, _ = jax.lax.scan(step, jnp.log(initial) + table[0], table[1:])
        numpyro.factor("observations", jax.nn.logsumexp(last))

    return model


def run_plain(data: np.ndarray, start: Any, seed: int) -> tuple[Any, float]:
    """Return the draws, and when compiling ended."""
    values = {name: start.params[name].values for name in NAMES}
    init = numpyro.infer.init_to_value(values=values | {"initial": np.full(STATES, 1 / STATES)})
    kernel = numpyro.infer.NUTS(plain(data, start.model.emission), init_strategy=init)
    first = kernel.init(jax.random.key(seed), WARMUP, model_args=(), model_kwargs={})
    constrain = kernel.postprocess_fn((), {})

    def step(state: Any, _: None) -> Any:
        state = kernel.sample(state, (), {})
        return state, constrain(state.z)

    chain = jax.jit(lambda state: jax.lax.scan(step, state, length=WARMUP + DRAWS)[1])
    compiled, ready = chain.lower(first).compile(), time.perf_counter()
    return {name: np.asarray(draws)[WARMUP:] for name, draws in compiled(first).items()}, ready


class Stamped(ThreadPoolExecutor):
    """One thread that notes when it is first given work."""

    began = 0.0

    def submit(self, *args: Any) -> Any:
        self.began = self.began or time.perf_counter()
        return super().submit(*args)


def run_ours(data: np.ndarray, start: Any, seed: int, kind: Any) -> tuple[Any, float]:
    engine = kind(draws=DRAWS, warmup=WARMUP, chains=1)
    with Stamped(1) as executor:
        fit = start.model.fit(data, engine, init=start, seed=seed, executor=executor)
    return {name: draws.values for name, draws in fit.draws.get(NAMES).items()}, executor.began


def least_ess(draws: dict[str, np.ndarray]) -> float:
    """Return the smallest bulk ESS over all parameters."""
    columns = np.concatenate([draws[name].reshape(2, DRAWS // 2, -1) for name in NAMES], axis=-1)
    return float(arviz().ess(xr.Dataset({"x": (("chain", "draw", "column"), columns)}))["x"].min())


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    print_setting("numpyro")
    truth = lz.HMM(STATES).with_params(
        initial=np.full(STATES, 1 / STATES),
        transition=0.8 * np.eye(STATES) + 0.2 / STATES,
        means=6.0 * np.arange(STATES),
        covariances=1,
    )
    runs = {
        "Plain NumPyro": run_plain,
        "NUTS": lambda *inputs: run_ours(*inputs, lz.NUTS),
        "Gibbs": lambda *inputs: run_ours(*inputs, lz.Gibbs),
    }
    results: dict[str, list[tuple[float, ...]]] = {name: [] for name in runs}
    for seed in range(SEEDS):
        data = np.asarray(truth.sample(STEPS, seed=seed).data)
        start = lz.HMM(STATES).fit(data, seed=seed)
        for name, run in runs.items():
            began, (draws, ready), ended = (
                time.perf_counter(),
                run(data, start, seed),
                time.perf_counter(),
            )
            results[name].append((ready - began, ended - ready, least_ess(draws)))
    print_row(
        "Sampler", "Compiling, s", "Sampling, s", "Least ESS", "Times plain", "With compiling"
    )
    print_row(*["---"] * 6)
    means = {name: np.mean(rows, axis=0) for name, rows in results.items()}
    rates = {name: ess / np.array([b, a + b]) for name, (a, b, ess) in means.items()}
    for name, (compiling, sampling, ess) in means.items():
        ratios = (f"{ratio:.1f}" for ratio in rates[name] / rates["Plain NumPyro"])
        print_row(name, f"{compiling:.1f}", f"{sampling:.1f}", f"{ess:,.0f}", *ratios)


if __name__ == "__main__":
    main()

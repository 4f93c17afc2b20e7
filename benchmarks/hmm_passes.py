"""Scoring, Viterbi, smoothing and an EM step through the public API, beside hmmlearn and dynamax.

Usage: python benchmarks/hmm_passes.py [--no-dynamax] [long] [ragged] [short] [STATES ...]
"""

import logging
import sys
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from common import print_row, print_setting, timed
from hmmlearn import hmm

import latentzoo as lz

VERBS = ("score", "decode", "smooth", "EM step")
SHAPES = ("long", "ragged", "short")
SYMBOLS, ITERATIONS, PEER_ITERATIONS = 12, 10, 2
Calls = dict[str, Callable[[], Any]]


def problem(kind: str, size: int, shape: str) -> tuple[dict[str, Any], list[np.ndarray]]:
    """Draw parameters, and sequences from them."""
    rng = np.random.default_rng(size)
    params = {
        "initial": rng.dirichlet(np.full(size, 5)),
        "transition": 0.7 * np.eye(size) + 0.3 * rng.dirichlet(np.ones(size), size),
    }
    if kind == "categorical":
        params["symbol_probs"] = rng.dirichlet(np.ones(SYMBOLS), size)
    else:
        params |= {"means": 2.0 * np.arange(size), "covariances": rng.uniform(0.5, 1.5, size)}
    lengths = {
        "long": [1_000_000 if size < 64 else 100_000],
        "ragged": rng.integers(5, 51, 10_000).tolist(),
        "short": [100],
    }[shape]
    data = lz.HMM(size, kind).with_params(**params).sample(lengths, seed=0).data
    return params, np.split(np.asarray(data), data.offsets[1:-1])


def ours(kind: str, params: dict[str, Any], parts: list[np.ndarray]) -> Calls:
    model = lz.HMM(
        len(params["initial"]), lz.Categorical(symbols=SYMBOLS) if kind == "categorical" else kind
    )
    fit, data = model.with_params(**params), parts if len(parts) > 1 else parts[0]
    engine = lz.EM(max_iterations=ITERATIONS, tolerance=0)
    return {
        "score": lambda: fit.score(data),
        "decode": lambda: fit.decode(data),
        "smooth": lambda: fit.smooth(data),
        "EM step": lambda: model.fit(data, engine, init=params, seed=0),
    }


def hmmlearn(
    kind: str, params: dict[str, Any], parts: list[np.ndarray], way: str, iterations: int
) -> Calls:
    data, lengths = np.concatenate(parts)[:, None], list(map(len, parts))
    options: Any = {"implementation": way, "init_params": "", "n_iter": iterations, "tol": -np.inf}

    def make() -> Any:
        if kind == "categorical":
            model = hmm.CategoricalHMM(len(params["initial"]), n_features=SYMBOLS, **options)
            model.emissionprob_ = params["symbol_probs"]
        else:
            model = hmm.GaussianHMM(len(params["initial"]), **options)
            model.means_, model.covars_ = params["means"][:, None], params["covariances"][:, None]
        model.startprob_, model.transmat_ = params["initial"], params["transition"]
        return model

    model = make()
    return {
        "score": lambda: model.score(data, lengths),
        "decode": lambda: model.decode(data, lengths),
        "smooth": lambda: model.predict_proba(data, lengths),
        "EM step": lambda: make().fit(data, lengths),
    }


def dynamax(kind: str, params: dict[str, Any], parts: list[np.ndarray], iterations: int) -> Calls:
    """Its compiled message passing alone, on device arrays, with an E-step for the EM step.

    It has no ragged input, so sequences are padded with steps that carry no evidence.
    """
    from dynamax.hidden_markov_model import inference

    longest = max(map(len, parts))
    data = jnp.array(np.array([np.pad(part, (0, longest - len(part))) for part in parts]))
    real = jnp.array(np.arange(longest) < np.array(list(map(len, parts)))[:, None])

    def compiled(function: Callable[..., Any], times: int = 1) -> Callable[[], Any]:
        def one(params: Any, values: Any, real: Any) -> Any:
            if kind == "categorical":
                table = jnp.log(params["symbol_probs"]).T[values]
            else:
                sd = jnp.sqrt(params["covariances"])
                table = jax.scipy.stats.norm.logpdf(values[:, None], params["means"], sd)
            return function(params["initial"], params["transition"], table * real[:, None])

        call = jax.jit(
            jax.vmap(one, (None, 0, 0)) if len(parts) > 1 else lambda p, x, r: one(p, x[0], r[0])
        )
        on_device = jax.device_put(params)
        call = call.lower(on_device, data, real).compile()
        return lambda: [jax.block_until_ready(call(on_device, data, real)) for _ in range(times)]

    def e_step(*inputs: Any) -> Any:
        posterior = inference.hmm_two_filter_smoother(*inputs)
        return posterior.smoothed_probs, posterior.trans_probs

    return {
        "score": compiled(lambda *inputs: inference.hmm_filter(*inputs).marginal_loglik),
        "decode": compiled(inference.hmm_posterior_mode),
        "smooth": compiled(lambda *inputs: inference.hmm_smoother(*inputs).smoothed_probs),
        "EM step": compiled(e_step, iterations),
    }


def best_times(calls: list[Callable[[], Any]], budget: float = 1.0) -> list[float]:
    """Time the calls in turn and keep each one's best. One of over two seconds runs only once."""
    calls[0]()  # ours compiles on first use
    best = np.array([timed(call)[0] for call in calls])
    quick, spent, rounds = np.flatnonzero(best < 2), 0.0, 0
    while rounds < 3 or (spent < budget and rounds < 300):
        times = [timed(calls[i])[0] for i in quick]
        best[quick], spent, rounds = np.minimum(best[quick], times), spent + sum(times), rounds + 1
    return best.tolist()


def main() -> None:
    jax.config.update("jax_enable_x64", True)
    logging.getLogger("hmmlearn").setLevel(logging.ERROR)
    with_dynamax = "--no-dynamax" not in sys.argv
    print_setting("hmmlearn", "dynamax")
    print("Our nanoseconds a step, then how many times as long hmmlearn / dynamax take.\n")
    print_row("Data", "States", *VERBS)
    print_row(*["---"] * 6)
    for shape in [name for name in SHAPES if name in sys.argv] or SHAPES:
        for kind in ("categorical", "gaussian"):
            for size in [int(n) for n in sys.argv[1:] if n.isdigit()] or (2, 4, 16, 64):
                params, parts = problem(kind, size, shape)
                # Where hmmlearn's set-up is lost in its iterations, fewer of them are timed.
                is_quick = shape == "short" or (shape == "long" and size <= 4)
                count = ITERATIONS if is_quick else PEER_ITERATIONS
                rivals = [
                    ours(kind, params, parts),
                    hmmlearn(kind, params, parts, "scaling", count),
                ]
                np.testing.assert_allclose(*(calls["score"]() for calls in rivals), rtol=1e-10)
                logs = [hmmlearn(kind, params, parts, "log", count)] * (
                    size <= 4
                )  # far slower beyond
                others = (
                    [dynamax(kind, params, parts, count)]
                    if with_dynamax and shape != "short"
                    else []
                )
                cells = []
                for verb in VERBS:
                    own, *rest = best_times([calls[verb] for calls in rivals + logs + others])
                    peers = [min(rest[: 1 + len(logs)]), *rest[1 + len(logs) :]]
                    steps = sum(map(len, parts)) * (ITERATIONS if verb == "EM step" else 1)
                    share = count / ITERATIONS if verb == "EM step" else 1
                    ratios = " / ".join(f"{time / share / own:.1f}" for time in peers)
                    cells.append(f"{own / steps * 1e9:,.0f}: {ratios}")
                print_row(f"{shape}, {kind}", size, *cells)


if __name__ == "__main__":
    main()

"""Options and habits that the commands share."""

import dataclasses
import functools
import inspect
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

import latentzoo as lz


def option(help: str, panel: str | None = None) -> Any:
    """Describe an option."""
    return typer.Option(help=help, rich_help_panel=panel)


FitPath = Annotated[Path, typer.Argument(help="A saved fit.")]
Scheduler = Annotated[
    str | None, option("Run on the Dask cluster whose scheduler has this address.", "Run")
]
Seed = Annotated[int, option("The same seed gives the same result.")]
Columns = Annotated[
    list[str] | None, option("A column to model; repeat it for several.", "Reading")
]
Encoding = Annotated[str, option("The text encoding.", "Reading")]


def cluster(scheduler: str | None) -> Any:
    """Return a context that gives a Dask client, or None if there is no address."""
    from latentzoo.data.cluster import connect

    return nullcontext() if scheduler is None else connect(scheduler)


def given(**options: Any) -> dict[str, Any]:
    """Return the options that the user set."""
    return {name: value for name, value in options.items() if value is not None}


def with_options(**groups: Callable[..., Any]) -> Callable[..., Any]:
    """Give a command the options of each group, and pass it the group's result under that name."""

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        own = [p for p in inspect.signature(command).parameters.values() if p.name not in groups]
        shared = {name: inspect.signature(group).parameters for name, group in groups.items()}

        @functools.wraps(command)
        def run(**options: Any) -> Any:
            results = {
                name: groups[name](**{n: options[n] for n in shared[name]}) for name in groups
            }
            return command(**{p.name: options[p.name] for p in own}, **results)

        every = {p.name: p for p in [*own, *(p for some in shared.values() for p in some.values())]}
        flat = [p.replace(kind=p.KEYWORD_ONLY) for p in every.values()]
        run.__signature__ = inspect.Signature(flat)  # type: ignore[attr-defined]
        run.__annotations__ = {p.name: p.annotation for p in flat}
        return run

    return decorate


def engine_options(
    engine: Annotated[str | None, option("gibbs, nuts, vi, em, map or direct.", "Engine")] = None,
    backend: Annotated[str | None, option("numpyro, pymc, or for LDA's VI jax.", "Engine")] = None,
    method: Annotated[str | None, option("Which of a model's Gibbs samplers.", "Engine")] = None,
    draws: Annotated[int | None, option("Exactly this many draws a chain.", "Engine")] = None,
    warmup: Annotated[int | None, option("Sweeps of warm-up.", "Engine")] = None,
    thin: Annotated[int | None, option("Sweeps a draw.", "Engine")] = None,
    chains: Annotated[int | None, option("Independent chains.", "Engine")] = None,
    blocks: Annotated[int | None, option("Threads for each chain of topics.", "Engine")] = None,
    restarts: Annotated[int | None, option("Starts for EM.", "Engine")] = None,
    batch_size: Annotated[int | None, option("Documents in a step of VI.", "Engine")] = None,
) -> Callable[[Any, Any], Any]:
    """Return a function from a model and data to their default engine, with these changes."""
    from latentzoo.data.checks import check_choice
    from latentzoo.inference.engines import Engine, of_fixed_length

    options = given(backend=backend, method=method, restarts=restarts, batch_size=batch_size)
    options |= given(draws=draws, warmup=warmup, thin=thin, chains=chains, blocks=blocks)
    kinds = {kind.__name__.lower(): kind for kind in get_args(Engine)}
    if engine is not None:
        check_choice("--engine", engine := engine.lower(), kinds)

    def choose(model: Any, data: Any, strict: bool = True) -> Any:
        usual = lz.Gibbs() if isinstance(data, lz.Shards) else model.default_engine(data)
        chosen = usual if engine is None or isinstance(usual, kinds[engine]) else kinds[engine]()
        own = options.keys() & {field.name for field in dataclasses.fields(chosen)}
        if strict and (unused := options.keys() - own):
            name = type(chosen).__name__.lower()
            raise ValueError(f"--{min(unused).replace('_', '-')} does not apply to --engine {name}")
        chosen = of_fixed_length(chosen) if "draws" in own else chosen
        return dataclasses.replace(chosen, **{name: options[name] for name in own})

    return choose

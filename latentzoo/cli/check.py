"""The matrix of models by engines and checks."""

import os
from contextlib import nullcontext
from typing import Annotated, Any

import typer

import latentzoo as lz
from latentzoo.cli.common import Seed, option
from latentzoo.cli.output import Json, print_report


def _take_cores(counter: Any, workers: int) -> None:
    """Keep a worker to its share of the cores, or every worker would start a thread for each."""
    with counter.get_lock():
        counter.value = (number := counter.value) + 1
    if (
        hasattr(os, "sched_setaffinity")
        and len(cores := sorted(os.sched_getaffinity(0))) >= workers
    ):
        os.sched_setaffinity(0, cores[number % workers :: workers])


def check(
    models: Annotated[list[str] | None, typer.Argument(help="By default, every model.")] = None,
    quick: Annotated[bool, option("Only densities, Geweke's test and enumeration.")] = False,
    workers: Annotated[int | None, option("Processes; by default a core each, up to 4.")] = None,
    seed: Seed = 0,
    json: Json = False,
) -> None:
    """Check every engine against the others. Exit with 1 unless all the exact ones pass."""
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    from latentzoo.data.checks import whole_number
    from latentzoo.kernels.threads import num_cores

    workers = min(4, num_cores()) if workers is None else whole_number("--workers", workers)
    # Each process that starts JAX would otherwise claim 75% of a GPU's memory.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    spawn = multiprocessing.get_context("spawn")
    options = workers, spawn, _take_cores, (spawn.Value("i"), workers)
    pool = ProcessPoolExecutor(*options) if workers > 1 else nullcontext()
    with pool as executor:
        names = [name.lower() for name in models or ()]
        report = lz.check_zoo(names, quick=quick, seed=seed, executor=executor)
    print_report(report, json, seed=seed)
    if not report.passed:
        raise typer.Exit(1)

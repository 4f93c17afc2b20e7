"""The one way from a model, data and engine to a fit, for new runs and resumed ones."""

import dataclasses
from collections.abc import Callable
from typing import Any

from latentzoo.data.outputs import PathLike
from latentzoo.inference.runtime.chains import Chain, Options, Saver
from latentzoo.inference.runtime.checkpoints import Checkpoint
from latentzoo.inference.runtime.limits import refuse_beyond_memory


def begin_checkpoint(
    checkpoint: PathLike | Checkpoint | None, stamps: frozenset[str] = frozenset()
) -> Checkpoint | None:
    """Take ``fit``'s option, and refuse a path that cannot be written."""
    if checkpoint is None:
        return None
    checkpoint = checkpoint if isinstance(checkpoint, Checkpoint) else Checkpoint(checkpoint)
    checkpoint.begin(stamps)
    return checkpoint


def run(model: Any, data: Any, engine: Any, options: Options, checkpoint: Checkpoint | None) -> Any:
    """Run an engine, and return the fit."""

    is_shared = any(chain.has_shared_start for chain in options.earlier) or (
        options.init is not None and model.is_a_start(options.init)
    )

    def as_fit(chains: list[Chain], ended: str) -> Any:
        chains = [dataclasses.replace(chain, has_shared_start=is_shared) for chain in chains]
        return model.fit_type(model, data, engine, options.seed, chains, ended)

    def sample(options: Options) -> tuple[list[Chain], str]:
        chains, ended = engine.run(model, data, options)
        while ended == "completed" and getattr(engine, "max_draws", None):
            try:
                longer = engine.extension(as_fit(chains, ended))
            except KeyboardInterrupt:
                return chains, "interrupted"
            if longer is None:
                break
            chains, ended = longer.run(model, data, options._replace(earlier=chains))
        return chains, ended

    if hasattr(engine, "check_size"):  # first, because more memory would not help
        engine.check_size(model, data)
    advice = "use fewer chains, topics or states, or less data"
    refuse_beyond_memory(model.memory_needed(data, engine), "this fit", advice)
    return run_saving(sample, as_fit, options, checkpoint)


def run_saving(
    sample: Callable[[Options], tuple[list[Chain], str]],
    as_fit: Callable[[list[Chain], str], Any],
    options: Options,
    checkpoint: Checkpoint | None,
) -> Any:
    """Make a fit of the chains that `sample` returns, saving it along the way if asked to."""
    if checkpoint is None:
        return as_fit(*sample(options))
    saver = Saver(
        checkpoint.is_due, lambda make: checkpoint.save(lambda: as_fit(make(), "interrupted"))
    )
    fit = as_fit(*sample(options._replace(saver=saver)))
    checkpoint.save(lambda: fit)
    return fit

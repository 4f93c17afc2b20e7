"""The one way from a model, data and engine to a fit, for new runs and resumed ones."""

from typing import Any

from latentzoo.data.outputs import PathLike
from latentzoo.inference.chains import Chain, Options, Saver
from latentzoo.inference.checkpoints import Checkpoint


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

    def as_fit(chains: list[Chain], ended: str) -> Any:
        return model.fit_type(model, data, engine, options.seed, chains, ended)

    if checkpoint is None:
        return as_fit(*engine.run(model, data, options))
    saver = Saver(
        checkpoint.is_due, lambda make: checkpoint.save(lambda: as_fit(make(), "interrupted"))
    )
    fit = as_fit(*engine.run(model, data, options._replace(saver=saver)))
    checkpoint.save(lambda: fit)
    return fit

"""Refuse at once a problem that an engine could not finish, or whose draws would not fit."""

from typing import Any, NamedTuple

from latentzoo.inference.protocols import Declared, MeanField, SupportsGibbs, lacking, sizes
from latentzoo.inference.runtime import memory
from latentzoo.kernels.threads import num_cores

MAX_DRAW_BYTES = 2**30
_NEGLIGIBLE_BYTES = 2**24


class Footprint(NamedTuple):
    """The bytes that an engine works in, apart from its draws and the results."""

    shared: float = 0
    each_chain: float = 0
    each_worker: float = 0  # that is running a chain or a restart

    def total(self, engine: Any) -> float:
        """Return the bytes for all of an engine's chains or restarts."""
        chains = getattr(engine, "chains", 1)
        workers = min(num_cores(), getattr(engine, "restarts", chains))
        return self.shared + chains * self.each_chain + workers * self.each_worker


def refuse_beyond_memory(need: float, what: str, advice: str = "") -> None:
    """Raise a ValueError if this many more bytes would not fit in memory."""
    if need > _NEGLIGIBLE_BYTES and need > (room := memory.available_bytes()):
        raise ValueError(
            f"{what} needs about {need / 2**30:,.2f} GiB of memory, and {room / 2**30:,.2f} GiB is "
            f"available{advice and '; '}{advice}"
        )


def refuse_large(
    engine: str, model: Declared, data: Any, draws: int, most_parameters: int, most_cost: int
) -> None:
    """Raise a ValueError if a problem is too large for an engine that follows gradients."""
    parameters, cost = sum(sizes(model, data).values()), model.gradient_cost(data)
    if parameters > most_parameters or cost > most_cost:
        advice = "Subsample" if lacking(model, SupportsGibbs) else "Use Gibbs(), which is exact"
        advice += ', or VI(backend="jax")' * (not lacking(model, MeanField))
        raise ValueError(
            f"this problem is too large for {engine}: {parameters:,} parameters and {cost:,} "
            f"operations a gradient, against limits of {most_parameters:,} and {most_cost:,}. "
            f"{advice}."
        )
    refuse_many_draws(parameters, draws)


def refuse_many_draws(parameters: int, draws: int) -> None:
    """Raise a ValueError if the draws would take over 1 GiB."""
    if 8 * parameters * draws > MAX_DRAW_BYTES:
        raise ValueError(
            f"{draws:,} draws of {parameters:,} parameters would take over 1 GiB; "
            f"ask for at most {MAX_DRAW_BYTES // (8 * parameters):,} in all"
        )


def refuse_many_monitored(model: Any, data: Any, draws: int) -> None:
    """Refuse a run whose draws of the monitored variables would be too many to keep."""
    size_of = sizes(model, data)
    refuse_many_draws(sum(size_of[name] for name in model.monitored), draws)

"""The engines: small immutable sets of options that know how to run a model."""

import dataclasses
from typing import Any, get_args

from latentzoo.inference.engines.declarations import BACKENDS, complete
from latentzoo.inference.engines.direct import Direct, Given
from latentzoo.inference.engines.maximising import EM, MAP
from latentzoo.inference.engines.sampling import NUTS, Gibbs
from latentzoo.inference.engines.variational import VI
from latentzoo.inference.protocols import lacking

__all__ = [
    "BACKENDS",
    "EM",
    "ENGINES",
    "MAP",
    "NUTS",
    "VI",
    "Direct",
    "Engine",
    "Gibbs",
    "Given",
    "check_supported",
    "complete",
    "is_exact",
    "of_fixed_length",
    "supports",
]

Engine = Gibbs | NUTS | VI | EM | MAP | Direct
_RUNNABLE = get_args(Engine)
ENGINES: dict[str, type] = {engine.__name__: engine for engine in (*_RUNNABLE, Given)}


def is_exact(engine: Any) -> bool:
    """Tell whether an engine draws from the posterior itself."""
    return isinstance(engine, Gibbs | NUTS | Direct)


def of_fixed_length(engine: Any) -> Any:
    """Return the engine without leave to sample on. A check must not depend on how a run went."""
    return dataclasses.replace(engine, max_draws=None) if isinstance(engine, Gibbs) else engine


def supports(model: Any, kind: Any) -> bool:
    """Tell whether a model can be fitted by this class of engine."""
    return kind in _RUNNABLE and not lacking(model, kind.requires) and kind not in model.lacks


def check_supported(model: Any, engine: Any) -> None:
    """Raise a ValueError that lists the model's engines unless this is one of them."""
    if not supports(model, type(engine)):
        names = ", ".join(f"{kind.__name__}()" for kind in _RUNNABLE if supports(model, kind))
        raise ValueError(f"{type(model).__name__} can be fitted by {names}, not by {engine!r}")

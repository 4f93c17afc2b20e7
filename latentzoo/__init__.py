"""Latent-variable models with fast samplers, PPL declarations, and checks that they agree.

Names are imported on first use, so ``import latentzoo`` alone loads nothing heavy, and reading
data does not load JAX.
"""

from collections.abc import Iterator
from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

from latentzoo._version import __version__ as __version__

if TYPE_CHECKING:
    from latentzoo.data import *  # noqa: F403
    from latentzoo.inference import *  # noqa: F403
    from latentzoo.models import *  # noqa: F403
    from latentzoo.validation import *  # noqa: F403

_PACKAGES = ("data", "inference", "models", "validation")


def _packages() -> Iterator[ModuleType]:
    return (import_module(f"{__name__}.{name}") for name in _PACKAGES)


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted(one for package in _packages() for one in package.__all__)
    for package in () if name.startswith("_") else _packages():
        if name in package.__all__:
            return globals().setdefault(name, getattr(package, name))
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return [*__getattr__("__all__"), "__version__"]

"""Latent-variable models with fast samplers, PPL declarations, and checks that they agree.

Names are imported on first use, so ``import latentzoo`` alone loads nothing heavy.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from latentzoo._version import __version__ as __version__

if TYPE_CHECKING:
    from latentzoo.data import *  # noqa: F403
    from latentzoo.inference import *  # noqa: F403
    from latentzoo.models import *  # noqa: F403
    from latentzoo.validation import *  # noqa: F403

_PACKAGES = ("data", "inference", "models", "validation")


def _exports() -> dict[str, Any]:
    packages = [import_module(f"{__name__}.{name}") for name in _PACKAGES]
    return {name: getattr(package, name) for package in packages for name in package.__all__}


def __getattr__(name: str) -> Any:
    if name == "__all__":
        return sorted(_exports())
    if not name.startswith("_"):
        globals().update(_exports())
        if name in globals():
            return globals()[name]
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*_exports(), "__version__"])

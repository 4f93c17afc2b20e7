"""Import an optional dependency, or say how to install it."""

import importlib
from typing import Any


def import_extra(module: str, *, extra: str, purpose: str, package: str | None = None) -> Any:
    """Import a module that one of latentzoo's extras provides.

    Parameters
    ----------
    module : str
    extra : str
        The extra's name in ``pyproject.toml``.
    purpose : str
        What needs the module, to begin the message with: "Korean text", "reading Parquet".
    package : str, optional
        What to give ``pip install``, if that is not the module's name.

    Examples
    --------
    >>> import_extra("no_such_module", extra="ko", purpose="Korean text", package="kiwipiepy")
    Traceback (most recent call last):
    ModuleNotFoundError: Korean text needs an extra: run `pip install kiwipiepy`, or \
`pip install ".[ko]"` in a checkout
    """
    top = module.partition(".")[0]
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != top:
            raise
        raise ModuleNotFoundError(
            f"{purpose} needs an extra: run `pip install {package or top}`, or "
            f'`pip install ".[{extra}]"` in a checkout',
            name=top,
        ) from None

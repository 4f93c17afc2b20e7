"""Run our code under the settings that it was written for, and leave the caller's as they were.

`isolated` wraps a function, and `isolate_methods` a class. Every model and every fit is wrapped
when its model's class is defined, and so is each task that we hand to another thread.
"""

import functools
import inspect
import threading
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, nullcontext
from typing import Any, TypeVar, cast

import numpy as np

from latentzoo.kernels.blas import one_blas_thread

Function = TypeVar("Function", bound=Callable[..., Any])

# JAX's defaults for the settings that change a result or refuse valid code. Its devices, caches and
# logging stay the caller's, and code that needs 64 bits asks for them itself.
_JAX_DEFAULTS = {
    "jax_check_tracer_leaks": False,
    "jax_debug_infs": False,
    "jax_debug_key_reuse": False,
    "jax_debug_nans": False,
    "jax_default_matmul_precision": None,
    "jax_default_prng_impl": "threefry2x32",
    "jax_disable_jit": False,
    "jax_enable_custom_prng": False,
    "jax_high_dynamic_range_gumbel": False,
    "jax_legacy_prng_key": "allow",
    "jax_numpy_dtype_promotion": "standard",
    "jax_numpy_rank_promotion": "allow",
    "jax_random_seed_offset": 0,
    "jax_threefry_partitionable": True,
    "jax_transfer_guard_device_to_device": "allow",
    "jax_transfer_guard_device_to_host": "allow",
    "jax_transfer_guard_host_to_device": "allow",
}
_WRAPPED_SPECIAL_METHODS = ("__init__", "__repr__", "_repr_html_")


class _Thread(threading.local):
    is_isolated = False


_thread = _Thread()


def is_isolated() -> bool:
    """Tell whether this thread is inside a call of an `isolated` function."""
    return _thread.is_isolated


@functools.cache
def _jax_settings() -> list[tuple[Any, Any]]:
    """Return each setting's context manager, with the value that we want."""
    from jax._src.config import config_states  # JAX exports only some of them

    return [(config_states[name], value) for name, value in _JAX_DEFAULTS.items()]


def jax_defaults() -> ExitStack:
    """Return a context in which this thread has JAX's default settings."""
    stack = ExitStack()
    for setting, value in _jax_settings():
        if setting.value not in (value, None):  # None is unset
            stack.enter_context(setting(value))
    return stack


@contextmanager
def _isolation() -> Iterator[None]:
    from scipy import special

    # SciPy 1.15 has one state for all threads, so a worker must not save and restore its caller's.
    changed = [kind for kind, action in special.geterr().items() if action != "ignore"]
    ignored = {kind: "ignore" for kind in changed if kind != "memory"}
    with (
        jax_defaults(),
        np.errstate(all="warn", under="ignore"),
        special.errstate(**ignored) if ignored else nullcontext(),
        one_blas_thread(),
    ):
        try:
            _thread.is_isolated = True
            yield
        finally:
            _thread.is_isolated = False


def call_isolated(function: Callable[..., Any], /, *args: Any, **options: Any) -> Any:
    """Call a function with one BLAS thread, and the default settings of JAX, NumPy and SciPy."""
    if _thread.is_isolated:
        return function(*args, **options)
    with _isolation():
        return function(*args, **options)


def isolated(function: Function) -> Function:
    """Decorate a function so that every call goes through `call_isolated`."""
    if getattr(function, "is_isolated", False):
        return function

    @functools.wraps(function)
    def wrapper(*args: Any, **options: Any) -> Any:
        return call_isolated(function, *args, **options)

    wrapper.is_isolated = True  # type: ignore[attr-defined]
    return cast(Function, wrapper)


def isolate_methods(kind: type) -> None:
    """Make a class's public methods and properties `isolated`, with those that it inherits."""
    for owner in kind.__mro__:
        if owner is not kind and not owner.__module__.startswith("latentzoo."):
            continue
        for name, member in list(vars(owner).items()):
            if name.startswith("_") and name not in _WRAPPED_SPECIAL_METHODS:
                continue
            if inspect.isfunction(member):
                setattr(owner, name, isolated(member))
            elif isinstance(member, functools.cached_property):
                member.func = isolated(member.func)
            elif isinstance(member, property) and member.fget is not None:
                setattr(owner, name, member.getter(isolated(member.fget)))

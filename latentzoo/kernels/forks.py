"""Refuse to use JAX in a process that was forked after JAX had started.

A fork copies none of XLA's threads, so the child would wait for them for ever. Only our own calls
are refused: a user's ``pm.sample`` forks workers that run kernels which were compiled beforehand.
"""

import os
from typing import Any

import jax
from jax._src.xla_bridge import backends_are_initialized

from latentzoo.kernels.isolation import is_isolated

_has_started = False
_has_lost_threads = False


def note_own_client() -> None:
    """Record that XLA has started threads for a client that JAX does not list."""
    global _has_started
    _has_started = True


def refuse_after_fork() -> None:
    """Raise a RuntimeError if one of our calls needs JAX, and this process cannot run it."""
    if _has_lost_threads and is_isolated():
        raise RuntimeError(
            "this process was forked after JAX had started, and JAX would hang in it; start "
            'processes with multiprocessing.get_context("spawn"), as its Pool() or as the '
            "mp_context of a ProcessPoolExecutor, or use threads"
        )


def _on_event(event: str, *_: Any, **__: Any) -> None:
    if event.startswith("/jax/core/compile/"):
        refuse_after_fork()


def _before_fork() -> None:
    global _has_started
    _has_started = _has_started or backends_are_initialized()


def _after_fork() -> None:
    global _has_lost_threads
    if not _has_lost_threads and _has_started:
        _has_lost_threads = True
        jax.monitoring.register_scalar_listener(_on_event)  # called as a compilation begins


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_child=_after_fork)

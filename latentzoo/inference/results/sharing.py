"""Take out of a chain everything that belongs to one document or observation."""

import dataclasses
from collections.abc import Collection

from latentzoo.inference.protocols import Arrays, Model
from latentzoo.inference.runtime.chains import Chain

_KEPT_STATE = ("history", "restarts", "elbo", "temperature", "stick_order")  # not about the data


def _only(arrays: Arrays, kept: Collection[str]) -> Arrays:
    return {name: array for name, array in arrays.items() if name in kept}


def stripped(chain: Chain, model: Model, private: Collection[str]) -> Chain:
    """Drop the snapshots, the working state, and any parameter with a `private` dimension."""
    names = [name for name, dims in model.variables.items() if set(dims).isdisjoint(private)]
    trace, means = _only(chain.trace, names), _only(chain.means, names)
    state = _only(chain.state, _KEPT_STATE)
    return dataclasses.replace(
        chain, trace=trace, means=means, snapshots={}, kept=chain.kept[:0], state=state
    )

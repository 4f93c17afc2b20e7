"""The message passes as PyTensor operations."""

import itertools
import warnings
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pytensor.gradient import DisconnectedType
from pytensor.graph import Apply, Op
from pytensor.link.numba.dispatch.basic import generate_fallback_impl, numba_funcify

from latentzoo.kernels.hmm import marginal
from latentzoo.kernels.hmm.messages import Links
from latentzoo.kernels.hmm.passes import Steps


class _OverSteps(Op):
    """An operation on a table, the links that are not None, and then any further inputs."""

    __props__ = ("steps", "linked")

    def __init__(self, steps: Steps, linked: bool) -> None:
        self.steps, self.linked = steps, linked

    def links(self, parts: Any) -> Links:
        return Links(*parts[:3]) if self.linked else Links(parts[0], None, parts[1])


class LogLikelihood(_OverSteps):
    """Returns the log-likelihood, and its gradient with respect to each input."""

    def make_node(self, *inputs: Any) -> Apply:
        wide = [pt.as_tensor(value).astype("float64") for value in inputs]
        return Apply(self, wide, [pt.dscalar(), *(value.type() for value in wide)])

    def compile_now(self, links: Any) -> None:
        """Compile every kernel that `perform` can need, given symbolic links.

        ``pm.sample`` forks its workers, and in a forked process JAX runs but cannot compile.
        """
        shape = self.steps.count, self.steps.num_states, self.steps.num_states
        # For plain arithmetic and too large for it; with final weights and without.
        for log_weight, ends in itertools.product((1.0, 100.0), (0, 1)):
            parts = [np.full(shape[-part.ndim :], log_weight) for part in links]
            parts[-1] *= ends
            marginal.value_and_counts(self.steps, self.links(parts), np.zeros(shape[1::-1]))

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        total, counts, weights = marginal.value_and_counts(
            self.steps, self.links(inputs[1:]), inputs[0]
        )
        results = np.array(total), weights, *(part for part in counts if part is not None)
        for output, result in zip(outputs, results, strict=True):
            output[0] = result

    def pullback(self, inputs: Any, outputs: Any, cotangents: Any) -> list[Any]:
        if not all(isinstance(other.type, DisconnectedType) for other in cotangents[1:]):
            raise NotImplementedError("the HMM likelihood has first derivatives only")
        return [cotangents[0] * gradient for gradient in outputs[1:]]

    if not hasattr(Op, "pullback"):  # PyTensor 2
        L_op = pullback


class SampleStates(_OverSteps):
    """Draws a path. The last input is a seed."""

    def make_node(self, *inputs: Any) -> Apply:
        return Apply(self, list(map(pt.as_tensor, inputs)), [pt.lvector(shape=(self.steps.count,))])

    def perform(self, node: Any, inputs: Any, outputs: Any) -> None:
        states = marginal.draw_states(self.steps, self.links(inputs[1:-1]), inputs[0], inputs[-1])
        outputs[0][0] = states.astype(np.int64)


@numba_funcify.register(_OverSteps)
def _in_numba(op: Op, node: Any, **_: Any) -> Any:
    with warnings.catch_warnings():  # the work is compiled already, so object mode costs little
        warnings.filterwarnings("ignore", "Numba will use object mode")
        return generate_fallback_impl(op, node)

"""Engines, the protocols they ask of a model, and the fit they return."""

from latentzoo.inference.backends.log_gamma import reparameterise
from latentzoo.inference.engines import EM, MAP, NUTS, VI, Direct, Gibbs
from latentzoo.inference.results.fit import Fit
from latentzoo.inference.runtime.checkpoints import Checkpoint

__all__ = ["EM", "MAP", "NUTS", "VI", "Checkpoint", "Direct", "Fit", "Gibbs", "reparameterise"]

"""Engines, the protocols they ask of a model, and the fit they return."""

from latentzoo.inference.checkpoints import Checkpoint
from latentzoo.inference.engines import EM, MAP, NUTS, VI, Direct, Gibbs
from latentzoo.inference.fit import Fit
from latentzoo.inference.log_gamma import reparameterise

__all__ = ["EM", "MAP", "NUTS", "VI", "Checkpoint", "Direct", "Fit", "Gibbs", "reparameterise"]

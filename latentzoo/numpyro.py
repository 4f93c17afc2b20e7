"""Distributions and starting values for your own NumPyro models."""

from latentzoo.inference.numpyro_starts import init_to_fit
from latentzoo.models.states.numpyro_hmm import HiddenMarkov

__all__ = ["HiddenMarkov", "init_to_fit"]

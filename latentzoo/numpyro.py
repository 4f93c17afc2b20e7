"""Distributions and starting values for your own NumPyro models."""

from latentzoo.inference.backends.numpyro_starts import init_to_fit
from latentzoo.models.sequences.shared.numpyro_hmm import HiddenMarkov

__all__ = ["HiddenMarkov", "init_to_fit"]

"""Distributions for your own NumPyro models."""

from latentzoo.models.states.numpyro_hmm import HiddenMarkov

__all__ = ["HiddenMarkov"]

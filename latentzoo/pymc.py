"""Distributions for your own PyMC models."""

from latentzoo.models.states.pymc_hmm import HiddenMarkov

__all__ = ["HiddenMarkov"]

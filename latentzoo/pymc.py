"""Distributions for your own PyMC models."""

from latentzoo.models.sequences.shared.pymc_hmm import HiddenMarkov

__all__ = ["HiddenMarkov"]

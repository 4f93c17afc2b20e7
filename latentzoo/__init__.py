"""Latent-variable models with fast samplers, PPL declarations, and checks that they agree."""

__version__ = "0.1.0"

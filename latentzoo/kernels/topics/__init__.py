"""Kernels of topic models. `reference` has the plain algorithm, which tests the fast ones."""

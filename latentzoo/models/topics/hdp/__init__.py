"""The hierarchical Dirichlet process: its sticks, two samplers, and its fit."""

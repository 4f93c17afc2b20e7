"""What the engines need of NumPyro, PyMC and optax."""

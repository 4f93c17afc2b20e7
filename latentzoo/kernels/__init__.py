"""JAX on bare arrays. Callers validate indices; nothing here imports the rest of latentzoo."""

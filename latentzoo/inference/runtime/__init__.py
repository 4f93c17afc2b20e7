"""Running an engine: chains, restarts, executors, checkpoints and limits."""

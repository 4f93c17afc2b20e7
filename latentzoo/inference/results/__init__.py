"""What an engine returns: the fit, its draws, alignment, diagnostics and storage."""

"""What the log-linear classifier and taggers share."""

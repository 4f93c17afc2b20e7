"""Log-linear classifiers and taggers, with what they share in `shared`."""

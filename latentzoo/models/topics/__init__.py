"""Models of a corpus, with what they share in `shared`."""

"""Models of sequences and of rows with a hidden state, with what they share in `shared`."""

"""What all topic models share: the likelihood, labels, and the verbs of their fits."""

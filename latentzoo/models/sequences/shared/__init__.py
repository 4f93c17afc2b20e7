"""What HMMs and mixtures share: a hidden state behind each observation."""

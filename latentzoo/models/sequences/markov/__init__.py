"""Markov chains over observed states."""

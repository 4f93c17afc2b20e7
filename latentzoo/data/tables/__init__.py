"""Giving the columns of a table their types, and its rows their order."""

"""Message passing on a hidden chain. `reference` has the plain algorithms, which test the rest."""

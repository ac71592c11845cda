"""Learning an Ising model from data."""

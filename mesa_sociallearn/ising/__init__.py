"""The Ising model: distributions, samplers, estimators and spin agents."""

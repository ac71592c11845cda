"""Exact answers, Markov chain moves, and the diagnostics that judge their draws."""

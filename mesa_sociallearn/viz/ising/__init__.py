"""Figures of Ising models and of their estimates."""

"""Changing some links of a graph."""

"""Graphs from files. Each format's reader gives ``Records``, which ``read_graph`` turns into a ``Graph``."""

from .read import read_graph

__all__ = ["read_graph"]

"""Sweeps over scenarios, their workers and their stored results."""

"""Timings beside a peer or a baseline. Run them with ``python -m benchmarks``."""

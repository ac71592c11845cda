"""Labelled sparse graphs: reading, building, weighting and their sender and receiver structure."""

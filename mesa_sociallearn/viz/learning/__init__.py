"""Figures of social learning."""

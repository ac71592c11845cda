"""Matplotlib figures, and the Solara components that show them."""

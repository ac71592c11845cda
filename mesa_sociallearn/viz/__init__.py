"""Matplotlib figures, and the Solara components that show them."""

import lazy_loader

# The public names are listed in __init__.pyi and load on first use, so that figures need no Solara.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)

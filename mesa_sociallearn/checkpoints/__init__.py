"""Opening pickled models, whichever version wrote them. The format itself is in ``abm/checkpoint.py``."""

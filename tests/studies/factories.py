"""Models for studies, in a module that worker processes can import."""

import os
import time
from pathlib import Path

import mesa
import numpy as np


class Walk(mesa.Model):
    """A plain Mesa model: a random walk with a drift."""

    def __init__(self, rng, drift=0.0, pause=0.0, fails_above=np.inf, dies_above=np.inf, notes=None):
        super().__init__(rng=rng)
        self.drift, self.position = drift, 0.0
        if notes:
            Path(notes, str(os.getpid())).touch()
        time.sleep(pause)
        if self.rng.random() > dies_above:
            os._exit(1)
        if self.rng.random() > fails_above:
            raise RuntimeError("bad luck")
        self.datacollector = mesa.DataCollector({"position": "position"})

    def step(self):
        self.position += self.drift + self.rng.normal()
        self.datacollector.collect(self)

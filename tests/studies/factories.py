"""Models for studies, in a module that worker processes can import."""

import os
import time
from pathlib import Path

import mesa
import networkx as nx
import numpy as np

import mesa_sociallearn as sl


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


class Shopper(sl.LearningAgent):
    bought = False

    def step(self):
        self.bought |= self.decision == "good" and self.belief.max() > 0.95


class Market(sl.SocialLearningModel):
    """Reports how many have bought. It stops once all have, in the share ``stops`` of its runs."""

    def __init__(self, rng, gap=1.0, stops=0.0, every=1):
        options = {"hypotheses": ["bad", "good"], "agent_class": Shopper, "collect_every": every, "rng": rng}
        super().__init__(nx.cycle_graph(4), sl.Gaussian([0, gap]), "good", **options)
        self.stops = np.random.default_rng(rng).random() < stops
        self.datacollector.add_reporters({"buyers": lambda model: sum(agent.bought for agent in model.agents)})

    def step(self):
        super().step()
        self.running = not (self.stops and all(agent.bought for agent in self.agents))


def ring(rng, gap=1.0, size=5, every=1):
    return sl.SocialLearningModel(nx.cycle_graph(size), sl.Gaussian([0, gap]), 1, collect_every=every, rng=rng)


def history(model):
    return model.datacollector.get_model_vars_dataframe()["mean_belief_1"]

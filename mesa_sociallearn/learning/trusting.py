"""Asking agents how far they trust each of their sources in the coming step."""

import numbers
from typing import TYPE_CHECKING

import numpy as np

from ..core.types import FloatArray
from .engine.beliefs import decode
from .engine.listening import Links, room_for_links
from .engine.staged import StagedStep

if TYPE_CHECKING:
    from .stepping import StagedModel


def ask_trust(model: "StagedModel", step: StagedStep) -> FloatArray:
    """Return the factor of each link in each run: its listener's own, or else the model's."""
    engine, links = step.engine, step.links
    factors = np.ones((engine.batch.runs, room_for_links(engine.system)))
    if engine.system.trust:
        beliefs = np.exp(engine.batch.by_run(decode(engine.state, engine.batch.hypotheses)))
        factors[:, : len(links.sources)] = engine.system.trust.between(
            beliefs[:, links.listeners], beliefs[:, links.sources]
        )
    for agent in model.overriding("trust"):
        for link in range(*links.starts[agent.row : agent.row + 2]):
            factor = agent.trust(model.agent_at(model.nodes[links.sources[link]]))
            if not isinstance(factor, numbers.Real | np.bool_):
                raise _bad_factor(model, links, link, factor)
            factors[0, link] = factor
    if not (factors.min() >= 0 and factors.max() < np.inf):
        run, link = np.argwhere(~((factors >= 0) & (factors < np.inf)))[0]
        raise _bad_factor(model, links, link, float(factors[run, link]))
    return factors


def _bad_factor(model: "StagedModel", links: Links, link: int, factor: object) -> ValueError:
    listener, source = model.nodes[links.listeners[link]], model.nodes[links.sources[link]]
    return ValueError(
        f"{model._where(model.agent_at(listener))} trust() returned {factor!r} for the source {source!r}. It must "
        "return a finite number of 0 or more, or True or False."
    )

"""Asking agents how far they trust each of their sources in the coming step."""

import numbers
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import numpy as np

from ..abm.batching.views import AgentBatch, view_of
from ..core.types import FloatArray, IntArray
from .agent import LearningAgent
from .engine.listening import Links, room_for_links
from .engine.staged import StagedStep

if TYPE_CHECKING:
    from .stepping import StagedModel

# Few enough for the temporary arrays of a user's formula to stay in cache.
_LINKS_AT_ONCE = 2**13


class LinkBatch(NamedTuple):
    """Some links, and views of their ends in every run."""

    links: IntArray | slice
    listeners: AgentBatch
    sources: AgentBatch


def ask_trust(model: "StagedModel", step: StagedStep) -> FloatArray:
    """Return the factor of each link in each run: its listener's own, or else the model's."""
    links, runs = step.links, step.engine.batch.runs
    factors = np.ones((runs, room_for_links(step.engine.system)))
    for chosen, listeners, sources in _link_batches(model, step):
        given = listeners._one_each("trust", cast(Any, listeners).trust(sources))
        if given.dtype.kind not in "biuf":
            raise _bad_factor(model, links, np.arange(len(links.sources))[chosen][0], given[0])
        factors[:, chosen] = given.reshape(runs, -1)
    for agent in model._roster().alone["trust"]:
        for link in range(*links.starts[agent.row : agent.row + 2]):
            factor = agent.trust(model.agent_at(model.nodes[links.sources[link]]))
            if not isinstance(factor, numbers.Real | np.bool_):
                raise _bad_factor(model, links, link, factor)
            factors[0, link] = factor
    if not (factors.min() >= 0 and factors.max() < np.inf):
        run, link = np.argwhere(~((factors >= 0) & (factors < np.inf)))[0]
        raise _bad_factor(model, links, link, float(factors[run, link]))
    return factors


def _link_batches(model: "StagedModel", step: StagedStep) -> list[LinkBatch]:
    """Return the links of each class whose ``trust`` is batched, and under a model's trust those of stock agents."""
    roster, links, batch = model._roster(), step.links, step.engine.batch
    known, found = cast(tuple[object, list[LinkBatch]], roster.plans.get("trust", (None, [])))
    if known is links:
        return found
    found, firsts, stock = [], batch.agents * np.arange(batch.runs)[:, None], np.ones(batch.agents, bool)
    stock[[agent.row for agent in roster.alone["trust"]]] = False
    for view in (*roster.batches["trust"], *[None] * bool(step.engine.system.trust)):
        members = stock if view is None else np.isin(np.arange(batch.agents), view.row)
        own, stock = np.flatnonzero(members[links.listeners]), stock & ~members
        for start in range(0, len(own), _LINKS_AT_ONCE):
            part = own[start : start + _LINKS_AT_ONCE]
            listeners, sources = ((firsts + ends[part]).ravel() for ends in (links.listeners, links.sources))
            found.append(
                LinkBatch(
                    slice(part[0], part[-1] + 1) if part[-1] - part[0] < len(part) else part,
                    view_of(model, LearningAgent, listeners)
                    if view is None
                    else roster.view_like(model, view, listeners),
                    view_of(model, LearningAgent, sources),
                )
            )
    roster.plans["trust"] = links, found
    return found


def _bad_factor(model: "StagedModel", links: Links, link: int, factor: object) -> ValueError:
    listener, source = model.nodes[links.listeners[link]], model.nodes[links.sources[link]]
    return ValueError(
        f"{model._where(model._roster().seated[listener])} trust() returned {factor!r} for the source {source!r}. It "
        "must return a finite number of 0 or more, or True or False."
    )

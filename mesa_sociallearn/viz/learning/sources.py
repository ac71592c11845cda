"""Whom agents listen to now, and whose evidence their beliefs come from."""

from typing import NamedTuple

import numpy as np

from ...core.types import FloatArray, Label, Sparse
from ...graphs.limit.horizon import DEFAULT_HORIZON, influence_under
from ...learning.model import SocialLearningModel
from ...learning.theory.assumptions import NoPrediction
from ..panel import roomy

# The links that may be followed for one picture, which take a few hundredths of a second.
_MOST_WORK = 2e7


def trusted_links(model: SocialLearningModel) -> Sparse | None:
    """Return the weights of the next step, in which dropped links are 0; or None if nobody can drop a link."""
    if model.trust is None and "trust" not in model._roster().stages:
        return None
    return model.heard_matrix()


class Evidence(NamedTuple):
    """Each agent's share of the evidence, and a few words on how it was worked out."""

    shares: FloatArray
    basis: str


def horizon_of(model: SocialLearningModel) -> int:
    """Return about as many steps as the model has taken, in a number that seldom changes and is quick to follow."""
    affordable = roomy(_MOST_WORK / 2 / max(model.matrix.nnz, 4000), DEFAULT_HORIZON)
    return int(min(roomy(model.steps / 1.5, DEFAULT_HORIZON), affordable))


def evidence_behind(model: SocialLearningModel, agent: Label | None, horizon: int) -> Evidence:
    """Return whose evidence makes up the belief of an agent, or with None of everyone."""
    audience = None if agent is None else np.arange(len(model.nodes)) == model.graph.row(agent)
    try:
        return Evidence(model.influence(horizon, audience=audience).to_numpy(), f"over {horizon:,} steps")
    except NoPrediction:
        shares = influence_under(model.graph, model.matrix, horizon, None, audience).to_numpy()
        return Evidence(shares, f"over {horizon:,} steps, by the links alone")

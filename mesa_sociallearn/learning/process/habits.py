"""Reading how agents listen and forget: the arguments that no theory describes."""

import numpy as np

from ...core.types import FloatArray
from ...graphs.graph import Graph
from ...graphs.node_values import node_shares
from ..rules import Adaptive, Rule
from ..trust import BoundedConfidence

#: Numbers from 0 to 1 that may differ by agent, each with its value for agents that a mapping leaves out.
SHARES = {"self_weight": None, "activity": 1.0, "delta": None}


def own_deltas(graph: Graph, rule: Rule) -> FloatArray | None:
    """Return each agent's ``delta``, if the rule has one for each."""
    if not isinstance(rule, Adaptive) or not rule._differs:
        return None
    return checked_deltas(graph, rule, node_shares("delta", rule.delta, graph))


def checked_deltas(graph: Graph, rule: Rule, deltas: FloatArray) -> FloatArray:
    if isinstance(rule, Adaptive) and rule.gain is None and not deltas.all():
        raise ValueError(f"delta is 0 at node {graph.nodes[deltas.argmin()]!r}, but is also the gain. Give a gain.")
    return deltas


def read_listening(graph: Graph, name: str, value: object) -> object:
    """Return ``trust``, ``gossip`` or ``activity`` as the process holds it."""
    if name == "activity":
        shares = node_shares(name, value, graph, SHARES[name])
        return None if (shares == 1).all() else shares
    if name == "gossip" and not isinstance(value, bool | np.bool_):
        raise ValueError(f"gossip must be True or False, not {value!r}.")
    if name == "trust" and not isinstance(value, BoundedConfidence | None):
        raise ValueError(
            f"trust must be None or BoundedConfidence(radius), not {value!r}. For a rule of your own, give the agents' "
            "class a method trust(self, source)."
        )
    if isinstance(value, BoundedConfidence) and type(value).between is not BoundedConfidence.between:
        raise ValueError(
            f"BoundedConfidence is compiled, so {type(value).__name__}.between() would not be called. Give the agents' "
            "class a method trust(self, source) instead."
        )
    return bool(value) if name == "gossip" else value

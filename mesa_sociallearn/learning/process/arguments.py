"""Turning the model's arguments, given for everyone or by agent, node or group, into checked arrays."""

from collections.abc import Callable, Mapping
from typing import Any, cast

import numpy as np
from scipy import sparse

from ...core.errors import listing
from ...core.types import BoolArray, FloatArray, IntArray, Label, Sparse
from ...graphs.graph import Graph
from ...graphs.labels import Axis, aligned, as_mapping, hypothesis_axis, node_axis
from ..likelihoods import as_distribution, check_probabilities, is_distribution
from .assignment import Assignment, Cohort
from .data import evidence_hypotheses


def axis_of(graph: Graph, rows: IntArray) -> Axis:
    """Return the axis of these rows, which are in increasing order."""
    return node_axis(graph.nodes if len(rows) == len(graph) else [graph.nodes[row] for row in rows.tolist()])


def _split(
    graph: Graph, name: str, values: Mapping[Label, object], whole: bool = True
) -> list[tuple[IntArray, object]]:
    """Return the rows that each value of a mapping from node or group covers."""
    chosen = graph.assign(values)
    if whole and (chosen < 0).any():
        missing = [graph.nodes[row] for row in np.flatnonzero(chosen < 0)]
        raise ValueError(f"{name} has no entry for the nodes {listing(missing)}. Add them, or their groups.")
    order = np.argsort(chosen, kind="stable")
    bounds = np.searchsorted(chosen[order], np.arange(len(values) + 1))
    return [(order[bounds[at] : bounds[at + 1]], value) for at, value in enumerate(values.values())]


def entries(graph: Graph, name: str, value: Any, is_single: Callable[[object], bool]) -> list[tuple[IntArray, object]]:
    """Return rows and their value, from one value, a mapping, or a sequence with one value an agent."""
    if is_single(value):
        return [(np.arange(len(graph)), value)]
    if (mapping := as_mapping(name, value)) is not None:
        return _split(graph, name, mapping)
    if hasattr(value, "columns"):
        raise ValueError(f"{name} takes one value a node, so give it one column of this table, as a Series.")
    if len(value) != len(graph):
        raise ValueError(f"{name} has {len(value):,} entries, but there are {len(graph):,} agents. Give one for each.")
    return list(zip(np.arange(len(graph))[:, None], value, strict=True))


def _likelihood_cohort(graph: Graph, rows: IntArray, value: object, name: str, hypotheses: list[Label]) -> Cohort:
    family = as_distribution(value, name)._ordered(name, axis_of(graph, rows), hypothesis_axis(hypotheses))
    if len(family.shape) not in (1, 2) or family.shape[:-1] not in ((), (1,), (len(rows),)) or family.shape[-1] < 2:
        raise ValueError(
            f"The parameters of {name} have shape {family.shape}, but must have shape (hypotheses,) or "
            f"({len(rows)}, hypotheses), with a row for each agent and at least two hypotheses."
        )
    return Cohort(rows, family.broadcast_to((len(rows), family.shape[-1])))


def _is_one_likelihood(value: object) -> bool:
    is_list = isinstance(value, list | tuple) and all(map(is_distribution, value))
    return not is_list and as_mapping("likelihood", value) is None


def _merged(parts: list[Cohort], hypotheses: list[Label]) -> Assignment:
    if len(counts := {family.shape[1] for _, family in parts}) > 1:
        raise ValueError(f"All likelihoods must have the same number of hypotheses, but they have {listing(counts)}.")
    if counts - {len(hypotheses)}:
        raise ValueError(f"hypotheses has {len(hypotheses)} labels, but the likelihood has {counts.pop()} hypotheses.")
    return Assignment.merge(parts)


def read_likelihood(graph: Graph, likelihood: object, hypotheses: list[Label]) -> Assignment:
    """Return each agent's honest likelihood."""
    given = entries(graph, "likelihood", likelihood, _is_one_likelihood)
    return _merged([_likelihood_cohort(graph, *entry, "likelihood", hypotheses) for entry in given], hypotheses)


def read_forged(graph: Graph, forged: object, hypotheses: list[Label]) -> list[Cohort]:
    """Return the likelihoods that some agents update with in place of their honest ones."""
    if (mapping := {} if forged is None else as_mapping("forged", forged)) is None:
        raise ValueError("forged must map nodes or groups to the likelihoods that they update with.")
    given = _split(graph, "forged", mapping, whole=False) if mapping else []
    return [_likelihood_cohort(graph, *entry, "forged", hypotheses) for entry in given]


def with_forgeries(
    honest: Assignment, forgeries: list[Cohort], hypotheses: list[Label]
) -> tuple[Assignment, BoolArray]:
    """Return what each agent updates with, and which agents' is forged."""
    forged = np.zeros(len(honest), bool)
    for rows, _ in forgeries:
        forged[rows] = True
    if not forgeries:
        return honest, forged
    kept = [Cohort(rows[~forged[rows]], family[~forged[rows]]) for rows, family in honest.parts]
    return _merged(kept + forgeries, hypotheses), forged


def read_hypotheses(graph: Graph, hypotheses: Any, likelihood: object, evidence: object) -> list[Label]:
    """Return the labels of the hypotheses: those given, or else those of the likelihood or evidence, or numbers."""
    if hypotheses is None:
        if evidence is None:
            family = as_distribution(entries(graph, "likelihood", likelihood, _is_one_likelihood)[0][1], "likelihood")
            hypotheses, count = family._last_labels(), family.shape[-1] if family.shape else 0
        else:
            hypotheses, count = evidence_hypotheses(evidence)
        numbers = list(range(count))
        if hypotheses is None or set(map(str, hypotheses)) == set(map(str, numbers)):
            return numbers
        if evidence is None and set(hypotheses) == graph.index.keys():
            raise ValueError(
                "A parameter of likelihood is labelled by node along its last axis, which is that of the hypotheses. "
                "Give a table with a row for each node: transpose it, or use .to_frame() for one value a node."
            )
    if isinstance(hypotheses, str | set | frozenset) or not hasattr(hypotheses, "__len__"):
        raise ValueError(f"hypotheses must be a list of labels, not {hypotheses!r}.")
    labels = np.asarray(hypotheses).tolist() if hasattr(hypotheses, "ndim") else list(hypotheses)
    if None in labels or len(set(labels)) < len(labels) or len(set(map(str, labels))) < len(labels):
        raise ValueError(f"The labels in hypotheses must differ and not be None, but they are {listing(labels)}.")
    return cast(list[Label], labels)


def read_beliefs(graph: Graph, name: str, beliefs: object, hypotheses: list[Label], others: FloatArray) -> FloatArray:
    """Return log-beliefs (agents, hypotheses) from probabilities. Agents that a mapping leaves out get ``others``."""
    count, result = len(hypotheses), np.array(np.broadcast_to(others, (len(graph), len(hypotheses))))
    given: list[tuple[IntArray, object]] = [] if beliefs is None else [(np.arange(len(graph)), beliefs)]
    if isinstance(beliefs, Mapping) and is_by_node(beliefs):
        given = _split(graph, name, beliefs, whole=False)
    for rows, value in given:
        values = aligned(name, value, axis_of(graph, rows), hypothesis_axis(hypotheses))
        if values.shape not in ((count,), (len(rows), count)):
            raise ValueError(f"{name} must have shape ({count},) or ({len(rows)}, {count}), not {values.shape}.")
        with np.errstate(divide="ignore"):
            result[rows] = np.log(check_probabilities(name, values))
    return result


def is_by_node(beliefs: object) -> bool:
    """Whether beliefs are a mapping from node or group, and not one from hypothesis to probability."""
    return isinstance(beliefs, Mapping) and not (beliefs and all(map(np.isscalar, beliefs.values())))


def deafen(matrix: Sparse, stubborn: BoolArray) -> Sparse:
    """Return the combination matrix in which stubborn agents listen only to themselves."""
    if not stubborn.any():
        return matrix
    deaf = sparse.csc_array(matrix @ sparse.diags_array(1.0 - stubborn) + sparse.diags_array(1.0 * stubborn))
    deaf.eliminate_zeros()
    deaf.sort_indices()
    return deaf

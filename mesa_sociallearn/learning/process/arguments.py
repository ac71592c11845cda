"""Turning the model's arguments, given for everyone or by agent, node or group, into checked arrays."""

from collections.abc import Callable, Iterable, Mapping
from typing import Any, TypeAlias, cast

import numpy as np
from scipy import sparse

from ...core.errors import listing
from ...core.types import BoolArray, FloatArray, IntArray, Label, Sparse
from ...graphs.graph import Graph
from ..likelihoods import as_distribution, as_floats, check_probabilities, is_distribution
from .assignment import Assignment, Cohort

ObservationFunction: TypeAlias = Callable[[np.random.Generator, int], object]


def as_mapping(value: object) -> Mapping[Label, object] | None:
    """Return a mapping, or a pandas Series, as a mapping; anything else gives None."""
    if isinstance(value, Mapping):
        return value
    return dict(value.items()) if hasattr(value, "items") and getattr(value, "ndim", 0) == 1 else None


def as_keys(value: object) -> list[Label]:
    """Return one label, or several, as a list."""
    return [value] if isinstance(value, str) or not isinstance(value, Iterable) else list(value)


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
    if (mapping := as_mapping(value)) is not None:
        return _split(graph, name, mapping)
    if len(value) != len(graph):
        raise ValueError(f"{name} has {len(value):,} entries, but there are {len(graph):,} agents. Give one for each.")
    return list(zip(np.arange(len(graph))[:, None], value, strict=True))


def _likelihood_cohort(rows: IntArray, value: object, name: str) -> Cohort:
    family = as_distribution(value, name)
    if len(family.shape) not in (1, 2) or family.shape[:-1] not in ((), (1,), (len(rows),)) or family.shape[-1] < 2:
        raise ValueError(
            f"The parameters of {name} have shape {family.shape}, but must have shape (hypotheses,) or "
            f"({len(rows)}, hypotheses), with a row for each agent and at least two hypotheses."
        )
    return Cohort(rows, family.broadcast_to((len(rows), family.shape[-1])))


def read_likelihood(graph: Graph, likelihood: object, forged: object = None) -> Assignment:
    """Return what each agent updates with: its forged likelihood, if it has one."""

    def is_single(value: object) -> bool:
        return as_mapping(value) is None and not (isinstance(value, list | tuple) and all(map(is_distribution, value)))

    parts = [_likelihood_cohort(*entry, "likelihood") for entry in entries(graph, "likelihood", likelihood, is_single)]
    if forged is not None:
        if (mapping := as_mapping(forged)) is None:
            raise ValueError("forged must map nodes or groups to the likelihoods that they update with.")
        honest = graph.assign(mapping) < 0
        parts = [Cohort(rows[honest[rows]], family[honest[rows]]) for rows, family in parts]
        parts += [_likelihood_cohort(*entry, "forged") for entry in _split(graph, "forged", mapping, whole=False)]
    if len(counts := {family.shape[1] for _, family in parts}) > 1:
        raise ValueError(f"All likelihoods must have the same number of hypotheses, but they have {listing(counts)}.")
    return Assignment.merge(parts)


def read_hypotheses(hypotheses: Any, likelihood: Assignment) -> list[Label]:
    """Return the labels of the hypotheses."""
    count = likelihood.parts[0].distribution.shape[1]
    if hypotheses is None:
        return list(range(count))
    if isinstance(hypotheses, str) or not hasattr(hypotheses, "__len__"):
        raise ValueError(f"hypotheses must be a list of labels, not {hypotheses!r}.")
    labels = hypotheses.tolist() if hasattr(hypotheses, "tolist") else list(hypotheses)
    if len(labels) != count:
        raise ValueError(f"hypotheses has {len(labels)} labels, but the likelihood has {count} hypotheses.")
    if None in labels or len(set(labels)) < count or len(set(map(str, labels))) < count:
        raise ValueError(f"The labels in hypotheses must differ and not be None, but they are {listing(labels)}.")
    return labels


def _by_label(labels: list[Label], wanted: list[Label], what: str) -> list[int]:
    """Return where each wanted label stands among a table's; a file's header gives numbers as text."""
    positions = {str(label): position for position, label in enumerate(labels)}
    if missing := [label for label in wanted if str(label) not in positions]:
        raise ValueError(f"{what} {listing(missing)}. Label it so, or pass a plain array in the model's order.")
    return [positions[str(label)] for label in wanted]


def read_observations(graph: Graph, observations: Any) -> FloatArray | ObservationFunction:
    """Return the user's function, or recorded observations (steps, agents); a DataFrame's columns are nodes."""
    if callable(observations):
        return cast(ObservationFunction, observations)
    if hasattr(observations, "columns"):
        columns = _by_label(list(observations.columns), graph.nodes, "observations has no column for the nodes")
        observations = observations.iloc[:, columns]
    values = as_floats("observations", observations)
    if values.ndim != 2 or values.shape[1] != len(graph):
        hint = " Pass its transpose." if values.ndim == 2 and len(values) == len(graph) else ""
        raise ValueError(f"observations must have shape (steps, {len(graph)} agents), not {values.shape}.{hint}")
    if not np.isfinite(values).all():
        step, row = np.argwhere(~np.isfinite(values))[0]
        raise ValueError(
            f"The observation of agent {graph.nodes[row]!r} at step {step + 1} is NaN or infinite. Fill it in, or "
            "drop that step."
        )
    return np.ascontiguousarray(values)


def read_prior(graph: Graph, prior: object, hypotheses: list[Label]) -> FloatArray:
    """Return log-priors (agents, hypotheses). Agents that a mapping leaves out start uniform."""
    count = len(hypotheses)
    result = np.full((len(graph), count), 1 / count)
    entries: list[tuple[IntArray, Any]] = [] if prior is None else [(np.arange(len(graph)), prior)]
    if isinstance(prior, Mapping):
        entries = _split(graph, "prior", prior, whole=False)
    for rows, value in entries:
        if hasattr(value, "columns"):
            value = value.iloc[_by_label(list(value.index), graph.nodes, "prior has no row for the nodes")]
            value = value.iloc[:, _by_label(list(value.columns), hypotheses, "prior has no column for")]
        elif hasattr(value, "iloc"):
            value = value.iloc[_by_label(list(value.index), hypotheses, "prior has no entry for")]
        if (shape := as_floats("prior", value).shape) not in ((count,), (len(rows), count)):
            raise ValueError(f"prior must have shape ({count},) or ({len(rows)}, {count}), not {shape}.")
        result[rows] = check_probabilities("prior", value)
    with np.errstate(divide="ignore"):
        return np.asarray(np.log(result))


def read_stubborn(graph: Graph, stubborn: object) -> BoolArray:
    """Return which agents are among the named nodes and groups."""
    if isinstance(stubborn, np.ndarray) and stubborn.dtype == bool and stubborn.shape == (len(graph),):
        return stubborn.copy()
    if stubborn is None:
        return np.zeros(len(graph), bool)
    keys = as_keys(stubborn)
    if any(isinstance(key, bool | np.bool_) and key not in graph.groups for key in keys):
        raise ValueError("stubborn must list nodes or groups, or be a NumPy array with one boolean for each agent.")
    return np.asarray(graph.assign(keys) >= 0)


def deafen(matrix: Sparse, stubborn: BoolArray) -> Sparse:
    """Return the combination matrix in which stubborn agents listen only to themselves."""
    if not stubborn.any():
        return matrix
    deaf = sparse.csc_array(matrix @ sparse.diags_array(1.0 - stubborn) + sparse.diags_array(1.0 * stubborn))
    deaf.eliminate_zeros()
    deaf.sort_indices()
    return deaf

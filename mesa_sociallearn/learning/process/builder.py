"""Building a ``LearningProcess`` from the model's arguments, and again whenever its graph changes."""

import dataclasses
from typing import Any

import numpy as np
from scipy import sparse

from ...core.errors import check_choice, check_number, listing
from ...core.types import BoolArray, FloatArray, IntArray, Sparse
from ...graphs.graph import Graph, GraphLike, as_graph, canonical
from ...graphs.weights import combination_matrix
from ..likelihoods import as_distribution, is_distribution
from ..rules import Rule
from ..schedules import Schedule
from . import arguments
from .process import LearningProcess
from .truth import read_truth

_PER_AGENT = ("likelihood", "truth", "prior", "stubborn", "forged")


def read_graphs(graph: GraphLike) -> tuple[Graph, ...]:
    """Return the graph, or a schedule's graphs, each with its nodes in the order of the first."""
    first, *others = map(as_graph, graph.values if isinstance(graph, Schedule) else [graph])
    for other in others:
        if odd := first.index.keys() ^ other.index.keys():
            raise ValueError(f"The graphs of a Schedule must have the same nodes, but not all have {listing(odd)}.")
    aligned = (other.take(np.array([other.index[node] for node in first.nodes])) for other in others)
    return first, *(dataclasses.replace(other, attributes=first.attributes) for other in aligned)


def check_rule(rule: object) -> Rule:
    """Return a rule, or raise an error that shows how to give one."""
    if not isinstance(rule, Rule):
        raise ValueError(f"rule must be a rule object, such as LogLinear() or Adaptive(delta=0.1), not {rule!r}.")
    return rule


def renormalised(graph: Graph) -> Graph:
    """Return a combination matrix that has gained or lost nodes, with its columns summing to 1 again."""
    if not graph.is_matrix or not len(graph) or (graph.adjacency.data < 0).any():
        return graph
    totals = graph.adjacency.sum(axis=0)
    alone = totals == 0
    scale = sparse.diags_array(1 / np.where(alone | (np.abs(totals - 1) < 1e-12), 1, totals))
    return dataclasses.replace(graph, adjacency=canonical(graph.adjacency @ scale + sparse.diags_array(1.0 * alone)))


@dataclasses.dataclass
class ProcessBuilder:
    """The arguments that still matter after a model is built: how to weigh a new graph, and what newcomers get."""

    weights: str | None
    self_weight: float | None
    defaults: dict[str, object] = dataclasses.field(default_factory=dict)

    def build(
        self,
        graph: GraphLike,
        hypotheses: object,
        observations: object,
        rule: object,
        link_loss: float,
        **given: object,
    ) -> tuple[LearningProcess, FloatArray]:
        """Return the process and its log-priors; ``given`` holds the per-agent arguments."""
        if (given["truth"] is None) == (observations is None):
            raise ValueError("Give exactly one of truth, to draw observations from, and observations.")
        graphs = read_graphs(graph)
        agents = graphs[0]
        likelihood = arguments.read_likelihood(agents, given["likelihood"])
        labels = arguments.read_hypotheses(hypotheses, likelihood)
        truth = read_truth(agents, given["truth"], likelihood, labels) if observations is None else None
        if given["forged"] is not None:
            likelihood = arguments.read_likelihood(agents, given["likelihood"], given["forged"])
        stubborn = arguments.read_stubborn(agents, given["stubborn"])
        process = LearningProcess(
            graphs=graphs,
            matrices=tuple(self._matrix(each, stubborn) for each in graphs),
            hypotheses=labels,
            likelihood=likelihood,
            truth=truth,
            observations=None if observations is None else arguments.read_observations(agents, observations),
            rule=check_rule(rule),
            stubborn=stubborn,
            link_loss=check_number("link_loss", link_loss, 0, 1),
            switching=graph if isinstance(graph, Schedule) else None,
        )
        log_prior = arguments.read_prior(agents, given["prior"], labels)
        self.defaults = {name: value for name, value in given.items() if _suits_newcomers(name, value)}
        return process, log_prior

    def _matrix(self, graph: Graph, stubborn: BoolArray) -> Sparse:
        if not len(graph):
            return sparse.csc_array((0, 0))
        return arguments.deafen(combination_matrix(graph, self.weights, self.self_weight), stubborn)

    def moved(
        self, old: LearningProcess, graph: Graph, old_rows: IntArray, **given: object
    ) -> tuple[LearningProcess, FloatArray]:
        """Return the process on a new graph, whose new nodes come last, and the log-priors of those."""
        for name in given:
            check_choice("argument for new agents", name, _PER_AGENT)
        kept, seen = old_rows[old_rows >= 0], old.observations
        process = dataclasses.replace(old, graphs=(graph,), switching=None)
        if len(kept) < len(old.nodes):
            process = dataclasses.replace(
                process,
                likelihood=old.likelihood.take(kept),
                truth=old.truth and old.truth.take(kept),
                observations=seen[:, kept] if isinstance(seen, np.ndarray) else seen,
                stubborn=old.stubborn[kept],
            )
        log_prior = np.empty((0, len(old.hypotheses)))
        if len(kept) < len(graph):
            new, log_prior = self._newcomers(old, graph.take(np.flatnonzero(old_rows < 0)), given)
            process = dataclasses.replace(
                process,
                likelihood=process.likelihood.extended(new.likelihood),
                truth=process.truth and new.truth and process.truth.extended(new.truth),
                stubborn=np.append(process.stubborn, new.stubborn),
            )
        elif given:
            raise ValueError(f"{listing(given)} would apply to new nodes only, and this graph has none.")
        return dataclasses.replace(process, matrices=(self._matrix(graph, process.stubborn),)), log_prior

    def _newcomers(
        self, old: LearningProcess, graph: Graph, given: dict[str, object]
    ) -> tuple[LearningProcess, FloatArray]:
        if isinstance(old.observations, np.ndarray):
            raise ValueError("The recorded observations have no column for a new agent. Build a model that has it.")
        values = {name: _within(graph, name, value) for name, value in self.defaults.items()} | given
        for name in ("likelihood", "truth"):
            if name not in values:
                raise ValueError(f"The model's {name} was given agent by agent, so pass {name}= for the new agents.")
        edgeless = dataclasses.replace(graph, adjacency=sparse.csr_array((len(graph), len(graph))), is_matrix=False)
        return ProcessBuilder(None, None).build(
            edgeless, old.hypotheses, old.observations, old.rule, 0.0, **(dict.fromkeys(_PER_AGENT) | values)
        )


def _suits_newcomers(name: str, value: Any) -> bool:
    """Whether an argument is for everyone or by label, and not a list in the order of the first agents."""
    if isinstance(value, Schedule):
        return all(_suits_newcomers(name, each) for each in value.values)
    if is_distribution(value):
        return len(as_distribution(value, name).shape) == (name == "likelihood")
    if name == "stubborn":
        return getattr(value, "dtype", None) != np.dtype(bool)
    if name == "prior":
        return isinstance(value, dict) or np.ndim(value) < 2
    return arguments.as_mapping(value) is not None or isinstance(value, str) or not hasattr(value, "__len__")


def _within(graph: Graph, name: str, value: object) -> object:
    """Return an argument without the labels that are not in this graph."""
    if isinstance(value, Schedule):
        changes = zip(value.starts.tolist(), value.values, strict=True)
        return Schedule({step: _within(graph, name, each) for step, each in changes}, value.period)
    known = graph.index.keys() | graph.groups.keys()
    if name == "stubborn" and value is not None:
        return [key for key in arguments.as_keys(value) if key in known]
    if (mapping := arguments.as_mapping(value)) is not None and (name != "prior" or isinstance(value, dict)):
        return {key: each for key, each in mapping.items() if key in known}
    return value

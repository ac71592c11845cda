"""Building a ``LearningProcess`` from the model's arguments, and again whenever its graph changes."""

import dataclasses
from collections.abc import Callable, Collection, Iterable, Mapping
from typing import Any, cast

import numpy as np
from scipy import sparse

from ...core.errors import check_choice, check_number, listing
from ...core.types import BoolArray, FloatArray, IntArray, Label, Saved, Sparse
from ...graphs.frozen import FrozenDict, FrozenList, freeze, snapshot
from ...graphs.graph import Graph, GraphLike, as_graph
from ...graphs.labels import as_mapping
from ...graphs.links.kernels import Reweighing
from ...graphs.links.moved import MovedGraph
from ...graphs.node_values import node_shares
from ...graphs.weights import combination_matrix
from ..distribution import Distribution
from ..likelihoods import as_distribution, is_distribution
from ..rules import Rule
from ..schedules import Schedule
from . import arguments
from .assignment import Assignment, Cohort, check_alike
from .data import DataForm, evidence_likelihood
from .habits import SHARES, checked_deltas, own_deltas, read_listening
from .process import LearningProcess
from .truth import read_truth

_PER_AGENT = ("likelihood", "truth", "prior", "stubborn", "forged")
_OF_OBSERVATIONS = ("likelihood", "truth", "observations", "forged")
_WITH_EVIDENCE = (
    "evidence gives the log-likelihoods themselves, so leave out {}. To score decisions, pass correct= to simulate()."
)


def read_graphs(graph: GraphLike, like: Graph | None = None) -> tuple[Graph, ...]:
    """Return the graph, or a schedule's graphs, each with the nodes and attributes of ``like`` or else of the first."""
    graphs = list(map(as_graph, graph.values if isinstance(graph, Schedule) else [graph]))
    first = graphs[0] if like is None else like
    for place, other in enumerate(graphs):
        if other is not first or place:
            if odd := first.index.keys() ^ other.index.keys():
                raise ValueError(f"The graphs of a Schedule must have the same nodes, but not all have {listing(odd)}.")
            rows = np.array([other.index[node] for node in first.nodes])
            graphs[place] = other.take(rows)._with(nodes=first.nodes, attributes=first.attributes)
    return tuple(graphs)


def read_prior(process: LearningProcess, prior: object) -> FloatArray:
    """Return log-priors (agents, hypotheses). Agents that a mapping leaves out start uniform."""
    uniform = np.log(np.full(len(process.hypotheses), 1 / len(process.hypotheses)))
    return arguments.read_beliefs(process.graph, "prior", prior, process.hypotheses, uniform)


def _read_stubborn(graph: Graph, stubborn: object) -> BoolArray:
    return np.zeros(len(graph), bool) if stubborn is None else graph.mask("stubborn", stubborn)


def check_rule(rule: object) -> Rule:
    """Return a rule, or raise an error that shows how to give one."""
    if not isinstance(rule, Rule):
        raise ValueError(f"rule must be a rule object, such as LogLinear() or Adaptive(delta=0.1), not {rule!r}.")
    return rule


def renormalised(graph: Graph) -> Graph:
    """Return a combination matrix that has gained or lost nodes or links, with its columns summing to 1 again."""
    if not graph.is_matrix or not len(graph) or (graph.by_listener.data < 0).any():
        return graph
    matrix = graph.by_listener
    totals = matrix.sum(axis=0)
    alone = totals == 0
    scale = np.repeat(1 / np.where(alone | (np.abs(totals - 1) < 1e-12), 1, totals), np.diff(matrix.indptr))
    matrix = sparse.csc_array((matrix.data * scale, matrix.indices, matrix.indptr), shape=matrix.shape)
    return MovedGraph.like(
        graph, [freeze(matrix + sparse.diags_array(1.0 * alone, format="csc") if alone.any() else matrix)]
    )


@dataclasses.dataclass(frozen=True)
class ProcessBuilder:
    """The arguments that still matter after a model is built: how to weigh a new graph, and what newcomers get."""

    weights: str | None
    #: One number, or one for each agent.
    self_weight: float | FloatArray | None
    #: The per-agent arguments that were given for everyone or by label.
    defaults: dict[str, object] = dataclasses.field(default_factory=dict)
    #: Those that no longer describe every agent, since a newcomer had its own.
    outdated: tuple[str, ...] = ()

    def weighing(self, graph: Graph, self_weight: object) -> "ProcessBuilder":
        """Return a builder that gives this graph's agents, and newcomers, these weights for themselves."""
        defaults = {name: value for name, value in self.defaults.items() if name != "self_weight"}
        if self_weight is not None and not np.isscalar(self_weight):
            if _suits_newcomers("self_weight", self_weight):
                defaults["self_weight"] = _kept("self_weight", self_weight)
            self_weight = freeze(node_shares("self_weight", self_weight, graph))
        return dataclasses.replace(self, self_weight=cast(float | None, self_weight), defaults=defaults)

    def build(
        self,
        graph: GraphLike,
        hypotheses: object,
        observations: object,
        rule: object,
        link_loss: float,
        evidence: object = None,
        **given: object,
    ) -> tuple[LearningProcess, FloatArray]:
        """Return the process and its log-priors; ``given`` holds the per-agent arguments."""
        if evidence is not None:
            if others := [name for name in _OF_OBSERVATIONS if given.get(name, observations) is not None]:
                raise ValueError(_WITH_EVIDENCE.format(others[0]))
        elif given["likelihood"] is None:
            raise ValueError("Give a likelihood, or the log-likelihoods themselves as evidence.")
        elif (given["truth"] is None) == (observations is None):
            raise ValueError("Give exactly one of truth, to draw observations from, and observations.")
        graphs = read_graphs(graph)
        agents = graphs[0]
        labels = arguments.read_hypotheses(agents, hypotheses, given["likelihood"], evidence)
        if evidence is None:
            honest = arguments.read_likelihood(agents, given["likelihood"], labels)
            data = None if observations is None else DataForm.of(agents.nodes, honest, labels, False).read(observations)
        else:
            data = DataForm.of(agents.nodes, Assignment(()), labels, True).read(evidence)
            honest = evidence_likelihood(len(agents), len(labels), data)
        forgeries = arguments.read_forged(agents, given["forged"], labels)
        likelihood, forged = arguments.with_forgeries(honest, forgeries, labels)
        stubborn = _read_stubborn(agents, given["stubborn"])
        process = LearningProcess(
            graphs=graphs,
            matrices=tuple(self._matrix(each, stubborn) for each in graphs),
            hypotheses=labels,
            likelihood=likelihood,
            truth=read_truth(agents, given["truth"], honest, labels) if data is None else None,
            observations=data,
            evidence=evidence is not None,
            rule=check_rule(rule),
            stubborn=stubborn,
            link_loss=check_number("link_loss", link_loss, 0, 1),
            switching=graph if isinstance(graph, Schedule) else None,
            forged=forged if forgeries else None,
            honest=honest if forgeries else None,
            delta=own_deltas(agents, check_rule(rule)),
        )
        return process, read_prior(process, given["prior"])

    def remembering(self, process: LearningProcess, **given: object) -> "ProcessBuilder":
        """Return a builder that gives newcomers these per-agent arguments, where they can apply to any."""
        defaults = {name: value for name, value in self.defaults.items() if name not in given}
        for name, value in given.items():
            if name == "stubborn":
                defaults[name] = _stubborn_keys(process, value)
            elif _suits_newcomers(name, value):
                defaults[name] = _kept(name, value)
        outdated = tuple(name for name in self.outdated if name not in given)
        return dataclasses.replace(self, defaults=defaults, outdated=outdated)

    def describes(self, name: str) -> bool:
        """Whether a per-agent argument, as it was given, still holds for every agent."""
        return name in self.defaults and name not in self.outdated

    def shown(self, process: LearningProcess, name: str) -> object:
        """Return an argument's present value, read-only: as it was given, if that still describes every agent."""
        if name in ("weights", "self_weight"):
            return getattr(self, name)
        if name == "stubborn":
            return FrozenList(process.nodes[row] for row in np.flatnonzero(process.stubborn).tolist())
        if name == "activity" and process.activity is None:
            return 1.0
        if name in ("observations", "evidence"):
            return process.observations if process.evidence == (name == "evidence") else None
        if name not in _PER_AGENT:
            return getattr(process, name)
        return _read_only(self._by_agent(process, name))

    def _by_agent(self, process: LearningProcess, name: str) -> object:
        if self.describes(name):
            return _kept(name, _within(process.graph, name, self.defaults[name]))
        if name == "truth":
            return process.truth and process.truth.as_argument(process.nodes, process.hypotheses)
        if name == "forged":
            rows = np.flatnonzero(process.forged if process.forged is not None else [])
            return process.likelihood.take(rows).by_node([process.nodes[row] for row in rows.tolist()])
        honest = self._honest(process)
        return honest.only or honest.by_node(process.nodes)

    def assigned(self, old: LearningProcess, name: str, value: object) -> tuple["ProcessBuilder", LearningProcess]:
        """Return the builder and the process with one argument changed."""
        builder, graph, labels = self, old.graph, old.hypotheses
        changes: Saved = {}
        if name == "weights":
            builder = dataclasses.replace(self, weights=cast(str | None, value))
        elif name == "self_weight":
            builder = self.weighing(graph, value)
        elif name == "rule":
            changes = {name: check_rule(value), "delta": own_deltas(graph, check_rule(value))}
        elif name in ("trust", "gossip", "activity"):
            changes[name] = read_listening(graph, name, value)
        elif name == "link_loss":
            changes[name] = check_number(name, value, 0, 1)
        elif name == "stubborn":
            changes[name] = _read_stubborn(graph, value)
        elif name == "evidence" and old.evidence and value is not None:
            data = old.data.read(value)
            changes = {"observations": data, "likelihood": evidence_likelihood(len(graph), len(labels), data)}
        elif name == "evidence" or old.evidence:
            if value is not None or (name == "evidence" and old.evidence):
                raise ValueError(f"A model keeps to evidence, or to a likelihood, so this one cannot take this {name}.")
        elif name in ("truth", "observations"):
            if value is None and getattr(old, name) is not None:
                raise ValueError("Agents need something to observe. Assign truth or observations, and the other goes.")
            if value is not None and name == "truth":
                changes = {"truth": read_truth(graph, value, self._honest(old), labels), "observations": None}
            elif value is not None:
                changes = {"truth": None, "observations": old.data.read(value)}
                builder = self.remembering(old, truth=None)
        else:
            if name == "forged":
                honest, forgeries = self._honest(old), arguments.read_forged(graph, value, labels)
            else:
                honest, rows = arguments.read_likelihood(graph, value, labels), np.flatnonzero(self._forged(old))
                forgeries = [Cohort(rows[places], family) for places, family in old.likelihood.among(rows)]
                if old.observations is not None:
                    check_alike(family for _, family in (*honest.parts, *old.likelihood.parts))
                changes["truth"] = old.truth and old.truth.relabelled(honest)
            changes["likelihood"], forged = arguments.with_forgeries(honest, forgeries, labels)
            changes |= {"forged": forged if forgeries else None, "honest": honest if forgeries else None}
        if name in ("weights", "self_weight", "stubborn"):
            stubborn = changes.get("stubborn", old.stubborn)
            changes["matrices"] = tuple(builder._matrix(each, stubborn) for each in old.graphs)
        process = dataclasses.replace(old, **changes)
        return builder.remembering(process, **{name: value}) if name in (*_PER_AGENT, "activity") else builder, process

    def reweighing(self, graph: Graph) -> Reweighing:
        """Return how the weights of this graph's listeners follow when two of their links merge."""
        alike = self.weights == "uniform"
        if self.self_weight is not None or (graph.is_matrix and self.weights is None):
            return Reweighing(alike=alike)
        return Reweighing(np.asarray((graph.by_listener.diagonal() == 0) | alike), alike)

    def scheduled(self, old: LearningProcess, schedule: Schedule) -> LearningProcess:
        """Return the process on a schedule of graphs, which have its nodes."""
        graphs = read_graphs(schedule, old.graph)
        matrices = tuple(self._matrix(each, old.stubborn) for each in graphs)
        return dataclasses.replace(old, graphs=graphs, matrices=matrices, switching=schedule)

    def _forged(self, process: LearningProcess) -> BoolArray:
        if process.forged is not None:
            return process.forged
        # Checkpoints from before the process kept this have only the argument.
        named = _within(process.graph, "forged", self.defaults.get("forged") or {})
        return process.graph.mask("forged", list(cast(dict[Label, object], named)))

    def _honest(self, process: LearningProcess) -> Assignment:
        if process.honest is None and self._forged(process).any():
            raise ValueError(
                "This model was saved without its forged agents' honest likelihood. Assign model.likelihood first."
            )
        return process.honest or process.likelihood

    def _matrix(self, graph: Graph, stubborn: BoolArray) -> Sparse:
        if not len(graph):
            return sparse.csc_array((0, 0))
        return arguments.deafen(combination_matrix(graph, self.weights, self.self_weight), stubborn)

    def moved(
        self, old: LearningProcess, graph: Graph, old_rows: IntArray, **given: object
    ) -> tuple["ProcessBuilder", LearningProcess, FloatArray]:
        """Return the builder and the process on a new graph, whose new nodes come last, and the log-priors of those."""
        for name in given:
            check_choice("argument for new agents", name, (*_PER_AGENT, *SHARES))
        kept, seen = old_rows[old_rows >= 0], old.observations
        process = dataclasses.replace(old, graphs=(graph,), switching=None)
        if len(kept) < len(old.nodes):
            process = dataclasses.replace(
                process,
                likelihood=old.likelihood.take(kept),
                truth=old.truth and old.truth.take(kept),
                observations=seen[:, kept] if isinstance(seen, np.ndarray) else seen,
                stubborn=old.stubborn[kept],
                forged=None if old.forged is None else old.forged[kept],
                honest=old.honest and old.honest.take(kept),
            )
        log_prior = np.empty((0, len(old.hypotheses)))
        if len(kept) < len(graph):
            new, log_prior = self._newcomers(old, graph.take(np.flatnonzero(old_rows < 0)), given)
            if process.honest or (new.honest and not self._forged(old).any()):
                was_forged = self._forged(old)[kept]
                process = dataclasses.replace(
                    process,
                    forged=np.append(was_forged, np.zeros(len(new.nodes), bool) if new.forged is None else new.forged),
                    honest=(process.honest or process.likelihood).extended(new.honest or new.likelihood),
                )
            process = dataclasses.replace(
                process,
                likelihood=process.likelihood.extended(new.likelihood),
                truth=process.truth and new.truth and process.truth.extended(new.truth),
                stubborn=np.append(process.stubborn, new.stubborn),
            )
        elif given:
            raise ValueError(f"{listing(given)} would apply to new nodes only, and this graph has none.")
        builder = dataclasses.replace(self, outdated=tuple(dict.fromkeys([*self.outdated, *given])))
        if len(kept) < max(len(graph), len(old.nodes)):
            builder, process = builder._shares_moved(old, process, old_rows, given)
        return builder, dataclasses.replace(process, matrices=(builder._matrix(graph, process.stubborn),)), log_prior

    def _shares_moved(
        self, old: LearningProcess, process: LearningProcess, old_rows: IntArray, given: dict[str, object]
    ) -> tuple["ProcessBuilder", LearningProcess]:
        """Return the builder and the process with the ``SHARES`` of the agents that stay, and of newcomers."""
        common = {"self_weight": self.self_weight, "activity": 1.0, "delta": getattr(old.rule, "delta", None)}
        now: Saved = {"self_weight": self.self_weight, "activity": old.activity, "delta": old.delta}
        kept, arrivals = old_rows[old_rows >= 0], np.flatnonzero(old_rows < 0)
        newcomers = process.graph.take(arrivals) if len(arrivals) else None
        for name, unlisted in SHARES.items():
            is_own = isinstance(now[name], np.ndarray)
            if name in given and not is_own and (name == "delta" or common[name] is None):
                raise ValueError(f"{name}= needs a model in which the other agents have a {name} of their own.")
            if not (is_own or name in given or name in self.defaults):
                continue
            values = now[name][kept] if is_own else np.full(len(kept), common[name])
            if newcomers is not None:
                usual = common[name] if name == "delta" or not is_own else None
                usual = self.defaults.get(name, usual if _suits_newcomers(name, usual) else None)
                if (value := given.get(name, _within(newcomers, name, usual))) is None:
                    raise ValueError(
                        f"The model's {name} was given agent by agent, so pass {name}= for the new agents."
                    )
                values = np.append(values, node_shares(name, value, newcomers, unlisted))
            now[name] = freeze(values)
        activity = None if now["activity"] is None or (now["activity"] == 1).all() else now["activity"]
        delta = None if now["delta"] is None else checked_deltas(process.graph, old.rule, now["delta"])
        builder = dataclasses.replace(self, self_weight=now["self_weight"])
        return builder, dataclasses.replace(process, activity=activity, delta=delta)

    def _newcomers(
        self, old: LearningProcess, graph: Graph, given: dict[str, object]
    ) -> tuple[LearningProcess, FloatArray]:
        if isinstance(old.observations, np.ndarray):
            raise ValueError(f"The record of {old.data.name} has no column for a new agent. Build a model that has it.")
        values = {name: _within(graph, name, value) for name, value in self.defaults.items()} | given
        for name in ("likelihood", "truth"):
            if name not in values:
                raise ValueError(f"The model's {name} was given agent by agent, so pass {name}= for the new agents.")
        edgeless = graph._with(adjacency=sparse.csr_array((len(graph), len(graph))), is_matrix=False)
        observations, evidence = (None, old.observations) if old.evidence else (old.observations, None)
        return ProcessBuilder(None, None).build(
            edgeless, old.hypotheses, observations, Rule(), 0.0, evidence, **(dict.fromkeys(_PER_AGENT) | values)
        )


def _stubborn_keys(process: LearningProcess, value: object) -> list[Label]:
    """Return the groups that an argument names, whose newcomers are stubborn too."""
    graph = process.graph
    if not graph.groups or value is None:
        return []
    named = [value] if graph._is_key(value) else cast(Iterable[Label], value)
    if isinstance(value, Mapping):
        named = [key for key, is_stubborn in value.items() if is_stubborn]
    groups = (key for key in named if key in graph.groups and key not in graph.index)
    return [group for group in dict.fromkeys(groups) if process.stubborn[graph.groups[group]].any()]


def _kept(name: str, value: object) -> object:
    if isinstance(value, Schedule):
        return _for_each_phase(value, lambda each: _kept(name, each))
    return snapshot(value)


def _read_only(value: object) -> object:
    if isinstance(value, Schedule):
        return _for_each_phase(value, _read_only)
    if isinstance(value, Mapping):
        return FrozenDict({key: _read_only(each) for key, each in value.items()})
    return value._read_only() if isinstance(value, Distribution) else value


def _for_each_phase(schedule: Schedule, change: Callable[[object], object]) -> Schedule:
    return Schedule(dict(zip(schedule.starts.tolist(), map(change, schedule.values), strict=True)), schedule.period)


def _suits_newcomers(name: str, value: Any) -> bool:
    """Whether an argument is for everyone or by label, and not a list in the order of the first agents."""
    if isinstance(value, Schedule):
        return all(_suits_newcomers(name, each) for each in value.values)
    if is_distribution(value):
        return len(as_distribution(value, name).shape) == (name == "likelihood")
    if name == "prior":
        return isinstance(value, Mapping) or np.ndim(value) < 2
    return as_mapping(name, value) is not None or isinstance(value, str) or not hasattr(value, "__len__")


def _within(graph: Graph, name: str, value: object) -> object:
    """Return an argument without the labels that are not in this graph."""
    if isinstance(value, Schedule):
        return _for_each_phase(value, lambda each: _within(graph, name, each))
    if name == "stubborn" and value is not None:
        keys = value if isinstance(value, Collection) and not isinstance(value, str) else [value]
        return [key for key in keys if graph._is_key(key)]
    if (mapping := as_mapping(name, value)) is not None and (name != "prior" or arguments.is_by_node(value)):
        return {key: each for key, each in mapping.items() if graph._is_key(key)}
    return value

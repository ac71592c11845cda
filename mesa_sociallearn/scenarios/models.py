"""From a checked scenario file and its graph to a model."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from ..core.errors import look_up
from ..core.types import FloatArray, IntArray, Label
from ..graphs.components import structure
from ..graphs.graph import Graph
from .documents import naming
from .networks import Names, as_key, attribute
from .schema import FAMILIES, OTHERS, ChainTable, DistributionTable, IsingTable, LearningTable, Spec


@dataclasses.dataclass(frozen=True, eq=False)
class ModelRecipe:
    """A scenario file with its data read, which builds the model when called."""

    name: str
    spec: Spec
    graph: Graph
    observations: Any = None

    @property
    def names(self) -> Names:
        """What the file's keys stand for on its graph."""
        return Names(self.graph, groups_first=self.spec.graph.group_by is not None)

    def __call__(self, rng: Any, collect_every: int | None) -> Any:
        names = self.names
        with naming(self.name):
            if isinstance(self.spec, IsingTable):
                return _spin_model(self.spec, names, rng, collect_every)
            return _learning_model(self.spec, names, self.observations, rng, collect_every)


def _spin_model(spec: IsingTable, names: Names, rng: Any, collect_every: int | None) -> Any:
    from ..ising.distribution import IsingDistribution
    from ..ising.model import SpinModel

    with naming("in field"):
        field = (
            np.array([*spec.field.values(), 0])[names.assign(spec.field)]
            if isinstance(spec.field, dict)
            else spec.field
        )
    with naming("in clamped"):
        clamped = names.spread(spec.clamped) or None
    distribution = IsingDistribution(names.graph, spec.coupling, field, temperature=spec.temperature, clamped=clamped)
    spins = starting_spins(spec, names)
    return SpinModel(distribution, collect_every=collect_every, rng=rng, order=spec.order, spins=spins)


def starting_spins(spec: IsingTable, names: Names) -> IntArray | None:
    """Return the spins at step 0, or ``None`` for fair coins."""
    if spec.start == "random":
        return None
    return np.array([*spec.clamped.values(), 1 if spec.start == "up" else -1])[names.assign(spec.clamped)]


def _learning_model(spec: LearningTable, names: Names, observations: Any, rng: Any, collect_every: int | None) -> Any:
    from ..learning.model import SocialLearningModel

    with naming("in likelihood"):
        families = {key: _distribution(table) for key, table in spec.likelihood.items()}
        likelihood = _for_agents(families, names)
        shape = next(iter(families.values())).shape
        if not shape:
            raise ValueError("Give a list with one value for each hypothesis, such as mean = [0, 1, 2].")
    hypotheses = spec.hypotheses or list(range(shape[-1]))
    labels = {str(label): label for label in hypotheses}
    with naming("in prior"):
        prior = _for_agents({OTHERS: [1 / len(labels)] * len(labels)} | spec.prior, names) if spec.prior else None
    with naming("in stubborn"):
        stubborn = list(names.spread(dict.fromkeys(map(str, spec.stubborn))))
    with naming("in forged"):
        forged = names.spread({key: _distribution(table) for key, table in spec.forged.items()})
    return SocialLearningModel(
        names.graph,
        likelihood,
        truth=None if spec.observations else _truth(spec, names, labels),
        observations=observations,
        hypotheses=hypotheses,
        rule=_rule(spec, labels),
        weights=spec.weights,
        self_weight=spec.self_weight,
        prior=prior,
        stubborn=stubborn,
        forged=forged or None,
        link_loss=spec.link_loss,
        collect_every=collect_every,
        rng=rng,
    )


def _for_agents(table: Mapping[str, Any], names: Names) -> Any:
    return table[OTHERS] if list(table) == [OTHERS] else names.spread(table, complete=True)


def _distribution(table: DistributionTable) -> Any:
    from ..learning import likelihoods

    parameters = table.model_dump(include=set(FAMILIES[table.family]), exclude_none=True)
    return getattr(likelihoods, table.family.capitalize())(**parameters)


def _hypothesis(name: Any, labels: Mapping[str, Label]) -> Label:
    return look_up("hypothesis", as_key(name), labels)


def _truth(spec: LearningTable, names: Names, labels: Mapping[str, Label]) -> Any:
    from ..learning.schedules import MarkovChain, Schedule

    def read(table: Mapping[str, Any]) -> dict[str, Any]:
        return {
            key: _distribution(value) if isinstance(value, DistributionTable) else _hypothesis(value, labels)
            for key, value in table.items()
        }

    if chain := spec.truth_chain:
        with naming("in truth_chain"):
            start = None if chain.start is None else _hypothesis(chain.start, labels)
            return MarkovChain(_transition(chain, len(labels)), start)
    if spec.truth_schedule is not None:
        with naming("in truth_schedule"):
            changes = {
                int(step) if step.isdecimal() else step: _for_agents(read(table), names)
                for step, table in spec.truth_schedule.items()
            }
            return Schedule(changes, spec.truth_period)  # type: ignore[arg-type]
    with naming("in truth"):
        named = read(spec.truth)
        if spec.truth_attribute is None and spec.truth_seed is None:
            return _for_agents(named, names)
        # A key beats the attribute, which beats "others", which beats a random truth.
        truths = (
            [named.pop(OTHERS)] * len(names.graph) if OTHERS in named else _random_truths(spec, names.graph, labels)
        )
        if spec.truth_attribute:
            values = attribute(names.graph, spec.truth_attribute)
            truths = [old if new is None else _hypothesis(new, labels) for old, new in zip(truths, values, strict=True)]
        given = list(named.values())
        truths = [old if key < 0 else given[key] for old, key in zip(truths, names.assign(named).tolist(), strict=True)]
        names.require_everyone(np.array([truth is not None for truth in truths]))
        return truths


def _random_truths(spec: LearningTable, graph: Graph, labels: Mapping[str, Label]) -> list[Any]:
    """Draw a hypothesis for each receiver, and one for all members of each sender."""
    if spec.truth_seed is None:
        return [None] * len(graph)
    sender_of = structure(graph).sender_of
    own, shared = np.random.default_rng(spec.truth_seed).integers(len(labels), size=(2, len(graph)))
    hypotheses = list(labels.values())
    return [hypotheses[position] for position in np.where(sender_of < 0, own, shared[sender_of]).tolist()]


def _transition(table: ChainTable, count: int) -> FloatArray | list[list[float]]:
    if table.transition is not None:
        return table.transition
    return np.where(np.eye(count, dtype=bool), 1 - table.switch, table.switch / max(count - 1, 1))


def _rule(spec: LearningTable, labels: Mapping[str, Label]) -> Any:
    from ..learning import rules

    with naming(f"in {spec.rule.replace('-', '_')}"):
        match spec.rule:
            case "adaptive":
                return rules.Adaptive(spec.adaptive.delta, spec.adaptive.gain)
            case "hidden-markov":
                return rules.HiddenMarkov(_transition(spec.hidden_markov, len(labels)), spec.hidden_markov.gain)
            case "partial-sharing":
                shared = _hypothesis(spec.partial_sharing.shared, {"best": "best", **labels})
                return rules.PartialSharing(shared, spec.partial_sharing.self_aware)
    plain = {
        "log-linear": rules.LogLinear,
        "linear": rules.Linear,
        "consensus": rules.Consensus,
        "degroot": rules.DeGroot,
    }
    return plain[spec.rule]()

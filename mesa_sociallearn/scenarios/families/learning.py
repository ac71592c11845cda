"""Social learning: from a scenario file to a model, and from a finished run to its measures."""

import contextlib
import copy
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from ...core import seeds
from ...core.errors import look_up
from ...core.types import BoolArray, FloatArray, IntArray, Label, Seed
from ...graphs.components import structure
from ...graphs.graph import Graph
from ..documents import naming
from ..networks import Names, as_key, attribute
from ..scenario import Recipe
from ..schema import FAMILIES, OTHERS, ChainTable, DistributionTable, LearningTable
from .family import Family, ModelRecipe
from .gauge import FamilyGauge, Measurements, Replicates, Replicator, label_column
from .readings import Columns

if TYPE_CHECKING:
    from ...learning.model import SocialLearningModel
    from ...learning.rules import Rule


def leaders(values: FloatArray) -> BoolArray:
    """Return which entries along the last axis are tied for the largest."""
    from ...learning.engine.kernels.reading import TIE

    return np.asarray(values >= values.max(axis=-1, keepdims=True) - TIE)


def agrees(decided: BoolArray, predicted: BoolArray) -> BoolArray:
    """Return whether each agent's leading hypotheses are all among those predicted to lead."""
    return np.asarray(~(decided & ~predicted).any(axis=-1))


def measured_rate(log_beliefs: FloatArray, steps: int) -> FloatArray:
    """Return ln(best belief / second best) / steps, whose limit is the collapse rate (Lemma 1)."""
    if not steps or log_beliefs.shape[-1] < 2:
        return np.full(log_beliefs.shape[:-1], np.nan)
    ordered = np.sort(log_beliefs, axis=-1)
    return np.asarray((ordered[..., -1] - ordered[..., -2]) / steps)


def polarisation(log_beliefs: FloatArray) -> FloatArray:
    """Return the variance of beliefs (runs, agents, hypotheses): 0 if all agree, and 1 for equal, certain camps."""
    return np.asarray(np.exp(log_beliefs).var(axis=1).sum(axis=1) / (1 - 1 / log_beliefs.shape[2]))


class LearningGauge(FamilyGauge["SocialLearningModel"]):
    """Decisions and collapse rates, beside those that theory predicts."""

    built_in = ("decision", "agreement", "accuracy", "confidence", "rate", "share", "polarisation")

    def __init__(self, model: "SocialLearningModel", measurements: Measurements) -> None:
        from ...learning.theory.prediction import NoPrediction

        super().__init__(model, measurements)
        try:
            self.prediction = model.predict() if any(map(self._wanted, self.built_in)) else None
        except NoPrediction:
            self.prediction = None

    @cached_property
    def rows(self) -> IntArray:
        """The agents that are measured."""
        sends = (self.prediction.structure if self.prediction else structure(self.model.graph)).sends
        return self._chosen_rows(np.flatnonzero(sends.all() | ~sends))

    def state(self) -> dict[str, object]:
        kept = {f"rule.{name}": value for name, value in vars(self.model.rule).items() if name[0] != "_"}
        return {"beliefs": self.model.log_beliefs} | super().state() | (kept if self.model._engine.has_own_rule else {})

    @contextlib.contextmanager
    def copies(self, seed: int) -> "Iterator[Callable[[int], SocialLearningModel] | None]":
        from ...learning.ensembles.runners import CopyRunner, batch_for, left_unchanged, runner_class

        if runner_class(self.model) is not CopyRunner:
            yield None
            return
        runner = CopyRunner(self.model, batch_for(self.model, 1), seeds.as_key(seed))

        def start(replicate: int) -> "SocialLearningModel":
            runner.start(replicate)
            runner.model.collect_every = self.model.collect_every
            runner.model._own_collector.history = copy.deepcopy(self.model._own_collector.history)
            return runner.model

        with left_unchanged(self.model):
            yield start

    def replicator(self, recipe: Recipe) -> Replicator:
        """Return the ensemble, which any learning model has."""
        return Replicator(self._of_ensemble, len(self.model.hypotheses))

    def _of_ensemble(self, steps: int, seed: int, replicates: range) -> Replicates:
        from ...learning.ensembles.accumulators import Beliefs
        from ...learning.ensembles.simulate import run_ensemble

        # This is `simulate` without its Dataset, which would cost a short study a tenth of its time to import.
        ends = Beliefs(self.model.system, replicates, np.array([steps]))
        run_ensemble(self.model, ends, seed)
        truth, phases = self.model.system.truth, ends.phases[:, -1]
        labels = truth.labels[phases] if truth else np.full((1, len(self.model.nodes)), -1)
        truths = np.where(phases[:, None] < 0, -1, labels)
        beliefs = ends.log_beliefs[:, -1]
        return Replicates([seed] * len(replicates), self._of_beliefs(beliefs, truths, steps), {"beliefs": beliefs})

    def _of_state(self) -> Columns:
        positions = {label: position for position, label in enumerate(self.model.hypotheses)}
        truth = np.array([positions.get(label, -1) for label in self.model.true_hypotheses])
        return self._of_beliefs(self.model.log_beliefs[None], truth[None], self.model.steps)

    def _of_beliefs(self, log_beliefs: FloatArray, truth: IntArray, steps: int) -> Columns:
        """Return the measures, from log-beliefs (runs, agents, hypotheses) and true positions (runs, agents)."""
        log_beliefs, truth = log_beliefs[:, self.rows], truth[:, self.rows]
        best = leaders(log_beliefs)
        predicted = self.prediction.best[None, self.rows] if self.prediction else np.zeros((1, *best.shape[1:]), bool)
        unpredicted = 0.0 if self.prediction else np.nan
        shares = self._per_row(best / best.sum(axis=2, keepdims=True))
        predicted_shares = self._per_row(predicted / np.maximum(predicted.sum(axis=2, keepdims=True), 1))
        columns = self._agent_column(self.rows)
        if self._wanted("decision"):
            labels = label_column(self.model.hypotheses)
            for name, votes in (("decision", shares), ("predicted", predicted_shares)):
                top = leaders(votes)
                columns[name] = labels[np.where(top.sum(axis=2) == 1, top.argmax(axis=2), -1)]
        if self._wanted("agreement"):
            columns["agreement"] = self._per_row(agrees(best, predicted)) + unpredicted
        if self._wanted("accuracy"):
            is_true = truth[..., None] == np.arange(best.shape[2])
            right = (best & is_true).sum(axis=2) / best.sum(axis=2)
            columns["accuracy"] = self._per_row(np.where(truth >= 0, right, np.nan))
        if self._wanted("confidence"):
            columns["confidence"] = self._per_row(np.exp(log_beliefs.max(axis=2)))
        # Unasked, it is measured only where trust makes it the question.
        if self._wanted("polarisation") and (self.measurements.measures or self.model.system.trust):
            columns["polarisation"] = polarisation(log_beliefs)[:, None]
        if self._wanted("rate"):
            columns["rate"] = self._per_row(measured_rate(log_beliefs, steps))
            rates = self.prediction.rate[self.rows] if self.prediction else np.full(len(self.rows), np.nan)
            columns["predicted_rate"] = self._per_row(rates[None])
        for position, label in enumerate(self.model.hypotheses if self._wanted("share") else ()):
            columns[f"share_{label}"] = shares[..., position]
            columns[f"predicted_share_{label}"] = predicted_shares[..., position] + unpredicted
        return columns


class LearningFamily(Family[LearningTable, "SocialLearningModel"]):
    """Bayesian social learners."""

    name, gauge = "learning", LearningGauge

    def model_class(self) -> "type[SocialLearningModel]":
        from ...learning.model import SocialLearningModel

        return SocialLearningModel

    def preload(self) -> None:
        super().preload()
        from ...learning.ensembles import simulate  # noqa: F401
        from ...learning.theory import prediction  # noqa: F401

    def build(
        self, recipe: ModelRecipe[LearningTable, "SocialLearningModel"], rng: Seed, collect_every: int | None
    ) -> "SocialLearningModel":
        from ...learning.trust import BoundedConfidence

        spec, names = recipe.spec, recipe.names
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
        with naming("in self_weight"):
            self_weight = _shares(spec.self_weight, names)
        with naming("in activity"):
            activity = _shares(
                {OTHERS: 1.0} | spec.activity if isinstance(spec.activity, dict) else spec.activity, names
            )
        return self.model_class()(
            names.graph,
            likelihood,
            truth=None if spec.observations else _truth(spec, names, labels),
            observations=recipe.tables.get("observations"),
            hypotheses=hypotheses,
            rule=_rule(spec, names, labels),
            weights=spec.weights,
            self_weight=self_weight,
            prior=prior,
            stubborn=stubborn,
            forged=forged or None,
            link_loss=spec.link_loss,
            trust=BoundedConfidence(spec.bounded_confidence.radius) if spec.bounded_confidence else None,
            gossip=spec.gossip,
            activity=activity,
            collect_every=collect_every,
            rng=rng,
        )


def _for_agents(table: Mapping[str, Any], names: Names) -> Any:
    return table[OTHERS] if list(table) == [OTHERS] else names.spread(table, complete=True)


def _shares(shares: float | Mapping[str, float] | None, names: Names) -> Any:
    return _for_agents(shares, names) if isinstance(shares, Mapping) else shares


def _distribution(table: DistributionTable) -> Any:
    from ...learning import likelihoods

    parameters = table.model_dump(include=set(FAMILIES[table.family]), exclude_none=True)
    return getattr(likelihoods, table.family.capitalize())(**parameters)


def _hypothesis(name: object, labels: Mapping[str, Label]) -> Label:
    return look_up("hypothesis", as_key(name), labels)


def _truth(spec: LearningTable, names: Names, labels: Mapping[str, Label]) -> Any:
    from ...learning.schedules import MarkovChain, Schedule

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


def _random_truths(spec: LearningTable, graph: Graph, labels: Mapping[str, Label]) -> list[Label]:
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


def _rule(spec: LearningTable, names: Names, labels: Mapping[str, Label]) -> "Rule":
    from ...learning import rules

    with naming(f"in {spec.rule.replace('-', '_')}"):
        match spec.rule:
            case "adaptive":
                return rules.Adaptive(_shares(spec.adaptive.delta, names), spec.adaptive.gain)
            case "hidden-markov":
                return rules.HiddenMarkov(_transition(spec.hidden_markov, len(labels)), spec.hidden_markov.gain)
            case "partial-sharing":
                shared = _hypothesis(spec.partial_sharing.shared, {"best": "best", **labels})
                return rules.PartialSharing(shared, spec.partial_sharing.self_aware)
    plain: dict[str, type[Rule]] = {
        "log-linear": rules.LogLinear,
        "linear": rules.Linear,
        "consensus": rules.Consensus,
        "degroot": rules.DeGroot,
    }
    return plain[spec.rule]()

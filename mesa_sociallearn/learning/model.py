"""The Mesa model of social learning."""

import copy
import dataclasses
from collections.abc import Iterable
from typing import TYPE_CHECKING, Any, cast

import numpy as np

from ..abm.assignable import Argument
from ..core.types import Array, FloatArray, IntArray, Label, Progress, Saved, Seed, Sparse
from ..graphs.frozen import freeze
from ..graphs.graph import Graph, GraphLike, canonical
from ..graphs.labels import aligned, hypothesis_axis, node_axis
from .agent import LearningAgent
from .engine.asking import check_log_beliefs
from .engine.batch import RunBatch
from .engine.beliefs import BeliefReader, as_logs, decisions, decode
from .engine.engine import Engine, first_state
from .engine.observation_source import Noise, check_recorded
from .engine.staged import StagedStep
from .process.arguments import read_beliefs
from .process.builder import ProcessBuilder, read_prior
from .process.process import LearningProcess
from .process.saving import restore_process, save_process
from .relinking import RelinkedModel
from .rules import LogLinear, Rule
from .schedules import Schedule
from .theory.assumptions import described_process
from .trust import BoundedConfidence

if TYPE_CHECKING:
    import pandas as pd
    import xarray as xr

    from .process.truth import Truth
    from .theory.plans.plan import LearningPlan
    from .theory.prediction import Prediction


class SocialLearningModel(RelinkedModel):
    """Agents on a graph who observe privately, update by Bayes' rule and pool their sources' beliefs.

    Where an argument may be a mapping, its keys are nodes or groups, and a node's entry beats its group's. Anything
    labelled is matched by label. Arguments are also attributes, and assigning to one between steps changes the model.

    Args:
        graph: A NetworkX graph, a matrix or the result of ``read_graph``, in which u → v means that u influences v;
            or a ``Schedule`` of them.
        likelihood: A family such as ``Gaussian``, or a frozen SciPy distribution, with parameters of shape
            (hypotheses,) or (agents, hypotheses); or a mapping to those.
        truth: What observations are drawn from: a hypothesis's label or a distribution, for everyone or as a sequence
            or mapping; a ``Schedule`` of those; or a ``MarkovChain``.
        observations: In place of ``truth``: recorded data (steps, agents), or a ``function(rng, step)`` that returns
            one observation for each agent. Vectors lie along a further axis.
        evidence: In place of ``likelihood`` and ``truth``: log-likelihoods (steps, agents, hypotheses), or a
            ``function(rng, step)`` that returns one step's.
        hypotheses: Their labels; by default those of the likelihood's parameters, or 0, 1, 2, …
        rule: How agents update, share and pool.
        weights: A way to weigh sources; see ``combination_matrix``. By default a matrix is A itself, and a graph's edge
            weights are normalised.
        self_weight: A fixed weight that an agent gives itself: one number, one for each agent, or a mapping to them.
        prior: Probabilities of shape (hypotheses,) or (agents, hypotheses), or a mapping to them; uniform by default.
        stubborn: Nodes, groups or a mask of the agents that keep their belief, whatever they see or hear.
        forged: A mapping to the likelihoods that some agents update with, while their observations stay honest.
        link_loss: The probability that a link is down at a step; its listener then keeps that weight for itself.
        trust: ``BoundedConfidence``, for agents who ignore sources that are too far from their own belief.
        gossip: Whether each agent hears one source a step, drawn by weight, with all the weight it gives others.
        activity: The probability that an agent takes part in a step, given as ``self_weight`` is. One that does not
            keeps its belief, and its listeners hear that.
        agent_class: A subclass of ``LearningAgent``, or a mapping to them.
        collect_every: The number of steps between records, or None to collect nothing.
        rng: A seed or a NumPy generator.
    """

    stock_agent = LearningAgent

    likelihood = Argument("The honest likelihood. A truth that is a label follows it.")
    truth = Argument("What observations are drawn from. Assigning to it ends ``observations``.")
    observations = Argument("Recorded data, whose first row is step 1, or a function. Assigning to it ends ``truth``.")
    evidence = Argument("Log-likelihoods, whose first row is step 1, or a function, if the model was built with them.")
    rule = Argument("How agents update, share and pool.")
    weights = Argument("The way to weigh sources.")
    self_weight = Argument("The weight that each agent gives itself, if that is fixed.")
    prior = Argument("The first beliefs. After the first step, assign to ``beliefs``.")
    stubborn = Argument("The nodes that keep their belief.")
    forged = Argument("The likelihoods that some agents update with.")
    link_loss = Argument("The probability that a link is down at a step.")
    trust = Argument("What decides how far agents trust their sources, unless they have a method of their own.")
    gossip = Argument("Whether each agent hears one source a step.")
    activity = Argument("The probability that an agent takes part in a step.")

    def __init__(
        self,
        graph: GraphLike,
        likelihood: object = None,
        truth: object = None,
        observations: object = None,
        *,
        evidence: object = None,
        hypotheses: Iterable[Label] | None = None,
        rule: Rule = LogLinear(),  # noqa: B008
        weights: str | None = None,
        self_weight: object = None,
        prior: object = None,
        stubborn: object = None,
        forged: object = None,
        link_loss: float = 0.0,
        trust: BoundedConfidence | None = None,
        gossip: bool = False,
        activity: object = 1.0,
        agent_class: Any = LearningAgent,
        collect_every: int | None = 1,
        rng: Seed = None,
    ) -> None:
        definition = ProcessBuilder(weights, cast(float, self_weight) if np.isscalar(self_weight) else None)
        per_agent = {"likelihood": likelihood, "truth": truth, "prior": prior, "stubborn": stubborn, "forged": forged}
        system, log_prior = definition.build(graph, hypotheses, observations, rule, link_loss, evidence, **per_agent)
        habits = {"trust": trust, "gossip": gossip, "activity": activity}
        if self_weight is not definition.self_weight:
            habits["self_weight"] = self_weight
        for name, value in habits.items():
            definition, system = definition.assigned(system, name, value)
        super().__init__(system.graph, agent_class, collect_every, rng)
        self._definition = definition.remembering(system, **per_agent)
        # Whether users' code has changed beliefs, the graph or the rule from inside a step.
        self._steered = False
        # The step after which they were last changed by hand.
        self._edited_at = 0
        self._staged: StagedStep | None = None
        # Observations that are not numbers, from agents that override both `observe` and `update`.
        self._other_observations: dict[Label, object] = {}
        self.__dict__["log_prior"] = log_prior
        self._use(
            system, first_state(system, log_prior), system.truth.phase_at(0, system.hypotheses) if system.truth else 0
        )
        self._start()

    def _use(self, system: LearningProcess, state: FloatArray, phase: int) -> None:
        if self._staged is not None:
            raise ValueError("A model can be changed between steps, or in step(), but not within a stage.")
        if old := vars(self).get("_engine"):
            self._note_edit()
        noise = old.noise if old else Noise(self._key)
        self._engine: Engine = Engine(system, RunBatch(len(system.nodes), len(system.hypotheses)), noise, state, phase)
        if old:
            self._engine.succeed(old, self._tick)
        if not old or self._reader.nodes != system.nodes:
            self._reader = BeliefReader(system.nodes, system.hypotheses)

    def _save(self, attributes: Saved) -> Saved:
        if attributes.pop("_staged") is not None:
            raise ValueError("A model can be pickled between steps, or in step(), but not within a stage.")
        engine = attributes.pop("_engine")
        return super()._save(attributes) | {
            "process": save_process(engine.system),
            "builder": vars(attributes.pop("_definition")),
            "noise": vars(engine.noise),
            "state": engine.state,
            "phase": int(engine.phase[0]),
            "seen": engine.observations,
            "told": engine.told is not False and engine.shared,
            "steered": attributes.pop("_steered"),
            "edited_at": attributes.pop("_edited_at"),
            "other_observations": attributes.pop("_other_observations"),
        }

    def _restore(self, saved: Saved) -> None:
        self._definition, self._other_observations = ProcessBuilder(**saved["builder"]), saved["other_observations"]
        self._key, self._steered, self._staged, self._in_step = saved["key"], saved["steered"], None, False
        self._edited_at = saved.get("edited_at", 0)
        self._use(restore_process(saved["process"]), saved["state"], saved["phase"])
        self._engine.reseed(Noise(**saved["noise"]))
        self._engine.observations = saved["seen"]
        self._engine.told = saved.get("told", saved["tick"] > 0 and np.full_like(self.log_beliefs.T, np.nan))
        super()._restore(saved)

    @property
    def _state(self) -> Array:  # type: ignore[override]
        return self._engine.state

    @property
    def system(self) -> LearningProcess:
        """The process as checked arrays, which is what the theory reads."""
        return self._engine.system

    @property
    def hypotheses(self) -> list[Label]:
        """The labels of the hypotheses."""
        return self.system.hypotheses

    @property
    def matrix(self) -> Sparse:
        """The combination matrix A, sparse and read-only: ``A[l, k]`` is the weight that agent k gives agent l."""
        return self._staged.matrix if self._staged else self.system.matrices[self.system.graphs.index(self._graph)]

    def heard_matrix(self) -> Sparse:
        """Return the weights that agents will pool with in the next step, after trust, gossip and lost links.

        Asking reads no data, and changes neither the run nor its random streams. In an agent's ``combine``, these
        are the weights of the step under way.
        """
        return copy.copy(self._heard_matrix()) if self.nodes else self.matrix

    def _argument(self, name: str) -> object:
        if name == "agent_class":
            return super()._argument(name)
        if name == "prior" and not self._definition.describes(name):
            return freeze(np.exp(self.log_prior))
        return self._definition.shown(self.system, name)

    def _assign(self, name: str, value: object) -> None:
        if name in ("agent_class", "collect_every", "rng"):
            super()._assign(name, value)
        elif name == "prior":
            if self._tick:
                raise ValueError("The prior has had its effect, since the model has stepped. Assign to model.beliefs.")
            self.log_beliefs = read_prior(self.system, value)
            self._definition = self._definition.remembering(self.system, prior=value)
        else:
            value = self._as_nodes(value) if name == "stubborn" else value
            (definition, system), phase = self._definition.assigned(self.system, name, value), self._engine.phase[0]
            if name in ("truth", "observations") and value is not None:
                phase = system.truth.phase_at(self._tick, system.hypotheses) if system.truth else 0
            self._switch(system, self.log_beliefs, phase)
            self._definition = definition

    def _switch(self, system: LearningProcess, log_beliefs: FloatArray, phase: int) -> None:
        """Carry on with another process, or other beliefs, among the same agents."""
        seen = self._engine.observations
        self._use(system, first_state(system, log_beliefs), phase)
        if seen.shape == self._engine.observations.shape:
            self._engine.observations = seen

    def set_graph(self, graph: GraphLike, **newcomers: object) -> None:
        """Replace the graph between steps, or follow a ``Schedule`` of graphs on the same nodes.

        Nodes are matched by label and keep their beliefs and their order. New nodes come last, and the agents of
        missing nodes are removed. A bare matrix of the model's size is in the order of ``nodes``.

        Args:
            graph: The new graph.
            **newcomers: The constructor's per-agent arguments, for new nodes only.
        """
        if not isinstance(graph, Schedule) or newcomers:
            return super().set_graph(graph, **newcomers)
        self._switch(self._definition.scheduled(self.system, graph), self.log_beliefs, self._engine.phase[0])
        return self._show_graph(self.system.graphs[graph.phases(np.array([self._tick]))[0]])

    @property
    def log_beliefs(self) -> FloatArray:
        """Normalised log-beliefs (agents, hypotheses), as a copy. Assign to it to change them."""
        return decode(self._state, len(self.hypotheses))

    @log_beliefs.setter
    def log_beliefs(self, values: object) -> None:
        ordered = aligned("log_beliefs", values, node_axis(self.nodes), hypothesis_axis(self.hypotheses))
        checked = check_log_beliefs(ordered, (len(self.nodes), len(self.hypotheses)), "Assigning log_beliefs")
        self._switch(self.system, decode(checked.T, len(self.hypotheses)), self._engine.phase[0])
        if not self._tick:
            self.__dict__["log_prior"] = self.log_beliefs

    @property
    def beliefs(self) -> FloatArray:
        """Beliefs (agents, hypotheses), as a copy. Assign to it, in any form that ``prior`` takes, to change them."""
        return np.exp(self.log_beliefs)

    @beliefs.setter
    def beliefs(self, values: object) -> None:
        self.log_beliefs = read_beliefs(self._graph, "beliefs", values, self.hypotheses, self.log_beliefs)

    @property
    def log_prior(self) -> FloatArray:
        """The log-beliefs that the agents started with, (agents, hypotheses), read-only."""
        self._settle()
        return freeze(np.asarray(self.__dict__["log_prior"]).view())

    @property
    def decisions(self) -> list[Label]:
        """The label of each agent's most likely hypothesis, or None where several are tied."""
        return self._labels(decisions(self.log_beliefs))

    @property
    def true_hypotheses(self) -> list[Label]:
        """The label of each agent's current truth, or None where no hypothesis was named as its truth."""
        truth, phase = self.system.truth, (self._staged or self._engine).phase[0]
        return self._labels(truth.labels[phase] if truth and phase >= 0 else np.full(len(self.nodes), -1))

    def _labels(self, positions: IntArray) -> list[Label]:
        labels = [*self.hypotheses, None]
        return [labels[position] for position in positions.tolist()]

    def predict(self) -> "Prediction":
        """Return what each agent will end up believing, and how fast, with no simulation."""
        from .theory.prediction import predict

        return predict(described_process(self, "predict"), self.log_beliefs)

    def forecast(self, steps: Any, **options: Any) -> Any:
        """Return the distribution of beliefs at the listed steps from now; see ``theory.forecast.forecast``."""
        from .theory.forecast import forecast

        process = described_process(self, "forecast", may_stop=False)
        return forecast(process, self.log_beliefs, steps, self.simulate, **options)

    def influence(
        self, horizon: float | None = None, *, forgetting: float | None = None, audience: object = None
    ) -> "pd.Series":
        """Return ``sl.influence`` under this model's weights, and by default with its rule's forgetting.

        Example:
            >>> model.influence(horizon=5, audience="ann").nlargest(3)  # whose evidence makes up Ann's belief
        """
        from .theory.influence import model_influence

        return model_influence(described_process(self, "influence"), horizon, forgetting, audience)

    def plan(
        self,
        goal: Label,
        budget: float | None = None,
        action: str = "recruit",
        horizon: int | None = None,
        audience: object = None,
        candidates: object = None,
        *,
        share: float | None = None,
        costs: object = None,
        strength: float = 0.2,
        progress: Progress | None = None,
    ) -> "LearningPlan":
        """Return the actions found that bring most of an audience to favour ``goal``. The model is left unchanged.

        Args:
            goal: A hypothesis.
            budget: The most actions, or with ``costs`` the most to spend.
            action: "recruit": the agent stops listening, and observes what its own likelihood gives under the goal.
                "link": the listener gives the source ``strength``, and its other weights shrink in proportion.
                "cut": the listener keeps for itself what it gave the source.
            horizon: Count by the highest expected log-belief this many steps from now; by default, in the long run.
            audience: The nodes, groups or mask to count; everyone by default.
            candidates: The nodes, groups or mask that may be acted on; for links and cuts, or (source, listener) pairs.
            share: Win this share of the audience, for as little as can be found.
            costs: A positive cost for each candidate, by node, group or pair.
            strength: The weight of a new link.
            progress: Called with 1 for each action chosen.

        Example:
            >>> plan = model.plan("left", 10)
            >>> plan.actions, plan.before, plan.after, plan.apply()
        """
        from .theory.plans.plan import make_plan
        from .theory.plans.problem import PlanProblem

        asked = (described_process(self, "plan"), self.log_beliefs, goal, budget, action, horizon, audience, candidates)
        return make_plan(self, PlanProblem.read(*asked, share=share, costs=costs, strength=strength), progress)

    def _take_plan(self, matrix: Sparse, truth: "Truth | None") -> None:
        """Carry on with this combination matrix, used as it stands, and these truths."""
        outdated = self._definition.outdated + ("truth",) * (truth is not self.system.truth)
        self._definition = dataclasses.replace(self._definition, weights=None, self_weight=None, outdated=outdated)
        self._switch(dataclasses.replace(self.system, truth=truth), self.log_beliefs, 0)
        self.set_graph(self._graph._with(adjacency=canonical(matrix), directed=True, is_matrix=True, report=""))

    def simulate(
        self,
        steps: int,
        runs: int = 1000,
        every: int | Iterable[int] | None = None,
        rng: Seed = None,
        *,
        first_run: int = 0,
        reduce: bool = False,
        correct: object = None,
        confidence: float = 0.99,
        progress: Progress | None = None,
    ) -> "xr.Dataset":
        """Run independent futures from the current beliefs, on all cores. The model is left unchanged.

        Args:
            steps: The length of each run.
            runs: How many runs.
            every: Keep every so many steps, or the listed ones, and the last; by default, only the last.
            rng: Run i depends only on this seed and i. The seed used is in the result's ``attrs``.
            first_run: The number of the first run, to split or extend an ensemble.
            reduce: Keep summaries in place of beliefs, so that memory does not grow with ``runs``.
            correct: The right decision for the error probability, given as ``truth`` is; by default the truth.
            confidence: For the time to collapse: the belief in one hypothesis at which an agent has collapsed.
            progress: Called with the number of runs just finished.

        Returns:
            An xarray Dataset with ``log_belief(run, step, agent, hypothesis)``, and ``truth(run, step)`` under a Markov
            chain. With ``reduce``, it has ``decision_probability(step, agent, hypothesis)``; ``error_probability(step,
            agent)`` with its 95% interval ``error_low`` and ``error_high``; ``collapsed(step, agent)``, the share of
            runs that have collapsed by then; and ``collapse_time(agent)``, the mean first such step among those that
            did.
        """
        from .ensembles.simulate import simulate

        return simulate(self, steps, runs, every, rng, first_run, reduce, correct, confidence, progress)

    def reset_rng(self, rng: Seed = None) -> None:
        """Reseed the model, its observations included."""
        super().reset_rng(rng)
        self._engine.reseed(Noise(self._key))

    def _note_edit(self) -> None:
        """Tell the theory that beliefs or the process have been changed by hand."""
        self._steered |= self._in_step
        self._edited_at = self._tick

    def _check_run(self, steps: int) -> None:
        check_recorded(self.system, self._tick, steps)

    def _set_log_belief(self, agent: LearningAgent, values: object) -> None:
        self._write_beliefs(np.array([agent.row]), self._checked(agent, values, "assigning the belief")[None])

    def _restricted_graph(self, rows: IntArray) -> Graph:
        return self._edited(super()._restricted_graph(rows))

    def _extended_graph(self, node: Label, weights: dict[Label, float]) -> Graph:
        if self._graph.is_matrix and weights:
            # A matrix is used as it stands, so it gets the self-weight here that a graph gets by default.
            weights.setdefault(node, sum(weights.values()) / len(weights))
        return self._edited(super()._extended_graph(node, weights))

    def _adopt_graph(self, graph: Graph, old_rows: IntArray, **newcomers: Any) -> None:
        definition, system, log_prior = self._definition.moved(self.system, graph, old_rows, **newcomers)
        kept, old = old_rows[old_rows >= 0], self._engine
        parts = [old.state[:, kept], first_state(system, log_prior)]
        if len(parts[0]) != len(parts[1]):
            parts = [as_logs(part, len(self.hypotheses)) for part in parts]
        self._use(system, np.hstack(parts), old.phase[0])
        if len(kept):
            self._engine.observations[:, : len(kept)] = old.observations[:, kept]
        self._definition, self.__dict__["log_prior"] = definition, np.vstack([self.log_prior[kept], log_prior])
        self._engine.told = old.told is not False and np.hstack([old.shared[:, kept], log_prior.T])

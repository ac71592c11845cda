"""Learning rules. Each names three compiled stages: how to update, what to share and how to pool."""

import dataclasses
from collections.abc import Mapping
from typing import ClassVar, cast

import numpy as np
from numpy.typing import ArrayLike

from ..core.errors import check_choice, check_number, look_up
from ..core.public import Public
from ..core.types import FloatArray, Label, Sparse
from ..graphs.frozen import snapshot
from .engine.kernels.pooling import Arithmetic, Geometric
from .engine.kernels.updating import Bayes, BayesByAgent, MarkovBayes, NoUpdate, ShareOne, SharePrevious
from .engine.stages import OfCall, RuleCall
from .engine.stages import Stages as Stages  # The theory takes it from here.
from .schedules import check_transition, transition_matrix

HOOKS = ("update", "share", "combine")
_POOLINGS: dict[str, Geometric | Arithmetic] = {"geometric": Geometric(), "arithmetic": Arithmetic()}


class Rule(Public):
    """The base of all rules. Subclass it, or any built-in rule, and override ``update``, ``share`` or ``combine``.

    Each takes and returns log-beliefs of shape (agents, hypotheses). What it takes is normalised, and what it returns
    need not be. Stages that are not overridden stay compiled, and ``super()`` runs the compiled stage.

    A rule may keep state in its attributes: each run of an ensemble has a copy of its own.

    Attributes:
        step: Inside a stage, the number of the step, from 1.
        rng: Inside a stage, a NumPy generator that follows the model's seed, and differs from run to run.
        own_log_belief: Inside a stage, each agent's log μ from before the step.
        own_log_intermediate: In ``share`` and ``combine``, each agent's whole log ψ, whatever it tells others.
    """

    step, rng = OfCall(), OfCall()
    own_log_belief, own_log_intermediate = OfCall(), OfCall()

    #: "geometric" pools log-beliefs, and "arithmetic" pools beliefs.
    pooling: ClassVar[str] = "geometric"

    def update(self, log_belief: FloatArray, log_likelihood: FloatArray) -> FloatArray:
        """Return log ψ, by default by Bayes' rule. ``log_likelihood`` is known up to a constant for each agent."""
        return RuleCall.current(log_belief).update(self.stages, log_belief, log_likelihood)

    def share(self, log_intermediate: FloatArray) -> FloatArray:
        """Return what each agent tells its listeners, by default its whole ψ."""
        return RuleCall.current(log_intermediate).share(self.stages, log_intermediate)

    def combine(self, log_shared: FloatArray, matrix: Sparse) -> FloatArray:
        """Return log μ, pooled as ``pooling`` says; ``matrix[l, k]`` is the weight that agent k gives agent l."""
        return RuleCall.current(log_shared).combine(self.stages, log_shared, matrix)

    def overrides(self, *hooks: str) -> bool:
        """Whether this rule has its own version of any of these stages."""
        return any(getattr(type(self), hook) is not getattr(Rule, hook) for hook in hooks)

    def stages(self, hypotheses: list[Label]) -> Stages:
        """Return the compiled stages of this rule."""
        check_choice("pooling", self.pooling, tuple(_POOLINGS))
        return Stages(pool=_POOLINGS[self.pooling])


@dataclasses.dataclass(frozen=True)
class LogLinear(Rule):
    """ψ ∝ μ L, then the weighted geometric mean of the sources' ψ (Matta, Santos and Sayed, equations 1 and 2)."""


@dataclasses.dataclass(frozen=True)
class Linear(Rule):
    """ψ ∝ μ L, then the weighted arithmetic mean of the sources' ψ."""

    pooling = "arithmetic"


@dataclasses.dataclass(frozen=True)
class Adaptive(Rule):
    """ψ ∝ μ^(1 − delta) L^gain, pooled geometrically. Old evidence fades, so agents follow a changing truth.

    Attributes:
        delta: The share of the log-belief forgotten at each step, from 0 to 1: for everyone, for each agent, or by
            node or group.
        gain: The weight of new evidence; ``delta`` by default.
    """

    delta: float | ArrayLike | Mapping[Label, float]
    gain: float | None = None

    def __post_init__(self) -> None:
        name, gain = "gain", self.gain
        if not self._differs:
            delta = check_number("delta", self.delta, 0, 1)
            name, gain = ("delta, which is also the gain,", delta) if gain is None else (name, gain)
        object.__setattr__(self, "delta", snapshot(self.delta))
        object.__setattr__(self, "gain", None if gain is None else check_number(name, gain, 0, strict=True))

    @property
    def _differs(self) -> bool:
        """Whether ``delta`` is given by agent. It is then checked, and read, along with a model's graph."""
        return isinstance(self.delta, Mapping) or np.ndim(self.delta) > 0

    def stages(self, hypotheses: list[Label]) -> Stages:
        if self._differs:
            return super().stages(hypotheses)._replace(update=BayesByAgent(np.empty((2, 0))))
        return super().stages(hypotheses)._replace(update=Bayes(1.0 - float(cast(float, self.delta)), self.gain or 0.0))


@dataclasses.dataclass(frozen=True, eq=False)
class HiddenMarkov(Rule):
    """ψ ∝ (μ T) L^gain, pooled geometrically: agents expect the truth to move as a Markov chain.

    Attributes:
        transition: T, where ``T[i, j]`` is the probability of moving from hypothesis i to j.
        gain: The weight of new evidence.
    """

    transition: ArrayLike
    gain: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "transition", check_transition(self.transition))
        check_number("gain", self.gain, 0, strict=True)

    def stages(self, hypotheses: list[Label]) -> Stages:
        transition = transition_matrix(self.transition, hypotheses)
        with np.errstate(divide="ignore"):
            update = MarkovBayes(transition, np.log(transition), float(self.gain))
        return super().stages(hypotheses)._replace(update=update)


@dataclasses.dataclass(frozen=True)
class PartialSharing(Rule):
    """Agents tell their belief in one hypothesis only, and listeners spread the rest evenly before pooling.

    Attributes:
        shared: That hypothesis's label, or "best" for the speaker's most likely one (the first, if tied).
        self_aware: Whether an agent pools its own whole ψ.
    """

    shared: Label
    self_aware: bool = False

    def stages(self, hypotheses: list[Label]) -> Stages:
        if self.shared == "best" and "best" in hypotheses:
            raise ValueError("shared='best' is ambiguous, since a hypothesis has that label. Rename the hypothesis.")
        positions = {"best": -1} | {label: position for position, label in enumerate(hypotheses)}
        shared = look_up("hypothesis", self.shared, positions)
        return super().stages(hypotheses)._replace(share=ShareOne(shared), self_aware=bool(self.self_aware))


@dataclasses.dataclass(frozen=True)
class Consensus(Rule):
    """The arithmetic mean of an agent's own ψ and its other sources' previous beliefs (Jadbabaie et al.)."""

    pooling = "arithmetic"

    def stages(self, hypotheses: list[Label]) -> Stages:
        return super().stages(hypotheses)._replace(share=SharePrevious(), self_aware=True)


@dataclasses.dataclass(frozen=True)
class DeGroot(Rule):
    """The arithmetic mean of the sources' beliefs. Observations are ignored."""

    pooling = "arithmetic"

    def stages(self, hypotheses: list[Label]) -> Stages:
        return super().stages(hypotheses)._replace(update=NoUpdate())

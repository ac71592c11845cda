"""Learning rules. Each is a choice of one update, one thing to share and one way to pool (see ``pieces``)."""

import dataclasses
from typing import Any, ClassVar, Literal, NamedTuple

import numpy as np

from ..core.errors import check_choice, check_number, look_up
from ..core.types import FloatArray, Label, Sparse
from .schedules import check_transition, check_transition_size

HOOKS = ("update", "share", "combine")


class Recipe(NamedTuple):
    """A rule's parts, as the compiled pieces need them."""

    arithmetic: bool = False
    keep: float = 1.0
    gain: float = 1.0
    transition: FloatArray | None = None
    #: What others hear: ψ, the belief from before the update, or ψ cut down to one hypothesis.
    shares: Literal["intermediate", "previous", "one"] = "intermediate"
    #: For "one", its position, or −1 for the speaker's best.
    shared: int = -1
    #: Whether an agent pools its own whole ψ in place of what it shares.
    self_aware: bool = False

    @property
    def is_linear_in_logs(self) -> bool:
        """Whether log-ratios to one hypothesis can be stepped with no normalising."""
        return not self.arithmetic and self.transition is None and self.shares == "intermediate"


class Rule:
    """The base of all rules. Subclass it and override any of ``update``, ``share`` and ``combine``.

    Each takes and returns log-beliefs of shape (agents, hypotheses). What it takes is normalised, and what it returns
    need not be. Stages that are not overridden stay compiled.
    """

    #: "geometric" pools log-beliefs, and "arithmetic" pools beliefs, unless ``combine`` is overridden.
    pooling: ClassVar[str] = "geometric"

    def update(self, log_belief: FloatArray, log_likelihood: FloatArray) -> FloatArray:
        """Return log ψ, by Bayes' rule. ``log_likelihood`` is known up to a constant for each agent."""
        return log_belief + log_likelihood

    def share(self, log_intermediate: FloatArray) -> FloatArray:
        """Return what each agent tells its listeners, itself included: its whole ψ."""
        return log_intermediate

    def combine(self, log_shared: FloatArray, matrix: Sparse) -> FloatArray:
        """Return log μ, by geometric pooling; ``matrix[l, k]`` is the weight that agent k gives agent l."""
        return np.asarray(matrix.T @ log_shared)

    def overrides(self, *hooks: str) -> bool:
        """Whether this rule has its own version of any of these stages."""
        return any(getattr(type(self), hook) is not getattr(Rule, hook) for hook in hooks)

    def recipe(self, hypotheses: list[Label]) -> Recipe:
        """Return the compiled parts of this rule."""
        check_choice("pooling", self.pooling, ("geometric", "arithmetic"))
        return Recipe(arithmetic=self.pooling == "arithmetic")


class _CompiledRule(Rule):
    """A rule whose stages differ from ``Rule``'s methods, so that ``super()`` in an override would mislead."""

    def __init_subclass__(cls) -> None:
        if any(hook in vars(cls) for hook in HOOKS):
            raise ValueError(f"{cls.__name__} overrides a stage of a compiled rule. Subclass Rule instead.")


@dataclasses.dataclass(frozen=True)
class LogLinear(Rule):
    """ψ ∝ μ L, then the weighted geometric mean of the sources' ψ (Matta, Santos and Sayed, equations 1 and 2)."""


@dataclasses.dataclass(frozen=True)
class Linear(Rule):
    """ψ ∝ μ L, then the weighted arithmetic mean of the sources' ψ."""

    pooling = "arithmetic"


@dataclasses.dataclass(frozen=True)
class Adaptive(_CompiledRule):
    """ψ ∝ μ^(1 − delta) L^gain, pooled geometrically. Old evidence fades, so agents follow a changing truth.

    Attributes:
        delta: The share of the log-belief forgotten at each step, from 0 to 1.
        gain: The weight of new evidence; ``delta`` by default.
    """

    delta: float
    gain: float | None = None

    def __post_init__(self) -> None:
        delta = check_number("delta", self.delta, 0, 1)
        name, gain = ("delta, which is also the gain,", delta) if self.gain is None else ("gain", self.gain)
        object.__setattr__(self, "gain", check_number(name, gain, 0, strict=True))

    def recipe(self, hypotheses: list[Label]) -> Recipe:
        return Recipe(keep=1.0 - float(self.delta), gain=self.gain or self.delta)


@dataclasses.dataclass(frozen=True, eq=False)
class HiddenMarkov(_CompiledRule):
    """ψ ∝ (μ T) L^gain, pooled geometrically: agents expect the truth to move as a Markov chain.

    Attributes:
        transition: T, where ``T[i, j]`` is the probability of moving from hypothesis i to j.
        gain: The weight of new evidence.
    """

    transition: Any
    gain: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "transition", check_transition(self.transition))
        check_number("gain", self.gain, 0, strict=True)

    def recipe(self, hypotheses: list[Label]) -> Recipe:
        check_transition_size(self.transition, len(hypotheses))
        return Recipe(gain=float(self.gain), transition=self.transition)


@dataclasses.dataclass(frozen=True)
class PartialSharing(_CompiledRule):
    """Agents tell their belief in one hypothesis only, and listeners spread the rest evenly before pooling.

    Attributes:
        shared: That hypothesis's label, or "best" for the speaker's most likely one (the first, if tied).
        self_aware: Whether an agent pools its own whole ψ.
    """

    shared: Label
    self_aware: bool = False

    def recipe(self, hypotheses: list[Label]) -> Recipe:
        if self.shared == "best" and "best" in hypotheses:
            raise ValueError("shared='best' is ambiguous, since a hypothesis has that label. Rename the hypothesis.")
        positions = {"best": -1} | {label: position for position, label in enumerate(hypotheses)}
        shared = look_up("hypothesis", self.shared, positions)
        return Recipe(shares="one", shared=shared, self_aware=bool(self.self_aware))


@dataclasses.dataclass(frozen=True)
class Consensus(_CompiledRule):
    """The arithmetic mean of an agent's own ψ and its other sources' previous beliefs (Jadbabaie et al.)."""

    def recipe(self, hypotheses: list[Label]) -> Recipe:
        return Recipe(arithmetic=True, shares="previous", self_aware=True)


@dataclasses.dataclass(frozen=True)
class DeGroot(_CompiledRule):
    """The arithmetic mean of the sources' beliefs. Observations are ignored."""

    def recipe(self, hypotheses: list[Label]) -> Recipe:
        return Recipe(arithmetic=True, gain=0.0)

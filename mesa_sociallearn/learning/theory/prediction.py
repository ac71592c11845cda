"""Where beliefs end up, and how fast (Matta, Santos and Sayed, equations 3 to 13)."""

import dataclasses
from collections.abc import Iterable
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np
from scipy import special

from ...core.errors import listing
from ...core.types import BoolArray, FloatArray, IntArray, Label
from ...graphs.components import Structure
from ...graphs.limit.shares import Limit
from ..process.assignment import Assignment
from ..process.process import LearningProcess
from .assumptions import NoPrediction, fixed_truth, refusal
from .divergence import divergences

if TYPE_CHECKING:
    import pandas as pd

__all__ = ["NoPrediction", "Prediction", "predict"]

#: Values closer than this, relative to their size, are tied: the solves and the quadrature are no more exact.
_TIE = 1e-9


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Prediction:
    """The long run of every agent. Arrays are in the order of ``nodes`` and ``hypotheses``.

    Attributes:
        limit: The senders and their weights.
        hypotheses: Their labels.
        divergence: The average divergence 𝒟_k(θ) of equation (4). NaN under the linear rule.
        best: Whether each hypothesis is the agent's winner, or tied for that.
        rate: How fast the second-best belief decays, in nats per step: 0 with a tie or a steady state, ∞ with no
            rival left, and NaN under the linear rule.
        beliefs: The limiting beliefs; NaN on the hypotheses of a tie that leaves them open. In a steady state, the
            beliefs at the mean log-ratios, around which they keep moving.
    """

    limit: Limit
    hypotheses: list[Label]
    divergence: FloatArray
    best: BoolArray
    rate: FloatArray
    beliefs: FloatArray

    def __repr__(self) -> str:
        return repr(self.to_dataframe())

    def _repr_html_(self) -> str:
        return str(self.to_dataframe().to_html(max_rows=60, na_rep=""))

    @property
    def structure(self) -> Structure:
        """The senders and the receivers."""
        return self.limit.structure

    @property
    def nodes(self) -> list[Label]:
        """The agents' labels."""
        return self.structure.graph.nodes

    @cached_property
    def winner_index(self) -> IntArray:
        """The position of each agent's winner among the hypotheses, or −1 if tied."""
        return np.where(self.best.sum(axis=1) == 1, self.best.argmax(axis=1), -1)

    @cached_property
    def winner(self) -> list[Label]:
        """The hypothesis that each agent ends up believing, equation (7), or ``None`` if tied."""
        labels = [*self.hypotheses, None]
        return [labels[position] for position in self.winner_index.tolist()]

    @cached_property
    def tied(self) -> dict[Label, list[Label]]:
        """For each agent without a winner, the hypotheses among which it wanders or keeps its prior."""
        rows = np.flatnonzero(self.winner_index < 0)
        return {
            self.nodes[row]: [label for label, is_best in zip(self.hypotheses, best, strict=True) if is_best]
            for row, best in zip(rows.tolist(), self.best[rows].tolist(), strict=True)
        }

    @cached_property
    def role(self) -> list[str]:
        """Whether each agent is a "sender" or a "receiver"."""
        return ["sender" if sends else "receiver" for sends in self.structure.sends.tolist()]

    @cached_property
    def effect(self) -> list[str | None]:
        """At a receiver, "mind control" if a sender upstream shares its winner, else "truth in between" or "tie".

        It is "steady" where the winner is only favoured on average, as when every sender upstream is stubborn.
        """
        sends, decided = self.structure.sends, self.winner_index >= 0
        controlled = (self.limit.upstream(self.best & (sends & decided)[:, None]) & self.best).any(axis=1)
        names = (None, "tie", "steady", "mind control", "truth in between")
        return [names[code] for code in np.select([sends, ~decided, self.rate == 0, controlled], range(4), 4).tolist()]

    @property
    def discord(self) -> bool:
        """Whether some two receivers have different winners."""
        return len(np.unique(self.winner_index[~self.structure.sends & (self.winner_index >= 0)])) > 1

    def weights(self, receivers: Iterable[Label] | None = None) -> "pd.DataFrame":
        """Return each sender's weight in the chosen nodes or groups, or in all receivers; rows sum to 1."""
        return self.limit.weights(receivers)

    def shares(self) -> "pd.DataFrame":
        """Return each sender's ``size`` and its ``share`` of the whole network: its mean weight over all agents."""
        return self.limit.shares()

    def to_dataframe(self) -> "pd.DataFrame":
        """Return each node's ``role``, ``sender``, ``winner``, ``tied`` hypotheses, ``rate`` and ``effect``."""
        import pandas as pd

        table = self.limit.roles()
        # As objects, so that a tie's None does not turn whole-number labels into floats.
        return table.assign(
            winner=pd.Series(self.winner, table.index, dtype=object),
            tied=pd.Series([self.tied.get(node) for node in self.nodes], table.index, dtype=object),
            rate=self.rate,
            effect=pd.Series(self.effect, table.index, dtype=object),
        )


def predict(process: LearningProcess, log_beliefs: FloatArray) -> Prediction:
    """Return where the process leads from these beliefs, under the log-linear or the linear rule.

    Raises:
        NoPrediction: If the theory does not describe the process.
    """
    stages = process.rule.stages(process.hypotheses)
    if not stages.is_bayesian:
        remedy = "Use forecast() for its steady state." if stages.is_linear_in_logs else "Use simulate()."
        raise NoPrediction(f"predict describes LogLinear and Linear, not {type(process.rule).__name__}. {remedy}")
    truth = fixed_truth(process, "predict")
    limit = Limit(process.graph, process.matrix)
    return (_linear if stages.is_arithmetic else _log_linear)(process, truth, limit, log_beliefs)


def collapse_rate(divergence: FloatArray) -> FloatArray:
    """Return the gap between each agent's two smallest average divergences (Lemma 1)."""
    lowest = np.partition(divergence, 1, axis=1)
    return np.asarray(lowest[:, 1] - lowest[:, 0])


def finite_divergences(process: LearningProcess, truth: Assignment, exact: BoolArray) -> FloatArray:
    """Return D_k(θ), exact at the given agents and 0 at stubborn ones; refuse an infinite one anywhere."""
    divergence = np.zeros((len(exact), len(process.hypotheses)))
    for rough in (False, True):
        if (rows := np.flatnonzero((exact != rough) & ~process.stubborn)).size:
            divergence[rows] = divergences(truth.take(rows), process.likelihood.take(rows), rough)
    if (failed := np.isnan(divergence).any(axis=1)).any():
        node = process.nodes[failed.argmax()]
        raise refusal(f"The truth of agent {node!r} could not be integrated: its probability does not come to 1.")
    if np.isinf(divergence).any():
        rows, columns = np.nonzero(np.isinf(divergence))
        others = len(np.unique(rows)) - 1
        raise refusal(
            f"Agent {process.nodes[rows[0]]!r} has an infinite divergence from hypothesis "
            f"{process.hypotheses[columns[0]]!r}{f' (as do {others:,} more agents from some)' if others else ''}: "
            "its truth gives observations that are impossible there, or has far heavier tails. "
            "That breaks assumption (5) of the theory."
        )
    return divergence


def _log_linear(process: LearningProcess, truth: Assignment, limit: Limit, log_beliefs: FloatArray) -> Prediction:
    divergence = limit.average(finite_divergences(process, truth, exact=limit.structure.sends))
    open_divergence = np.where(ruled_out(process, limit, np.isneginf(log_beliefs), divergence), np.inf, divergence)
    best = _lowest(open_divergence)
    decided = best.sum(axis=1) == 1
    rate = np.where(decided, collapse_rate(open_divergence), 0.0)
    beliefs = np.where(best & ~decided[:, None], np.nan, best)
    if (steady := np.flatnonzero(_held_steady(process, limit, best))).size:
        own = finite_divergences(process, truth, exact=np.ones(len(best), dtype=bool))
        mean = np.where(best, steady_means(process, limit, log_beliefs, own, divergence), -np.inf)[steady]
        beliefs[steady] = special.softmax(mean, axis=1)
        top = mean.max(axis=1, keepdims=True)
        best[steady] = mean >= top - _TIE * (1 + np.abs(top))
    beliefs[process.stubborn] = np.exp(log_beliefs[process.stubborn])
    best[process.stubborn] = _lowest(-beliefs[process.stubborn])
    return Prediction(limit, process.hypotheses, divergence, best, rate, beliefs)


def _held_steady(process: LearningProcess, limit: Limit, best: BoolArray) -> BoolArray:
    """Return the receivers whose rates tie because no sender upstream has any evidence among the tied hypotheses.

    Nothing then accumulates, so they do not wander: stubborn agents and the receivers' own evidence hold them in place.
    """
    sends, steady = limit.structure.sends, np.zeros(len(best), dtype=bool)
    if not (rows := np.flatnonzero(~sends & (best.sum(axis=1) > 1))).size:
        return steady
    packed = np.ascontiguousarray(np.packbits(best[rows], axis=1))
    _, firsts, kind = np.unique(packed.view(f"V{packed.shape[1]}")[:, 0], return_index=True, return_inverse=True)
    tells = np.column_stack([_tells_apart(process, tie) for tie in best[rows[firsts]]]) & ~process.stubborn[:, None]
    drifts, held = limit.upstream(tells & sends[:, None]), limit.upstream(tells | process.stubborn[:, None])
    steady[rows] = (held & ~drifts)[rows, kind]
    return steady


def _tells_apart(process: LearningProcess, among: BoolArray) -> BoolArray:
    """Return whether each agent's likelihoods differ among these hypotheses."""
    differs = np.zeros(len(process.nodes), dtype=bool)
    for rows, family in process.likelihood.parts:
        for part in family[:, among].parameters:
            differs[rows] |= (part != part[:, :1]).reshape(len(rows), -1).any(axis=1)
    return differs


def steady_means(
    process: LearningProcess, limit: Limit, log_beliefs: FloatArray, own: FloatArray, average: FloatArray
) -> FloatArray:
    """Return the part of the mean log-beliefs that does not grow, given each agent's own and average divergences.

    It solves x = Aᵀ(x − D) + 𝒟 at the receivers, while each sender keeps the mean of its present log-beliefs.
    """
    held = limit.within_senders(np.where(np.isneginf(log_beliefs), 0, log_beliefs))[limit.structure.sender_of]
    return limit.accumulate(np.where(limit.structure.sends[:, None], held, average - process.matrix.T @ own))


def _lowest(values: FloatArray) -> BoolArray:
    least = values.min(axis=1, keepdims=True)
    return np.asarray(values <= least + _TIE * np.abs(least))


def ruled_out(process: LearningProcess, limit: Limit, zero: BoolArray, divergence: FloatArray) -> BoolArray:
    """Return which beliefs end up zero for good.

    A zero travels downstream, but only a cycle holds it: an agent that gives itself no weight forgets its own.
    """
    if not zero.any():
        return zero
    reached, period = limit.upstream(zero), limit.periods[:, None]
    whole = ~_in_component(limit, ~zero)
    lost = limit.upstream((reached & (period == 1)) | (whole & (period > 1)))
    if (empty := np.flatnonzero(lost.all(axis=1))).size:
        raise NoPrediction(
            f"Agent {listing([process.nodes[row] for row in empty.tolist()])} will have no hypothesis left: each has "
            "a zero belief at it or upstream of it. Use small positive priors in place of zeros."
        )
    circling = limit.upstream(reached & (period > 1)) & ~lost
    if (unsettled := circling & _lowest(np.where(lost, np.inf, divergence))).any():
        row, column = np.argwhere(unsettled)[0]
        raise refusal(
            f"A zero belief in {process.hypotheses[column]!r} circles among agents that give themselves no weight, "
            f"so agent {process.nodes[row]!r} may never settle."
        )
    return lost


def _in_component(limit: Limit, flags: BoolArray) -> BoolArray:
    """Return, for each agent and column, whether anyone in its strong component has the flag."""
    return limit.by_component(flags)[limit.structure.component]


def _linear(process: LearningProcess, truth: Assignment, limit: Limit, log_beliefs: FloatArray) -> Prediction:
    """Each sender learns its truth, and receivers mix those certainties (Salami, Ying and Sayed)."""
    structure = limit.structure
    no_limit = "The linear rule has a known limit only if"
    if (differs := ~structure.sends & _tells_apart(process, np.ones(len(process.hypotheses), dtype=bool))).any():
        raise refusal(
            f"{no_limit} receivers' likelihoods are equal under all hypotheses, but agent "
            f"{process.nodes[differs.argmax()]!r}'s differ, so its beliefs can keep moving."
        )
    misfit = np.zeros(log_beliefs.shape, dtype=bool)
    members = np.flatnonzero(structure.sends)
    misfit[members] = ~(np.abs(divergences(truth.take(members), process.likelihood.take(members))) < 1e-14)
    first = structure.first_rows
    stubborn, true = process.stubborn[first], ~_in_component(limit, misfit)[first]
    if (unclear := ~stubborn & (true.sum(axis=1) != 1)).any():
        sender = int(unclear.argmax())
        fitting = [process.hypotheses[column] for column in np.flatnonzero(true[sender])]
        found = f"cannot tell {listing(fitting)} apart" if fitting else "has no hypothesis that fits all its members"
        raise refusal(f"{no_limit} each sender shares one identifiable truth, but {structure.names[sender]!r} {found}.")
    if (zero := np.isneginf(log_beliefs)).any():
        # Averaging revives a hypothesis that any member holds, unless the zero only ever circles.
        lost = np.where(limit.periods[:, None] > 1, _in_component(limit, zero), ~_in_component(limit, ~zero))
        if (blind := ~stubborn & (lost[first] & true).any(axis=1)).any():
            name = structure.names[blind.argmax()]
            raise refusal(f"{no_limit} each sender can learn its truth, but {name!r} has a zero belief in it.")
    beliefs = np.clip(limit.mix(np.where(stubborn[:, None], np.exp(log_beliefs[first]), true)), 0, 1)
    unknown = np.full(beliefs.shape, np.nan)
    return Prediction(limit, process.hypotheses, unknown, _lowest(-beliefs), unknown[:, 0].copy(), beliefs)

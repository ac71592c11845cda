"""The goal's leads over its rivals, under any set of actions, quickly enough to search with.

With y what agents tell and x what they then believe, both as mean leads, a step is y = keep · x + b and x = Aᵀy. Arrays
have the agents along their last axis, and the rivals along the one before.
"""

import abc
import dataclasses
import functools

import numpy as np
from scipy.linalg import blas

from ....core.types import FloatArray, IntArray
from ....graphs.limit.resolvent import Resolvent
from ....graphs.limit.shares import Limit
from ..assumptions import fixed_truth
from ..divergence import divergences
from ..prediction import finite_divergences
from .actions import ActionKind, ColumnEdits, Recruiting
from .kernels import measure, to_least_leads

# The long run is searched as the steady state under this much forgetting. Then an action that makes or unmakes a
# sender is a change of rank one like any other.
_FAINT = 1e-8
# A zero belief is searched as evidence of this many times the usual size.
_OVERWHELMING = 100.0


@dataclasses.dataclass(frozen=True, eq=False)
class Standing:
    """The leads under some actions.

    Attributes:
        actions: (actions, 2).
        edits: What they do, taken in turn.
        told: y, (rivals, agents).
        believed: x.
    """

    actions: IntArray
    edits: ColumnEdits
    told: FloatArray
    believed: FloatArray


class Outlook(abc.ABC):
    """What the search asks of the future.

    Attributes:
        floor: For each agent, the lead above which it counts as won; ∞ outside the audience.
        width: The size of a typical lead.
        trial_cost: About how many operations it takes to try one action.
        fresh_cost: The same for a call of ``weigh``, or for trying a listener that was never tried.
    """

    floor: FloatArray
    width: float
    trial_cost: float
    fresh_cost: float

    def __init__(self, kind: ActionKind, log_beliefs: FloatArray, leak: float, gain: float, start: float) -> None:
        """Take evidence at ``gain``, and the present beliefs at ``start``."""
        process, everyone = kind.process, np.ones(len(log_beliefs), dtype=bool)
        self.kind, self._leak, self._keep = kind, leak, 1 - leak
        evidence = self._leads(-finite_divergences(process, fixed_truth(process, "plan"), everyone))
        recruited = evidence
        if isinstance(kind, Recruiting):
            with np.errstate(invalid="ignore"):
                recruited = self._leads(-divergences(kind.truth_of(np.flatnonzero(everyone)), process.likelihood))
            recruited = np.where(np.isfinite(recruited).all(axis=0), recruited, evidence)
        self._size = float(max(np.abs(evidence).mean(), np.abs(recruited).mean())) or 1.0
        zero = np.isneginf(log_beliefs)
        self._start = start * self._leads(np.where(zero, 0, log_beliefs))
        self._inflow = np.where(process.stubborn, leak * self._start, gain * evidence)
        self._inflow -= gain * _OVERWHELMING * self._size * self._leads(zero.astype(float))
        self._shift = gain * (recruited - evidence)
        self._own_weight = process.matrix.diagonal()

    def _leads(self, logs: FloatArray) -> FloatArray:
        return np.ascontiguousarray(logs[:, self.kind.goal] - np.delete(logs, self.kind.goal, axis=1).T)

    def aim_at(self, audience: IntArray) -> Standing:
        """Count these agents only, and return how things stand with no action."""
        standing = self.standing(np.empty((0, 2), dtype=np.intp))
        self.floor = np.where(np.bincount(audience, minlength=len(self.floor)) > 0, self.floor, np.inf)
        behind = -standing.believed.min(axis=0)[audience]
        behind = behind[(behind > self.floor[audience])]
        self.width = float(np.median(behind)) if behind.size else float(np.abs(standing.believed).max()) or 1.0
        return standing

    def merits(self, standing: Standing) -> FloatArray:
        """Return the measures of ``measure`` as things stand."""
        return np.asarray(measure(standing.believed.min(axis=0)[None], self.floor, self.width)[0])

    def promise(self, standing: Standing, weights: FloatArray, options: IntArray) -> FloatArray:
        """Return a first guess at what each option adds to Σ weights · x, from one pass backwards through the graph."""
        edits, listeners = self.kind.edits(options), options[:, 1]
        reach, returns = self.weigh(standing, weights)
        told, believed, gain = standing.told, standing.believed, np.zeros(len(options))
        for rival in np.flatnonzero(weights.any(axis=1)):
            push = edits.change(told[rival][edits.source], told[rival][listeners], believed[rival][listeners])
            gain += reach[rival][listeners] * (push + self._shift[rival][listeners])
        own = self._own_weight + np.bincount(standing.edits.listener, standing.edits.to_self, len(returns))
        own = np.minimum(
            own - self._own_weight * np.bincount(standing.edits.listener, standing.edits.shrink, len(own)), 1
        )
        # How often word comes back to the listener, before the action and after it, as far as its own weight tells.
        own, fade = own[listeners], self._fade()
        before = 1 - (1 - fade) * own
        after = np.maximum(1 - (1 - fade) * (own * (1 - edits.shrink) + edits.to_self), fade)
        return np.asarray(gain * before / after / (1 + returns[listeners] * edits.shrink))

    def _fade(self) -> float:
        """Return the share of an agent's lead that stops counting at each step."""
        return self._leak

    @abc.abstractmethod
    def standing(self, actions: IntArray) -> Standing:
        """Return the leads with these actions taken."""

    @abc.abstractmethod
    def trials(self, standing: Standing, options: IntArray) -> FloatArray:
        """Return the merits (options, measures) with each option taken as well."""

    @abc.abstractmethod
    def weigh(self, standing: Standing, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        """Return the slope of Σ weights · x in each b, and how often word returns to each agent through others."""

    def prepare(self, options: IntArray) -> None:  # noqa: B027
        """Do at once what trying these will need."""

    def long_run_shares(self) -> FloatArray | None:
        """Return each agent's long-run share, up to a factor, if it is to hand."""
        return None


class SteadyOutlook(Outlook):
    """The steady state y = G b. Actions change G by Woodbury's identity, which needs only their listeners' columns."""

    def __init__(self, kind: ActionKind, log_beliefs: FloatArray, keep: float, gain: float) -> None:
        process, leak = kind.process, 1 - keep or _FAINT
        super().__init__(kind, log_beliefs, leak, *((leak, leak) if keep == 1 else (gain, 1)))
        self._resolvent = Resolvent(process.matrix, leak)
        self._returns = np.zeros(len(log_beliefs))
        self.floor = np.full(len(log_beliefs), 1e-9 * self._size * gain / leak)
        if keep == 1:
            limit = Limit(process.graph, process.matrix)
            sends, senders = limit.structure.sends, limit.structure.sender_of
            self._inflow += leak * self._start * ~process.stubborn
            # Where no sender upstream has evidence, the faint part of a lead is all of it; elsewhere it is an artefact.
            grows = limit.upstream((sends & (np.abs(self._inflow) > 1e-4 * leak * self._size).any(axis=0))[:, None])
            self.floor = self._size * np.where(grows[:, 0] | (sends & ~process.stubborn), 1e-5, 1e-4 * leak)
            self._returns = np.where(sends & (limit.structure.sizes[senders] > 1), limit.perron / leak, 0)
        self._told = np.ascontiguousarray(self._resolvent.forward(self._inflow.T).T)
        self._last: tuple[IntArray, FloatArray, FloatArray] | None = None
        self._columns: dict[int, FloatArray] = {}
        self.trial_cost, self.fresh_cost = 4.0 * self._inflow.size, 100.0 * process.matrix.nnz

    def prepare(self, options: IntArray) -> None:
        if missing := [row for row in dict.fromkeys(options[:, 1].tolist()) if row not in self._columns]:
            units = np.zeros((len(self.floor), len(missing)))
            units[missing, np.arange(len(missing))] = 1
            self._columns.update(zip(missing, np.ascontiguousarray(self._resolvent.forward(units).T), strict=True))

    def long_run_shares(self) -> FloatArray | None:
        return self._resolvent.backward(np.ones((len(self.floor), 1)))[:, 0] if self._leak == _FAINT else None

    def _columns_of(self, actions: IntArray) -> FloatArray:
        self.prepare(actions)
        return np.array([self._columns[row] for row in actions[:, 1].tolist()]).reshape(len(actions), len(self.floor))

    def _pushes(self, edits: ColumnEdits, at_source: FloatArray, at_self: FloatArray, inflow: FloatArray) -> FloatArray:
        """Return keep times ``edits.change`` for a solution y. Using keep · x = y − b leaves nothing to cancel."""
        stays = edits.to_self - edits.shrink - self._leak * edits.to_self
        return np.asarray(self._keep * edits.to_source * at_source + stays * at_self + edits.shrink * inflow)

    def _pushes_on_columns(self, edits: ColumnEdits, columns: FloatArray, rows: IntArray) -> FloatArray:
        return self._pushes(
            edits, columns[:, edits.source], columns[:, edits.listener], rows[:, None] == edits.listener
        )

    def _capacitance(self, actions: IntArray, edits: ColumnEdits) -> tuple[FloatArray, FloatArray]:
        """Return the listeners' columns of G, and the small matrix whose inverse corrects G for the edits."""
        if self._last is not None and self._last[0] is actions:
            return self._last[1:]
        columns, rows = self._columns_of(actions), edits.listener
        direct = np.eye(len(rows)) - edits.shrink * (rows[:, None] == rows)
        self._last = (
            actions,
            columns,
            (direct - self._pushes(edits, columns[:, edits.source], columns[:, rows], np.zeros(1))).T,
        )
        return self._last[1:]

    def standing(self, actions: IntArray) -> Standing:
        edits = self.kind.edits(actions).in_turn()
        (columns, small), rows, inflow = self._capacitance(actions, edits), edits.listener, self._inflow.copy()
        pushes = self._pushes(edits, self._told[:, edits.source], self._told[:, rows], inflow[:, rows])
        told = self._told + np.linalg.solve(small, (pushes + self._shift[:, rows]).T).T @ columns
        inflow[:, rows] += self._shift[:, rows]
        return Standing(actions, edits, told, (told - inflow) / self._keep)

    def trials(self, standing: Standing, options: IntArray) -> FloatArray:
        edits, columns = self.kind.edits(options), self._columns_of(options)
        rows, each = edits.listener, np.arange(len(options))
        if len(standing.actions):
            taken, small = self._capacitance(standing.actions, standing.edits)
            mix = np.linalg.solve(small, self._pushes_on_columns(standing.edits, columns, rows).T)
            columns = blas.dgemm(1.0, taken.T, mix, 1.0, columns.T, overwrite_c=True).T
        told, shift = standing.told, self._shift[:, rows]
        pushes = self._pushes(edits, told[:, edits.source], told[:, rows], self._inflow[:, rows]) + shift
        echo = self._pushes(edits, columns[each, edits.source], columns[each, rows], np.zeros(1))
        with np.errstate(all="ignore"):
            sizes = np.nan_to_num(pushes / (1 - edits.shrink - echo) / self._keep, posinf=0, neginf=0)
        own = standing.believed[:, rows] + sizes * columns[each, rows] - shift / self._keep
        to_least_leads(standing.believed, np.ascontiguousarray(sizes), columns)
        columns[each, rows] = own.min(axis=0)
        return measure(columns, self.floor, self.width)

    def weigh(self, standing: Standing, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        edits, weights = standing.edits, weights.copy()
        columns, small = self._capacitance(standing.actions, edits)
        dual = np.linalg.solve(small.T, columns @ weights.T).T
        stays, direct = edits.to_self - edits.shrink - self._leak * edits.to_self, np.zeros_like(weights)
        np.add.at(weights.T, edits.source, (dual * self._keep * edits.to_source).T)
        np.add.at(weights.T, edits.listener, (dual * stays).T)
        np.add.at(direct.T, edits.listener, (dual * edits.shrink).T)
        reach = self._resolvent.backward(weights.T).T + direct
        # A group that an action has drained no longer holds its members' word.
        return reach, np.minimum(self._returns, np.abs(reach).max(axis=0) / (np.abs(weights).max() or 1))


class HorizonOutlook(Outlook):
    """The leads after some steps, by taking those steps for all options side by side."""

    def __init__(self, kind: ActionKind, log_beliefs: FloatArray, keep: float, gain: float, steps: int) -> None:
        super().__init__(kind, log_beliefs, 1 - keep, gain, 1)
        self._steps, self._pool = steps, kind.process.matrix.T
        self.floor = np.full(len(log_beliefs), 1e-10 * self._size * gain)
        self.trial_cost = float(steps * len(self._inflow) * (self._pool.nnz + 4 * len(log_beliefs)))
        # Each of the plans that grow side by side has to try the whole shortlist again.
        self.fresh_cost = 4 * self.trial_cost

    def _fade(self) -> float:
        return max(self._leak, 2 / (self._steps + 1))

    def _follow(self, actions: IntArray, options: IntArray | None) -> tuple[FloatArray, FloatArray]:
        """Return y and x at the horizon, (agents, options, rivals)."""
        pool, inflow = self.kind.matrix_after(self.kind.process.matrix, actions).T, self._inflow.T.copy()
        inflow[actions[:, 1]] += self._shift.T[actions[:, 1]]
        edits = self.kind.edits(actions[:0] if options is None else options)
        rows, each = edits.listener, np.arange(len(edits.listener))
        told = believed = np.repeat(self._start.T[:, None], max(len(rows), 1), axis=1)
        inflow = np.repeat(inflow[:, None], believed.shape[1], axis=1)
        inflow[rows, each] += self._shift.T[rows]
        for _ in range(self._steps):
            told = believed if self._keep == 1 else np.multiply(believed, self._keep, out=believed)
            told += inflow
            believed = (pool @ told.reshape(len(told), -1)).reshape(told.shape)
            believed[rows, each] += edits.change(
                told[edits.source, each].T, told[rows, each].T, believed[rows, each].T
            ).T
        return told, believed

    def standing(self, actions: IntArray) -> Standing:
        told, believed = (np.ascontiguousarray(part[:, 0].T) for part in self._follow(actions, None))
        return Standing(actions, self.kind.edits(actions).in_turn(), told, believed)

    def trials(self, standing: Standing, options: IntArray) -> FloatArray:
        leads = functools.reduce(np.minimum, self._follow(standing.actions, options)[1].T)
        return measure(np.ascontiguousarray(leads), self.floor, self.width)

    def weigh(self, standing: Standing, weights: FloatArray) -> tuple[FloatArray, FloatArray]:
        matrix, mass = self.kind.matrix_after(self.kind.process.matrix, standing.actions), weights.T
        # Leads at an earlier step are taken to be a smaller copy of those at the horizon.
        grown = np.cumsum(self._keep ** np.arange(self._steps))
        reach = mass.copy()
        for share in grown[-2::-1] / grown[-1]:
            mass = self._keep * (matrix @ mass)
            reach += share * mass
        return np.ascontiguousarray(reach.T), np.zeros(len(self.floor))


def outlook_for(kind: ActionKind, log_beliefs: FloatArray, horizon: int | None) -> Outlook:
    """Return the outlook at a horizon, or in the long run."""
    keep, gain = kind.process.rule.stages(kind.process.hypotheses).keep_and_gain
    if horizon is None and keep > 0.01:
        return SteadyOutlook(kind, log_beliefs, keep, gain)
    # With so short a memory, a few steps reach the steady state.
    return HorizonOutlook(kind, log_beliefs, keep, gain, 6 if horizon is None else horizon)

"""The search for a plan: grow several at once, each greedy on another measure, and then improve the best by swaps.

The count of agents won is not submodular, so no single greedy order is safe. Small problems get a wider
search, for the same work.
"""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from ....core.types import FloatArray, IntArray, Progress
from .actions import Recruiting
from .kernels import GENTLE, SHARP
from .menu import MOST_ACTIONS, Menu
from .outlooks import Outlook, Standing

# What a call into NumPy costs, and what each step of the search may cost, in the outlook's operations.
_CALL, _STEP_WORK = 2e5, 2e7
# Plans grow on for this many steps after the last that won anyone.
_PATIENCE = 8
# Above this many options, only a shortlist is tried.
_FEW_OPTIONS = 1000
# Costs that add up to the budget fit it, whatever the rounding.
_SLACK = 1 + 1e-9


@dataclasses.dataclass(frozen=True, eq=False)
class Draft:
    """Some actions (actions, 2), with their cost and the outlook's measures of them."""

    actions: IntArray
    cost: float
    merits: FloatArray

    @property
    def won(self) -> int:
        """How many of the audience favour the goal."""
        return int(self.merits[0])


class PlanSearch:
    """Looks for the actions that win most within a budget, or that win ``target`` agents for least."""

    def __init__(self, outlook: Outlook, menu: Menu, start: Standing, budget: float, target: int) -> None:
        self._outlook, self._menu, self._budget, self._target = outlook, menu, budget, target
        self._start, self._empty = start, Draft(start.actions, 0.0, outlook.merits(start))
        options = menu.options(start.told)
        self._is_small = len(options) <= _FEW_OPTIONS and len(options) * outlook.trial_cost <= _STEP_WORK / 20
        self._shortlist = int(
            np.clip(20 * _STEP_WORK / outlook.fresh_cost, 8, 24 if isinstance(outlook.kind, Recruiting) else 32)
        )
        self._width = 1
        if self._is_small:
            self._width = max(int(_STEP_WORK / (_CALL + len(options) * outlook.trial_cost) / 4), 1)
        self._tried, self._cheapest = options[:0], float(menu.costs(options).min(initial=math.inf))

    def best(self, seeds: Iterable[IntArray], progress: Progress | None) -> list[Draft]:
        """Return the plans worth checking, the best first. ``seeds`` are plans to do at least as well as."""
        self._outlook.prepare(np.vstack([self._tried, *(seeds := list(seeds))]))
        seeded = [self.draft(actions) for actions in seeds]
        self._tried = np.vstack([self._tried, *seeds])
        found = sorted([*self._grow(progress), *seeded, self._empty], key=self._rank, reverse=True)
        improved = [self._improve(draft) for draft in found[: 4 if self._is_small else 1]]
        best = self._trim(max(improved, key=self._rank))
        while best.won >= self._target and len(best.actions) > 1 and self._budget == math.inf:
            fewer = max((self.draft(rest) for rest in _each_left_out(best.actions)), key=self._rank)
            if (fewer := self._improve(fewer, fewer.cost)).won < self._target:
                break
            best = fewer
        return [best, *found[:2], *seeded]

    def draft(self, actions: IntArray) -> Draft:
        """Return the draft of these actions."""
        merits = self._outlook.merits(self._outlook.standing(actions))
        return Draft(actions, float(self._menu.costs(actions).sum()), merits)

    def _rank(self, draft: Draft) -> tuple[float, ...]:
        return min(draft.won, self._target), -draft.cost * (draft.won >= self._target), draft.won, draft.merits[1]

    def _grow(self, progress: Progress | None) -> list[Draft]:
        """Return the plans that lead at the end, and the best that was seen on the way."""
        beam, best, budget, idle = [self._empty], self._empty, self._budget, 0
        grown = beam
        for size in range(MOST_ACTIONS):
            beam = [
                draft for draft in beam if draft.won < self._target and draft.cost + self._cheapest <= budget * _SLACK
            ]
            if not beam or idle >= _PATIENCE:
                break
            standings = [self._outlook.standing(draft.actions) for draft in beam]
            # Who is worth recruiting changes slowly, whereas each link or cut opens others.
            if isinstance(self._outlook.kind, Recruiting) and self._retries_all and size % 5:
                options = self._tried
            else:
                options = self._propose(standings[0], budget - beam[0].cost)
            if not (longer := self._extend(beam, standings, options, budget)):
                break
            beam = grown = sorted(longer, key=lambda draft: (self._empty.merits[2] - draft.merits[2]) / draft.cost)
            leader = max(grown, key=self._rank)
            idle = 0 if leader.won > best.won or best.won >= self._target else idle + 1
            best = max(best, leader, key=self._rank)
            if best.won >= self._target:
                budget = best.cost / _SLACK**2
            if progress:
                progress(1)
        return [best, *(draft for draft in grown if draft is not best)]

    def _extend(self, beam: list[Draft], standings: list[Standing], options: IntArray, budget: float) -> list[Draft]:
        """Return the best ways to add one action to one of these plans, by each measure."""
        rounds = [
            self._try(standing, draft.cost, options, budget) for draft, standing in zip(beam, standings, strict=True)
        ]
        added, costs, merits = (np.concatenate(part) for part in zip(*rounds, strict=True))
        parents = np.repeat(np.arange(len(beam)), [len(each[0]) for each in rounds])
        gains = merits - self._empty.merits
        gains[:, 0] = _count_first(gains)
        orders = list((gains / costs[:, None]).T)
        if self._menu.is_priced:
            # The best plan may not be the one that wins most for its price.
            orders += [gains[:, 0], (merits[:, 0] >= self._target) / costs]
        grown: dict[frozenset[int], Draft] = {}
        for order in orders:
            wanted = len(grown) + self._width
            # The same actions come up in several orders.
            for at in np.argsort(-order, kind="stable")[: 6 * self._width - 5]:
                actions = np.vstack([beam[parents[at]].actions, added[at]])
                key = frozenset(self._outlook.kind.keys(actions).tolist())
                grown.setdefault(key, Draft(actions, float(costs[at]), merits[at]))
                if len(grown) == wanted:
                    break
        return list(grown.values())

    @property
    def _retries_all(self) -> bool:
        """Whether it is cheap to try every option that was ever shortlisted."""
        return len(self._tried) * self._outlook.trial_cost < _STEP_WORK / 4

    def _propose(self, standing: Standing, left: float) -> IntArray:
        """Return the options to try next: all if they are few, or those that a first guess puts highest."""
        outlook, options = self._outlook, self._menu.options(standing.told)
        if self._is_small:
            self._tried = options
            return options
        options = self._open(standing, options, left)
        if len(options) > self._shortlist:
            leads, rivals = standing.believed.min(axis=0) / outlook.width, standing.believed.argmin(axis=0)
            slope = GENTLE / (np.abs(leads) + GENTLE) ** 2 + SHARP / (np.abs(leads) + 3 * SHARP) ** 2
            slope *= np.isfinite(outlook.floor) * np.where(leads * outlook.width > outlook.floor, 0.1, 1)
            weights = (rivals == np.arange(len(standing.believed))[:, None]) * slope
            promise = outlook.promise(standing, weights, options) / self._menu.costs(options)
            options = options[
                _varied_best(options[:, 1], promise, self._shortlist * (1 if len(standing.actions) else 2))
            ]
        self._tried = np.unique(np.vstack([self._tried, options]), axis=0)
        return self._tried if self._retries_all else options

    def _open(self, standing: Standing, options: IntArray, left: float) -> IntArray:
        """Return the options that are not taken and can be paid for."""
        keys = self._outlook.kind.keys
        is_new = (keys(standing.actions)[:, None] != keys(options)).all(axis=0)
        return np.asarray(options[is_new & (self._menu.costs(options) <= left * _SLACK)])

    def _try(
        self, standing: Standing, cost: float, options: IntArray, budget: float
    ) -> tuple[IntArray, FloatArray, FloatArray]:
        options = self._open(standing, options, budget - cost)
        merits = self._outlook.trials(standing, options) if len(options) else np.empty((0, len(self._empty.merits)))
        return options, cost + self._menu.costs(options), merits

    def _improve(self, draft: Draft, budget: float | None = None) -> Draft:
        """Swap each action in turn for the best other, until a whole round gains nothing or the work is spent."""
        budget, size, since = self._budget if budget is None else budget, len(draft.actions), 0
        turns = min(4 * size, int(50 * _STEP_WORK / (self._shortlist * self._outlook.trial_cost + _CALL * size / 10)))
        for _ in range(turns):
            if since >= size or draft.won >= self._target:
                break
            rest = self._outlook.standing(draft.actions[1:])
            cost = float(self._menu.costs(rest.actions).sum())
            offered = self._tried if self._retries_all else self._propose(rest, budget - cost)
            added, costs, merits = self._try(rest, cost, np.vstack([draft.actions[:1], offered]), budget)
            at = _count_first(merits).argmax()
            since = 1 if merits[at, 0] > draft.won else since + 1
            if merits[at, 0] >= draft.won:
                draft = Draft(np.vstack([rest.actions, added[at]]), float(costs[at]), merits[at])
        return draft

    def _trim(self, draft: Draft) -> Draft:
        """Put the most useful actions first, and leave out those that the result does not need."""
        left, chosen, shortest = draft.actions, self._empty, draft
        if len(left) ** 2 * self._outlook.trial_cost > 100 * _STEP_WORK:
            return draft
        while len(left) and chosen.won < min(draft.won, self._target):
            added, costs, merits = self._try(self._outlook.standing(chosen.actions), chosen.cost, left, math.inf)
            at = _count_first(merits).argmax()
            chosen = Draft(np.vstack([chosen.actions, added[at]]), float(costs[at]), merits[at])
            left = np.delete(left, at, axis=0)
        # Two links to one listener shrink each other, so their order can matter.
        if min(chosen.won, self._target) >= min(draft.won, self._target):
            shortest = chosen
        return shortest


def _count_first(merits: FloatArray) -> FloatArray:
    """Return the counts, with ties broken by their sharp stand-in."""
    return merits[:, 0] + 1e-7 * merits[:, 1]


def _each_left_out(actions: IntArray) -> Iterable[IntArray]:
    return (np.delete(actions, position, axis=0) for position in range(len(actions)))


def _varied_best(listeners: IntArray, promise: FloatArray, count: int) -> IntArray:
    """Return the positions of the most promising options, with at most two for one listener."""
    top = np.argpartition(-promise, min(16 * count, len(promise) - 1))[: 16 * count]
    top = top[np.argsort(-promise[top], kind="stable")]
    return np.asarray(top[np.triu(listeners[top, None] == listeners[top], 1).sum(axis=0) < 2][:count])

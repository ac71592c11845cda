"""The three kinds of action. Each changes what one listener hears, which is one column of A.

An action is a pair of rows (source, listener); a recruit is its own source.
"""

import abc
import dataclasses
from functools import cached_property
from typing import ClassVar, NamedTuple

import numpy as np
from scipy import sparse

from ....core.types import Array, BoolArray, FloatArray, IntArray, Label, Sparse
from ...process.assignment import Assignment, Cohort
from ...process.process import LearningProcess
from ...process.truth import Truth

# Up to this many pairs, every missing link is considered; beyond it, those from a few strong sources.
_ALL_PAIRS, _STRONG_SOURCES = 5000, 4


class ColumnEdits(NamedTuple):
    """Actions as arrays: each listener's weights lose the share ``shrink``, and then gain on the source and itself."""

    source: IntArray
    listener: IntArray
    shrink: FloatArray
    to_source: FloatArray
    to_self: FloatArray

    def in_turn(self) -> "ColumnEdits":
        """Return edits whose sum is these taken in order, where a later one shrinks what an earlier one added."""
        if len(set(self.listener.tolist())) == len(self.listener):
            return self
        later = np.triu(self.listener[:, None] == self.listener, 1)
        left = np.where(later, 1 - self.shrink, 1).prod(axis=1)
        return self._replace(shrink=self.shrink * left, to_source=self.to_source * left, to_self=self.to_self * left)

    def change(self, at_source: Array, at_self: Array, pooled: Array) -> FloatArray:
        """Return the change in what each listener pools, given values (..., actions) and what it pooled before."""
        return np.asarray(self.to_source * at_source + self.to_self * at_self - self.shrink * pooled)


class ActionKind(abc.ABC):
    """One kind of action on one process."""

    name: ClassVar[str]

    def __init__(self, process: LearningProcess, goal: int, strength: float) -> None:
        self.process, self.goal, self.strength = process, goal, strength

    @abc.abstractmethod
    def edits(self, actions: IntArray) -> ColumnEdits:
        """Return what each action (actions, 2) does if it is the only one."""

    @abc.abstractmethod
    def options(self, listeners: IntArray, standing: FloatArray) -> IntArray:
        """Return the actions on these listeners that are worth a look, given each agent's leads (rivals, agents)."""

    def possible(self, actions: IntArray) -> BoolArray:
        """Return which of these would change anything."""
        return np.asarray(~self.process.stubborn[actions[:, 1]] & (actions[:, 0] != actions[:, 1]))

    def labels(self, actions: IntArray) -> list[Label]:
        """Return the actions as users name them."""
        return [(self.process.nodes[source], self.process.nodes[listener]) for source, listener in actions.tolist()]

    def matrix_after(self, matrix: Sparse, actions: IntArray) -> Sparse:
        """Return a combination matrix with these actions taken."""
        edits, size = self.edits(actions).in_turn(), matrix.shape[0]
        kept = 1 - np.bincount(edits.listener, edits.shrink, size)
        shrunk = sparse.csc_array(
            (matrix.data * np.repeat(kept, np.diff(matrix.indptr)), matrix.indices, matrix.indptr), matrix.shape
        )
        places = np.array([np.append(edits.source, edits.listener), np.tile(edits.listener, 2)], matrix.indices.dtype)
        return shrunk + sparse.csc_array((np.append(edits.to_source, edits.to_self), places), matrix.shape)

    def process_after(self, actions: IntArray) -> LearningProcess:
        """Return the process with these actions taken. Its graph still has the old edges, and serves for labels."""
        return dataclasses.replace(self.process, matrices=(self.matrix_after(self.process.matrix, actions),))

    @cached_property
    def _links(self) -> IntArray:
        """Every (source, listener) with a weight, self-loops included, in the order of the matrix's entries."""
        matrix = self.process.matrix
        return np.column_stack([matrix.indices, np.repeat(np.arange(matrix.shape[0]), np.diff(matrix.indptr))])

    @cached_property
    def _keys(self) -> IntArray:
        return self.keys(self._links)

    def keys(self, actions: IntArray) -> IntArray:
        """Return one number for each action."""
        return actions[:, 1].astype(np.int64) * len(self.process.nodes) + actions[:, 0]

    def weights(self, actions: IntArray) -> FloatArray:
        """Return what each listener now gives its source."""
        keys = self.keys(actions)
        found = np.minimum(self._keys.searchsorted(keys), len(self._keys) - 1)
        return np.where(self._keys[found] == keys, self.process.matrix.data[found], 0.0)


class Recruiting(ActionKind):
    """The agent stops listening, and observes what its own likelihood gives under the goal."""

    name = "recruit"

    def edits(self, actions: IntArray) -> ColumnEdits:
        ones = np.ones(len(actions))
        return ColumnEdits(actions[:, 0], actions[:, 1], ones, 0 * ones, ones)

    def options(self, listeners: IntArray, standing: FloatArray) -> IntArray:
        return np.column_stack([listeners, listeners])

    def possible(self, actions: IntArray) -> BoolArray:
        return np.asarray(~self.process.stubborn[actions[:, 1]])

    def labels(self, actions: IntArray) -> list[Label]:
        return [self.process.nodes[row] for row in actions[:, 1].tolist()]

    def truth_of(self, rows: IntArray) -> Assignment:
        """Return what these agents observe once recruited. A forger's observations stay honest, as everywhere."""
        likelihood = (self.process.honest or self.process.likelihood).take(rows)
        return Assignment.merge(
            Cohort(own, family[np.arange(len(own)), np.full(len(own), self.goal)]) for own, family in likelihood.parts
        )

    def process_after(self, actions: IntArray) -> LearningProcess:
        truth, rows = self.process.truth, np.sort(actions[:, 1])
        assert truth is not None
        labels, stays = truth.labels.copy(), np.ones(len(self.process.nodes), dtype=bool)
        labels[:, rows], stays[rows] = self.goal, False
        parts = [Cohort(own[stays[own]], true[stays[own]]) for own, true in truth.phases[0].parts]
        parts += [Cohort(rows[own], true) for own, true in self.truth_of(rows).parts]
        return dataclasses.replace(super().process_after(actions), truth=Truth((Assignment.merge(parts),), labels))


class Linking(ActionKind):
    """The listener gives the source ``strength``, and its other weights shrink in proportion."""

    name = "link"

    def edits(self, actions: IntArray) -> ColumnEdits:
        present = self.weights(actions)
        shrink = (self.strength - present) / (1 - present)
        return ColumnEdits(actions[:, 0], actions[:, 1], shrink, shrink, 0 * shrink)

    def options(self, listeners: IntArray, standing: FloatArray) -> IntArray:
        sources: IntArray = np.arange(standing.shape[1])
        if len(sources) * len(listeners) > _ALL_PAIRS and len(sources) > _STRONG_SOURCES:
            # Of sources that lead alike, one that listens to nobody cannot be dragged back by its listener.
            bonus = 1e-4 * np.abs(standing).max() * (np.diff(self.process.matrix.indptr) == 1)
            orders = (standing.min(axis=0) + bonus, standing.sum(axis=0) + bonus)
            sources = np.unique([np.argpartition(-each, _STRONG_SOURCES)[:_STRONG_SOURCES] for each in orders])
        pairs = np.column_stack([np.tile(sources, len(listeners)), np.repeat(listeners, len(sources))])
        return np.asarray(pairs[(pairs[:, 0] != pairs[:, 1]) & (self.weights(pairs) == 0)])

    def possible(self, actions: IntArray) -> BoolArray:
        return super().possible(actions) & (self.weights(actions) < self.strength)


class Cutting(ActionKind):
    """The listener keeps for itself what it gave the source."""

    name = "cut"

    def edits(self, actions: IntArray) -> ColumnEdits:
        present = self.weights(actions)
        return ColumnEdits(actions[:, 0], actions[:, 1], 0 * present, -present, present)

    def options(self, listeners: IntArray, standing: FloatArray) -> IntArray:
        chosen = np.bincount(listeners, minlength=standing.shape[1]) > 0
        return np.asarray(self._links[chosen[self._links[:, 1]] & (self._links[:, 0] != self._links[:, 1])])

    def possible(self, actions: IntArray) -> BoolArray:
        return super().possible(actions) & (self.weights(actions) > 0)


ACTIONS: dict[str, type[ActionKind]] = {kind.name: kind for kind in (Recruiting, Linking, Cutting)}

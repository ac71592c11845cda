"""A distribution for each agent, stored as one array for each family in use."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from ...core.types import Array, FloatArray, IntArray, Label
from ...graphs.frozen import FrozenDict
from ..distribution import Distribution


class Cohort(NamedTuple):
    """Some agents' rows, and their distributions along the first axis."""

    rows: IntArray
    distribution: Distribution


@dataclasses.dataclass(frozen=True, eq=False)
class Assignment:
    """Parts of different families that cover every agent once, each with its rows in increasing order."""

    parts: tuple[Cohort, ...]

    @classmethod
    def merge(cls, parts: Iterable[Cohort]) -> "Assignment":
        """Join the parts of each family."""
        families: dict[Hashable, list[Cohort]] = {}
        for part in parts:
            if len(part.rows):
                families.setdefault(part.distribution.family, []).append(part)
        merged = []
        for first, *others in families.values():
            if others:
                rows = np.concatenate([part.rows for part in (first, *others)])
                columns = zip(*(part.distribution.parameters for part in (first, *others)), strict=True)
                order = np.argsort(rows)
                first = Cohort(rows[order], first.distribution.with_parameters(map(np.concatenate, columns))[order])
            merged.append(first)
        return cls(tuple(merged))

    def __len__(self) -> int:
        return sum(len(part.rows) for part in self.parts)

    @property
    def only(self) -> Distribution | None:
        """Everyone's distributions, if they are of one family."""
        return self.parts[0].distribution if len(self.parts) == 1 else None

    @property
    def compact(self) -> Distribution | None:
        """The same as ``only``, in one row if all agents are alike."""
        if (family := self.only) is None:
            return None
        alike = all(not values.strides[0] or (values == values[:1]).all() for values in family.parameters)
        return family[:1] if alike else family

    @property
    def can_rule_out_first(self) -> bool:
        """For a likelihood, whether an observation might be impossible under the first hypothesis alone."""
        return any(family[:, :1].can_vanish() for _, family in self.parts)

    def among(self, rows: IntArray) -> list[Cohort]:
        """Return the parts for these agents; each part's ``rows`` are then positions in ``rows``."""
        parts = []
        for own_rows, distribution in self.parts:
            found = np.minimum(np.searchsorted(own_rows, rows), len(own_rows) - 1)
            if len(positions := np.flatnonzero(own_rows[found] == rows)):
                parts.append(Cohort(positions, distribution[found[positions]]))
        return parts

    def by_node(self, nodes: list[Label]) -> dict[Label, Distribution]:
        """Return each agent's own distribution, by its node."""
        return FrozenDict({nodes[row]: family[place] for rows, family in self.parts for place, row in enumerate(rows)})

    def take(self, rows: IntArray) -> "Assignment":
        """Return the assignment of these agents alone."""
        return Assignment(tuple(self.among(rows)))

    def extended(self, newcomers: "Assignment") -> "Assignment":
        """Return this assignment followed by another."""
        return Assignment.merge([*self.parts, *(Cohort(rows + len(self), values) for rows, values in newcomers.parts)])

    def log_likelihood(self, observations: Array) -> FloatArray:
        """For a likelihood, return log L with shape (..., agents, hypotheses) from observations (..., agents)."""
        if self.only is not None:
            return self.only.log_density(observations[..., None])
        result = np.empty((*observations.shape, self.parts[0].distribution.shape[1]))
        for rows, distribution in self.parts:
            result[..., rows, :] = distribution.log_density(observations[..., rows, None])
        return result

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> FloatArray:
        """For a truth, return draws with shape (*size, agents)."""
        result = np.empty((*size, len(self)))
        for rows, distribution in self.parts:
            result[..., rows] = distribution.sample((*size, len(rows)), rng)
        return result

"""A distribution for each agent, stored as one array for each family in use."""

import dataclasses
from collections.abc import Hashable, Iterable
from typing import NamedTuple

import numpy as np

from ...core.errors import listing
from ...core.types import Array, FloatArray, IntArray, Label
from ...graphs.frozen import FrozenDict
from ..distribution import Distribution


def check_alike(families: Iterable[Distribution]) -> None:
    """Refuse families whose observations are not of one kind."""
    kinds = {(family.observation_shape, family.observation_labels) for family in families}
    if len(shapes := {shape for shape, _ in kinds}) > 1:
        found = " and ".join(f"vectors of {shape[0]} entries" if shape else "numbers" for shape in sorted(shapes))
        raise ValueError(
            f"All likelihoods and truths must be of one kind of observation, but they are of {found}. For agents "
            "whose data differ in kind, pass their log-likelihoods as evidence=."
        )
    if len(names := {labels for _, labels in kinds if labels}) > 1:
        raise ValueError(f"All vectors must have the same entries in the same order, but they have {listing(names)}.")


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
        check_alike(part.distribution for part in merged)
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
    def observation_shape(self) -> tuple[int, ...]:
        """That of one agent's observation."""
        return self.parts[0].distribution.observation_shape if self.parts else ()

    @property
    def observation_labels(self) -> tuple[Label, ...] | None:
        """The names of a vector's entries, if any family has them."""
        return next((family.observation_labels for _, family in self.parts if family.observation_labels), None)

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
        axis = observations.ndim - 1 - len(self.observation_shape)
        if self.only is not None:
            return self.only.log_density(np.expand_dims(observations, axis + 1))
        result = np.empty((*observations.shape[: axis + 1], self.parts[0].distribution.shape[1]))
        for rows, distribution in self.parts:
            result[..., rows, :] = distribution.log_density(np.expand_dims(observations.take(rows, axis), axis + 1))
        return result

    def sample(self, size: tuple[int, ...], rng: np.random.Generator) -> FloatArray:
        """For a truth, return draws with shape (*size, agents, *observation_shape)."""
        result = np.empty((*size, len(self), *self.observation_shape))
        if self.only is not None:
            result[:] = self.only.sample((*size, len(self)), rng)
            return result
        for rows, distribution in self.parts:
            draws = distribution.sample((*size, len(rows)), rng)
            np.moveaxis(result, len(size), 0)[rows] = np.moveaxis(draws, len(size), 0)
        return result

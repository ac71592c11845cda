"""Everything that defines a social-learning process, checked and in arrays, without Mesa."""

import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from ...core.types import BoolArray, FloatArray, IntArray, Label, Sparse
from ...graphs.graph import Graph
from ..rules import Rule
from ..schedules import MarkovChain, Schedule
from .assignment import Assignment


@dataclasses.dataclass(frozen=True, eq=False)
class Truth:
    """What generates the observations, in each phase of the world.

    Attributes:
        phases: Each agent's true distribution, of shape (agents,), in each phase. A fixed truth has one phase.
        labels: (phases, agents): the position of the hypothesis that was named as the truth, or −1 for a distribution.
        changes: What moves the world between phases. A Markov chain has a phase for each hypothesis.
    """

    phases: tuple[Assignment, ...]
    labels: IntArray
    changes: Schedule | MarkovChain | None = None


@dataclasses.dataclass(frozen=True, eq=False)
class LearningProcess:
    """A social-learning process.

    Attributes:
        graphs: The graph in each phase of ``switching``, all with the same nodes in the same order.
        matrices: The combination matrix A of each graph, as a CSC array. A stubborn agent listens only to itself.
        hypotheses: Their labels.
        likelihood: What each agent updates with, forged or not, of shape (agents, hypotheses).
        truth: What generates observations, unless ``observations`` supplies them.
        observations: Recorded data (steps, agents), or the user's ``function(rng, step)``.
        rule: How agents update, share and pool.
        stubborn: Which agents keep their belief, whatever they see or hear.
        link_loss: The probability that a link is down at a step, when its listener keeps that weight.
        switching: The schedule of the graphs, if there are several.
    """

    graphs: tuple[Graph, ...]
    matrices: tuple[Sparse, ...]
    hypotheses: list[Label]
    likelihood: Assignment
    truth: Truth | None
    observations: FloatArray | Callable[[np.random.Generator, int], Any] | None
    rule: Rule
    stubborn: BoolArray
    link_loss: float = 0.0
    switching: Schedule | None = None

    @property
    def graph(self) -> Graph:
        """The graph, or the first of several."""
        return self.graphs[0]

    @property
    def matrix(self) -> Sparse:
        """The combination matrix A, or the first of several."""
        return self.matrices[0]

    @property
    def nodes(self) -> list[Label]:
        """The agents' labels."""
        return self.graph.nodes

    def graph_phases(self, steps: IntArray) -> IntArray:
        """Return which of the graphs holds at each step."""
        return self.switching.phases(steps) if self.switching else np.zeros(len(steps), np.intp)

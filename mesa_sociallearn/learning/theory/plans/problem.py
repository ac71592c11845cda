"""What a plan is for, checked, with the exact count of what any actions win."""

import dataclasses
import math
from functools import cached_property

import numpy as np

from ....core.errors import check_count, check_number, look_up
from ....core.types import FloatArray, IntArray, Label
from ....graphs.limit.shares import chosen_rows
from ...process.process import LearningProcess
from ..assumptions import NoPrediction, fixed_truth
from .actions import ACTIONS, ActionKind
from .menu import MOST_ACTIONS, Menu
from .outcome import favoured

LATEST_HORIZON = 10_000
NOTHING: IntArray = np.empty((0, 2), dtype=np.intp)


@dataclasses.dataclass(frozen=True, eq=False)
class PlanProblem:
    """The checked arguments of ``model.plan``.

    Attributes:
        kind: The kind of action, with the process and the goal.
        menu: The candidates and their costs.
        log_beliefs: The present beliefs.
        horizon: The step at which agents are counted, or None for the long run.
        audience: The rows that are counted.
        budget: The most that may be spent, which may be ∞.
        target: How many agents are enough.
    """

    kind: ActionKind
    menu: Menu
    log_beliefs: FloatArray
    horizon: int | None
    audience: IntArray
    budget: float
    target: int

    @classmethod
    def read(
        cls,
        process: LearningProcess,
        log_beliefs: FloatArray,
        goal: Label,
        budget: float | None,
        action: str,
        horizon: float | None,
        audience: object,
        candidates: object,
        *,
        share: float | None,
        costs: object,
        strength: float,
    ) -> "PlanProblem":
        """Check the arguments of ``model.plan``."""
        if not process.rule.stages(process.hypotheses).is_linear_in_logs:
            raise NoPrediction(f"plan describes LogLinear and Adaptive, not {type(process.rule).__name__}.")
        fixed_truth(process, "plan")
        position = look_up("hypothesis", goal, {label: place for place, label in enumerate(process.hypotheses)})
        kind = look_up("action", action, ACTIONS)(
            process, position, check_number("strength", strength, 0, 1, strict=True)
        )
        steps = None if horizon is None or horizon == math.inf else check_count("horizon", horizon)
        if steps is not None and steps > LATEST_HORIZON:
            raise ValueError(f"A plan's horizon is at most {LATEST_HORIZON:,} steps. Leave it out for the long run.")
        rows = np.arange(len(process.nodes)) if audience is None else chosen_rows(process.graph, audience)
        if budget is None and share is None:
            raise ValueError("Give a budget, or the share of the audience to win, as in plan(goal, share=0.5).")
        if budget is not None:
            budget = check_count("budget", budget, 0) if costs is None else check_number("budget", budget, 0)
            if costs is None and budget > MOST_ACTIONS:
                raise ValueError(
                    f"A plan has at most {MOST_ACTIONS:,} actions, not {budget:,}. Apply one, and plan again."
                )
        wanted = 1.0 if share is None else check_number("share", share, 0, 1)
        menu, target = Menu(kind, candidates, costs), math.ceil(wanted * len(rows) - 1e-9)
        return cls(kind, menu, log_beliefs, steps, rows, math.inf if budget is None else budget, target)

    def favourites(self, actions: IntArray) -> IntArray:
        """Return the position of each agent's favourite hypothesis with these actions taken, or −1 for a tie."""
        return favoured(self.kind.process_after(actions), self.log_beliefs, self.horizon) if len(actions) else self._now

    @cached_property
    def _now(self) -> IntArray:
        return favoured(self.kind.process, self.log_beliefs, self.horizon)

    def won(self, actions: IntArray) -> int:
        """Return how many of the audience favour the goal with these actions taken; −1 if beliefs run out."""
        try:
            return int(np.count_nonzero(self.favourites(actions)[self.audience] == self.kind.goal))
        except NoPrediction:
            if len(actions):
                return -1
            raise

"""Making a plan, and what it tells."""

import copy
import dataclasses
import math
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from ....core.errors import check_count, counted
from ....core.seeds import as_seed
from ....core.threads import one_blas_thread
from ....core.types import IntArray, Label, Progress, Seed
from ....graphs.components import split
from ....graphs.limit.shares import label_index
from ....graphs.weights import combination_matrix
from .actions import Recruiting
from .baselines import by_rank, centralities
from .menu import MOST_ACTIONS
from .outlooks import outlook_for
from .problem import NOTHING, PlanProblem
from .search import PlanSearch

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

    from ...model import SocialLearningModel

# A comparison is made at no more than this many budgets.
_MOST_BUDGETS = 10


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class LearningPlan:
    """The result of ``SocialLearningModel.plan``.

    Attributes:
        before: How many of the audience strictly favour the goal with no action.
        after: The same under the plan.
    """

    before: int
    after: int
    _rows: IntArray
    _problem: PlanProblem
    _model: "SocialLearningModel"

    @property
    def actions(self) -> list[Label]:
        """Nodes, or (source, listener) pairs, in order. They stop short of the budget if no more help."""
        return self._problem.kind.labels(self._rows)

    @property
    def action(self) -> str:
        """Which kind they are: "recruit", "link" or "cut"."""
        return self._problem.kind.name

    @property
    def goal(self) -> Label:
        """The hypothesis to be favoured."""
        return self._model.hypotheses[self._problem.kind.goal]

    @property
    def horizon(self) -> int | None:
        """The step at which the audience is counted, or None for the long run."""
        return self._problem.horizon

    @property
    def audience(self) -> list[Label]:
        """The nodes that are counted."""
        return [self._model.nodes[row] for row in self._problem.audience.tolist()]

    @property
    def cost(self) -> float:
        """What the actions cost in all, which is their number unless costs were given."""
        return float(self._problem.menu.costs(self._rows).sum())

    @property
    def reached(self) -> bool:
        """Whether the plan wins the share that was asked for, or else the whole audience."""
        return self.after >= self._problem.target

    def apply(self) -> "SocialLearningModel":
        """Return a new model with the actions taken, which carries on from where the plan was made."""
        model, kind = copy.deepcopy(self._model), self._problem.kind
        if len(self._rows):
            # Stubborn agents keep their links, in case they are made to listen again.
            matrix = combination_matrix(model.graph, model.weights, model.self_weight)
            model._take_plan(kind.matrix_after(matrix, self._rows), kind.process_after(self._rows).truth)
        return model

    def favourites(self) -> "pd.DataFrame":
        """Return the hypothesis that each agent favours ``before`` and ``after``, or None where several tie."""
        import pandas as pd

        labels = np.fromiter([*self._model.hypotheses, None], object)
        columns = {"before": self._problem.favourites(NOTHING), "after": self._problem.favourites(self._rows)}
        index = label_index(self._model.nodes, "node")
        return pd.DataFrame({name: labels[places] for name, places in columns.items()}, index, dtype=object)

    def to_dataframe(self) -> "pd.DataFrame":
        """Return a row for each action: whom it concerns, what it ``adds`` and how many are then ``won``."""
        import pandas as pd

        graph, columns = self._model.graph, dict[str, object]()
        for name, side in {"node": 1}.items() if self.action == "recruit" else {"source": 0, "listener": 1}.items():
            rows = self._rows[:, side].tolist()
            columns[name] = [graph.nodes[row] for row in rows]
            if "label" in graph.attributes:
                columns[f"{name}_label".removeprefix("node_")] = [graph.attributes["label"][row] for row in rows]
        if self._problem.menu.is_priced:
            columns["cost"] = self._problem.menu.costs(self._rows)
        won = np.array(self._won)
        columns |= {"adds": np.diff(won), "won": won[1:], "share": won[1:] / len(self._problem.audience)}
        return pd.DataFrame(columns, pd.RangeIndex(1, len(won), name=self.action))

    @cached_property
    def _won(self) -> list[int]:
        """The count after each number of actions, from none to all."""
        inner = [self._problem.won(self._rows[:count]) for count in range(1, len(self._rows))]
        return [self.before, *inner, self.after][: len(self._rows) + 1]

    def compare(self, draws: int = 5, rng: Seed = 0) -> "pd.DataFrame":
        """Return how many are won at each budget by the plan's first actions, by each centrality, and by chance.

        Args:
            draws: How many random plans to average.
            rng: Their seed.
        """
        import pandas as pd

        problem, generator = self._problem, np.random.default_rng(as_seed(rng))
        kind, menu = problem.kind, problem.menu
        spent = np.append(0, menu.costs(self._rows).cumsum())
        limit = spent[-1] if problem.budget == math.inf else problem.budget
        budgets = np.linspace(0, limit, _MOST_BUDGETS + 1)
        budgets = np.unique(budgets if menu.is_priced else budgets.round().astype(int))
        leads = outlook_for(kind, problem.log_beliefs, problem.horizon).standing(NOTHING).told
        most = MOST_ACTIONS if menu.is_priced else int(limit)

        def curve(actions: IntArray) -> list[int]:
            counts = menu.costs(actions).cumsum().searchsorted(budgets * (1 + 1e-12), "right").tolist()
            won = {count: problem.won(actions[:count]) for count in set(counts)}
            return [won[count] for count in counts]

        lots = generator.random((check_count("draws", draws), leads.shape[1]))
        columns: dict[str, object] = {
            "plan": np.array(self._won)[spent.searchsorted(budgets * (1 + 1e-12), "right") - 1]
        }
        for name, scores in centralities(kind.process).items():
            columns[name] = curve(by_rank(kind, menu, scores, leads, limit, most))
        columns["chance"] = np.mean([curve(by_rank(kind, menu, lot, leads, limit, most)) for lot in lots], axis=0)
        return pd.DataFrame(columns, pd.Index(budgets, name="budget"))

    def plot(self, comparison: "pd.DataFrame | None" = None) -> "Figure":
        """Return the figure of the audience won against the budget, with the network before and after.

        Args:
            comparison: The result of ``compare``, if you have it already.
        """
        from ....viz.learning.plans import plot_plan

        return plot_plan(self, self._model, self.compare() if comparison is None else comparison)

    def summary(self) -> str:
        """Return what the plan achieves, in a sentence or two."""
        size, target = len(self._problem.audience), self._problem.target
        when = "in the long run" if self.horizon is None else f"after {counted(self.horizon, 'step')}"
        result = f"{self.after:,} of {counted(size, 'agent')} favour {self.goal!r} {when}"
        if not len(self._rows):
            return f"No {self.action} {'is needed' if self.reached else 'was found that helps'}: {result}."
        price = f", at a cost of {self.cost:g}" if self._problem.menu.is_priced else ""
        text = f"With {counted(len(self._rows), self.action)}{price}, {result}, up from {self.before:,}."
        if self.reached or (target == size and self.cost >= self._problem.budget):
            return text
        if target < size or self._problem.budget == math.inf:
            return f"{text} That falls short of the {target:,} asked for."
        return f"{text} No further {self.action} within the budget was found that helps."

    def __repr__(self) -> str:
        return self.summary() + (f"\n{self.to_dataframe()}" if len(self._rows) else "")

    def _repr_html_(self) -> str:
        import html

        return (
            f"<p>{html.escape(self.summary())}</p>{self.to_dataframe().to_html(max_rows=60) if len(self._rows) else ''}"
        )


def make_plan(model: "SocialLearningModel", problem: PlanProblem, progress: Progress | None) -> LearningPlan:
    """Search, then count what the best few plans win with the theory itself, and return the best of those."""
    before, best = problem.won(NOTHING), NOTHING
    after = before
    if before < problem.target and problem.budget > 0 and len(problem.menu.listeners):
        if (rows := _one_for_all(problem)) is not None:
            best, after = rows, len(problem.audience)
        else:
            with one_blas_thread():
                drafts = _search(problem, progress)
            for rows, promised in drafts:
                if min(promised, problem.target) > min(after, problem.target) and (won := problem.won(rows)) > after:
                    best, after = rows, won
    process = problem.kind.process
    shared: dict[int, object] = {id(part): part for part in (process, process.graph, model._reader)}
    return LearningPlan(before, after, best, problem, copy.deepcopy(model, shared))


def _one_for_all(problem: PlanProblem) -> IntArray | None:
    """Where there is just one sender, any member's recruitment decides the long run. Return that, if it does."""
    process, menu = problem.kind.process, problem.menu
    keep = process.rule.stages(process.hypotheses).keep_and_gain[0]
    if not isinstance(problem.kind, Recruiting) or problem.horizon or keep < 1 or menu.is_priced:
        return None
    structure = split(process.graph, process.matrix)
    if len(structure.sizes) > 1 or not (members := menu.listeners[structure.sends[menu.listeners]]).size:
        return None
    # The one with the most weight is heard soonest.
    rows = np.full((1, 2), members[process.matrix.sum(axis=1)[members].argmax()])
    return rows if problem.won(rows) == len(problem.audience) else None


def _search(problem: PlanProblem, progress: Progress | None) -> list[tuple[IntArray, int]]:
    outlook = outlook_for(problem.kind, problem.log_beliefs, problem.horizon)
    start = outlook.aim_at(problem.audience)
    seeds: list[IntArray] = []
    if problem.budget < math.inf:
        most = MOST_ACTIONS if problem.menu.is_priced else int(problem.budget)
        # An agent that listens to nobody and favours the goal already would be a wasted pick.
        wasted = (start.believed.min(axis=0) > 0) & (np.diff(problem.kind.process.matrix.indptr) == 1)
        for scores in centralities(problem.kind.process, outlook.long_run_shares()).values():
            seeds.append(
                by_rank(problem.kind, problem.menu, np.where(wasted, -1, scores), start.told, problem.budget, most)
            )
    search = PlanSearch(outlook, problem.menu, start, problem.budget, problem.target)
    return [(draft.actions, draft.won) for draft in search.best(seeds, progress)]

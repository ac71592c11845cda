"""What ``plan`` shows, and its check by simulation."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ...core.errors import counted
from ...core.output import write_csv
from ...graphs.graph import Graph
from ...graphs.writer import GRAPH_ENDINGS, write_graph
from ...learning.theory.plans.plan import LearningPlan
from ..console import print_table, progress_bar, say
from .reports import paragraph

if TYPE_CHECKING:
    import pandas as pd

# The check takes about this many edge-steps at most, and keeps at most this many agent-runs.
_WORK, _KEPT = 3e9, 2e6
_LONG_RUN, _MOST_RUNS = 20_000, 2000


class SimulationCheck(NamedTuple):
    """How many of the audience favour the goal in their log-beliefs, averaged over simulated runs."""

    steps: int
    runs: int
    won: int
    #: How many of the audience lead or trail by less than three standard errors.
    undecided: int


def confirm(plan: LearningPlan, seed: int) -> SimulationCheck:
    """Simulate the model with the plan applied."""
    model = plan.apply()
    work, keep = model.matrix.nnz + 4 * len(model.nodes), model.rule.stages(model.hypotheses).keep_and_gain[0]
    steps = plan.horizon or int(min(_LONG_RUN, 15 / (1 - keep) if keep < 1 else math.inf, max(_WORK / work / 8, 100)))
    runs = int(
        np.clip(
            min(_WORK / work / steps, _KEPT / len(model.nodes)), 8, 32 if keep == 1 and not plan.horizon else _MOST_RUNS
        )
    )
    with progress_bar("Confirming by simulation", runs) as advance:
        ends = model.simulate(steps, runs, rng=seed, progress=advance)["log_belief"].to_numpy()[:, -1]
    ends = np.maximum(ends[:, [model.graph.index[node] for node in plan.audience]], -1e100)
    goal = model.hypotheses.index(plan.goal)
    leads = ends[..., [goal]] - np.delete(ends, goal, axis=2)
    mean, error = leads.mean(axis=0), 3 * leads.std(axis=0, ddof=1) / runs**0.5
    undecided = ((mean + error).min(axis=1) > 0) & ((mean - error).min(axis=1) <= 0)
    return SimulationCheck(steps, runs, int(np.sum(mean.min(axis=1) > 0)), int(undecided.sum()))


def print_plan(plan: LearningPlan, comparison: "pd.DataFrame", check: SimulationCheck) -> None:
    """Print the actions, how simpler choices would have done, and the simulation's count."""
    paragraph(plan.summary())
    say()
    if plan.actions:
        table = plan.to_dataframe().reset_index()
        table["share"] = [f"{share:6.1%}" for share in table["share"]]
        print_table([name.replace("_", " ") for name in table], table.astype(object).itertuples(index=False))
        say()
        last, size = comparison.iloc[-1], len(plan.audience)
        # Chance is a mean, whose decimal shows in a small audience's share.
        counts = {way: round(won, 1) if size < 100 else round(won) for way, won in last.items()}
        rows = [("this plan" if way == "plan" else way, won, f"{last[way] / size:6.1%}") for way, won in counts.items()]
        print_table((f"with a budget of {comparison.index[-1]:g}, by", "won", " share"), rows)
        say()
    runs = f"{check.runs:,} simulated runs of {counted(check.steps, 'step')}"
    text = f"In {runs}, {check.won:,} favour {plan.goal!r} on average"
    gap = abs(check.won - plan.after)
    if not gap:
        paragraph(f"{text}, as planned.")
    elif gap <= check.undecided:
        paragraph(f"{text}. That agrees with {plan.after:,}, as {check.undecided:,} are too close to call.")
    else:
        slow = "" if plan.horizon else " Some need longer than that to reach their long run; try --horizon."
        paragraph(f"{text}, against {plan.after:,} planned.{slow}")


def plan_document(
    name: str, plan: LearningPlan, comparison: "pd.DataFrame", check: SimulationCheck
) -> dict[str, object]:
    """Return the same as a JSON document."""
    facts = {key: getattr(plan, key) for key in ("goal", "action", "horizon", "before", "after", "cost", "reached")}
    return {
        "scenario": name,
        **facts,
        "audience": len(plan.audience),
        "actions": plan.to_dataframe().to_dict("records"),
        "comparison": comparison.reset_index().to_dict("records"),
        "simulation": check._asdict(),
    }


def write_plan(plan: LearningPlan, graph: Graph, path: Path) -> None:
    """Write the table of actions, or the graph with what each agent favours and the first action that it takes."""
    if path.suffix.lower() not in GRAPH_ENDINGS:
        write_csv(plan.to_dataframe().reset_index(), path)
        return
    listeners = plan.actions if plan.action == "recruit" else [listener for _, listener in plan.actions]
    turns = {node: turn for turn, node in reversed(list(enumerate(listeners, 1)))}
    write_graph(graph, path, plan.favourites(), {plan.action: turns})

"""What the theory assumes of a process, and the refusal when it does not hold."""

from ..process.assignment import Assignment, Cohort
from ..process.process import LearningProcess
from ..rules import HOOKS, Stages


class NoPrediction(ValueError):
    """The theory does not describe these dynamics. Simulating them still works."""


def refusal(cause: str) -> NoPrediction:
    """Return the error for a process that only a simulation describes."""
    return NoPrediction(f"{cause} Run the model, or use simulate(), to see what happens.")


def fixed_stages(process: LearningProcess, asker: str) -> Stages:
    """Return the rule's stages, once sure that the graph is fixed and that no stage is a user's own."""
    if own := [hook for hook in HOOKS if process.rule.overrides(hook)]:
        raise refusal(f"{asker} cannot describe {type(process.rule).__name__}, which has its own {own[0]}.")
    if len(process.matrices) > 1:
        raise refusal(f"{asker} needs a fixed graph, but this one switches.")
    if process.link_loss:
        raise refusal(f"{asker} needs a fixed graph, but this one loses links (link_loss={process.link_loss:g}).")
    return process.rule.stages(process.hypotheses)


def fixed_truth(process: LearningProcess, asker: str) -> Assignment:
    """Return each agent's true distribution, once sure that there is one and that it stays."""
    if process.truth is None or process.observations is not None:
        raise NoPrediction(
            f"{asker} needs the distribution that the observations come from, but this model is given the "
            "observations themselves. Build it with truth= in their place."
        )
    if len(process.truth.phases) > 1:
        raise refusal(f"{asker} needs a fixed truth, but this one changes.")
    parts = []
    for rows, true in process.truth.phases[0].parts:
        if (drawn := true.as_drawn()) is None:
            raise refusal(
                f"{asker} needs the density of the truth's draws, but {type(true).__name__} has its own sample() and "
                "no log_density() to go with it."
            )
        parts.append(Cohort(rows, drawn))
    return Assignment(tuple(parts))

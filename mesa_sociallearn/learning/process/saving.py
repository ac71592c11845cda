"""A process as plain data and public objects, for checkpoints."""

from typing import TYPE_CHECKING

from ...core.types import Array, IntArray, Saved
from ..distribution import Distribution
from ..likelihoods import SciPyFamily
from ..schedules import Schedule
from .assignment import Assignment, Cohort
from .data import evidence_likelihood
from .process import LearningProcess
from .truth import Truth

if TYPE_CHECKING:
    from scipy.stats import rv_continuous, rv_discrete

#: Each cohort's rows and distribution. One of SciPy's is its generator, or just its name, with the parameters.
SavedAssignment = list[tuple[IntArray, "Distribution | tuple[str | rv_continuous | rv_discrete, tuple[Array, ...]]"]]


def save_process(process: LearningProcess) -> Saved:
    """Return what ``restore_process`` takes."""
    truth, switching = process.truth, process.switching
    return vars(process) | {
        "likelihood": [] if process.evidence else _save_assignment(process.likelihood),
        "matrices": tuple(process.matrices),
        "honest": process.honest and _save_assignment(process.honest),
        "truth": truth and vars(truth) | {"phases": [_save_assignment(phase) for phase in truth.phases]},
        "switching": switching and {"starts": switching.starts, "period": switching.period},
    }


def restore_process(saved: Saved) -> LearningProcess:
    """Return the process that was saved."""
    truth, switching = saved["truth"], saved["switching"]
    if truth:
        truth = Truth(tuple(map(_restore_assignment, truth["phases"])), truth["labels"], truth["changes"])
    if switching:
        switching = Schedule(dict(zip(switching["starts"].tolist(), saved["graphs"], strict=True)), switching["period"])
    rebuilt: Saved = {"likelihood": _restore_assignment(saved["likelihood"]), "truth": truth, "switching": switching}
    if saved.get("evidence"):
        rebuilt["likelihood"] = evidence_likelihood(
            len(saved["stubborn"]), len(saved["hypotheses"]), saved["observations"]
        )
    rebuilt["honest"] = _restore_assignment(saved["honest"]) if saved.get("honest") else None
    return LearningProcess(**saved | rebuilt)


def _save_assignment(assignment: Assignment) -> SavedAssignment:
    saved: SavedAssignment = []
    for rows, each in assignment.parts:
        if type(each) is SciPyFamily:
            saved.append((rows, (each.family if isinstance(each.family, str) else each.generator, each.parameters)))
        else:
            saved.append((rows, each))
    return saved


def _restore_assignment(saved: SavedAssignment) -> Assignment:
    cohorts = []
    for rows, each in saved:
        if isinstance(each, tuple):
            from scipy import stats

            generator, parameters = each
            each = SciPyFamily(getattr(stats, generator) if isinstance(generator, str) else generator, [*parameters])
        cohorts.append(Cohort(rows, each))
    return Assignment(tuple(cohorts))

"""What an ensemble keeps of its runs: every belief, or running totals whose size does not depend on the runs."""

import copy
import math
import operator
import threading

import numpy as np

from ...abm.batching.columns import column_variables
from ...core.limits import require_memory
from ...core.types import Array, FloatArray, IntArray
from ..engine.kernels.reading import VOTE, count_votes
from ..process.process import LearningProcess, label_array
from ..schedules import MarkovChain

_Z_95 = 1.959963984540054
_OWN_NAMES = ("run", "agent", "hypothesis", "truth", "collapsed", "collapse_time")


class Beliefs:
    """Keeps the log-beliefs of every run at the kept steps."""

    #: The log-belief at which an agent has collapsed, if that is being watched for.
    log_confidence: float | None = None

    def __init__(self, system: LearningProcess, runs: range, kept: IntArray) -> None:
        shape = (len(runs), len(kept), len(system.nodes), len(system.hypotheses))
        require_memory(8 * math.prod(shape), f"The beliefs of {len(runs):,} runs", "Pass reduce=True, or raise every.")
        self.system, self.runs, self.kept = system, runs, kept
        self.log_beliefs = np.empty(shape)
        self.phases = np.empty(shape[:2], np.intp)
        self.columns: dict[str, Array] = {}

    def add(self, runs: slice, steps: slice, log_beliefs: FloatArray, phases: Array) -> None:
        """Take log-beliefs (steps, runs, agents, hypotheses) and the truth's phases (steps, runs)."""
        self.log_beliefs[runs, steps] = log_beliefs.swapaxes(0, 1)
        self.phases[runs, steps] = phases.T

    def add_columns(self, runs: slice, step: int, columns: dict[str, Array]) -> None:
        """Take the agents' columns (runs, agents, ...) at the kept step in this position."""
        for name, values in columns.items():
            if name not in self.columns:
                shape = (len(self.runs), len(self.kept), *values.shape[1:])
                require_memory(values.itemsize * math.prod(shape), f"The column {name}", "Pass reduce=True.")
                self.columns[name] = np.zeros(shape, values.dtype)
            self.columns[name][runs, step] = values

    def clear(self) -> None:
        """Forget all runs so far, which are about to be taken again."""
        self.columns.clear()

    def _column_variables(self, columns: dict[str, Array], *axes: str) -> dict[str, object]:
        renamed = {f"{name}_column" if name in _OWN_NAMES else name: values for name, values in columns.items()}
        return dict(column_variables(renamed, (*axes, "step", "agent")))

    def add_collapses(self, times: Array) -> None:
        """Take each run's and agent's first step of collapse, 0 for none."""

    def variables(self) -> dict[str, object]:
        """Return the variables of the Dataset."""
        variables: dict[str, object] = {
            "run": np.array(self.runs),
            "log_belief": (("run", "step", "agent", "hypothesis"), self.log_beliefs),
        }
        if self.system.truth and isinstance(self.system.truth.changes, MarkovChain):
            labels = self.system.hypotheses + [None] * bool((self.phases < 0).any())
            variables["truth"] = (("run", "step"), label_array(labels)[self.phases])
        return variables | self._column_variables(self.columns, "run")


class Totals(Beliefs):
    """Counts decisions, errors and collapses in integers, whose sums do not depend on the order of the threads."""

    def __init__(
        self, system: LearningProcess, runs: range, kept: IntArray, correct: IntArray, confidence: float
    ) -> None:
        """``correct`` is (phases of the truth, agents): the position of the right hypothesis, or −1."""
        shape = (len(kept), len(system.nodes), len(system.hypotheses))
        require_memory(40 * math.prod(shape), f"Summaries of {len(kept):,} steps", "Raise every.")
        self.runs, self.kept, self.correct, self.log_confidence = runs, kept, correct, math.log(confidence)
        self.votes, self.right = np.zeros(shape, np.int64), np.zeros(shape[:2], np.int64)
        self.collapses, self.total_time = np.zeros(shape[:2], np.int64), np.zeros(shape[1], np.int64)
        self.columns, self.lock = {}, threading.Lock()

    def add(self, runs: slice, steps: slice, log_beliefs: FloatArray, phases: Array) -> None:
        correct = self.correct[phases if len(self.correct) > 1 else np.zeros_like(phases)]
        votes, right = np.zeros_like(self.votes[steps]), np.zeros_like(self.right[steps])
        count_votes(np.ascontiguousarray(log_beliefs), correct, votes, right)
        with self.lock:
            self.votes[steps] += votes
            self.right[steps] += right

    def add_columns(self, runs: slice, step: int, columns: dict[str, Array]) -> None:
        for name, values in columns.items():
            if values.dtype.kind in "biuf":
                if name not in self.columns:
                    self.columns[name] = np.zeros((len(self.kept), *values.shape[1:]))
                self.columns[name][step] += values.sum(axis=0)

    def clear(self) -> None:
        super().clear()
        for total in (self.votes, self.right, self.collapses, self.total_time):
            total[:] = 0

    def add_collapses(self, times: Array) -> None:
        runs, agents = np.nonzero(times)
        with self.lock:
            np.add.at(self.collapses, (self.kept.searchsorted(times[runs, agents]), agents), 1)
            self.total_time += times.sum(axis=0)

    def variables(self) -> dict[str, object]:
        runs, by_agent = len(self.runs), ("step", "agent")
        collapsed = self.collapses.cumsum(axis=0)
        variables: dict[str, object] = {
            "decision_probability": ((*by_agent, "hypothesis"), self.votes / (VOTE * runs)),
            "collapsed": (by_agent, collapsed / runs),
            "collapse_time": ("agent", self.total_time / np.where(collapsed[-1], collapsed[-1], np.nan)),
        }
        if (known := (self.correct >= 0).all(axis=0)).any():
            error = np.where(known, 1 - self.right / (VOTE * runs), np.nan)
            low, high = _wilson_interval(error, runs)
            variables |= {
                "error_probability": (by_agent, error),
                "error_low": (by_agent, low),
                "error_high": (by_agent, high),
            }
        return variables | self._column_variables({name: total / runs for name, total in self.columns.items()})


class Transcript:
    """Keeps what it is given, so that another process can pass it on to the outcome that it stands for."""

    def __init__(self, kept: IntArray, log_confidence: float | None) -> None:
        self.kept, self.log_confidence = kept, log_confidence
        self.calls: list[tuple[str, tuple[object, ...]]] = []

    def add(self, *arguments: object) -> None:
        self.calls.append(("add", copy.deepcopy(arguments)))

    def add_columns(self, *arguments: object) -> None:
        self.calls.append(("add_columns", copy.deepcopy(arguments)))

    def add_collapses(self, *arguments: object) -> None:
        self.calls.append(("add_collapses", arguments))

    def pass_on(self, outcome: Beliefs) -> None:
        """Give the outcome all that was kept."""
        for name, arguments in self.calls:
            getattr(outcome, name)(*arguments)

    def agrees_with(self, other: "Transcript") -> bool:
        """Whether both hold the same beliefs."""
        beliefs = (
            [np.asarray(given[2]).tobytes() for name, given in each.calls if name == "add"] for each in (self, other)
        )
        return operator.eq(*beliefs)  # type: ignore[no-any-return]


def _wilson_interval(share: FloatArray, runs: int) -> tuple[FloatArray, FloatArray]:
    """Return the 95% interval that stays honest when errors are few or none."""
    prior = _Z_95**2 / runs
    centre = (share + prior / 2) / (1 + prior)
    half = np.sqrt(prior * share * (1 - share) + prior**2 / 4) / (1 + prior)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)

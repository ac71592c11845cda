"""What an ensemble keeps of its runs: every belief, or running totals whose size does not depend on the runs."""

import math
import threading

import numpy as np

from ...core.limits import require_memory
from ...core.types import Array, FloatArray, IntArray
from ..engine.kernels.reading import VOTE, count_votes
from ..process.process import LearningProcess, label_array
from ..schedules import MarkovChain

_Z_95 = 1.959963984540054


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

    def add(self, runs: slice, steps: slice, log_beliefs: FloatArray, phases: Array) -> None:
        """Take log-beliefs (steps, runs, agents, hypotheses) and the truth's phases (steps, runs)."""
        self.log_beliefs[runs, steps] = log_beliefs.swapaxes(0, 1)
        self.phases[runs, steps] = phases.T

    def clear(self) -> None:
        """Forget all runs so far, which are about to be taken again."""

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
        return variables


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
        self.lock = threading.Lock()

    def add(self, runs: slice, steps: slice, log_beliefs: FloatArray, phases: Array) -> None:
        correct = self.correct[phases if len(self.correct) > 1 else np.zeros_like(phases)]
        votes, right = np.zeros_like(self.votes[steps]), np.zeros_like(self.right[steps])
        count_votes(np.ascontiguousarray(log_beliefs), correct, votes, right)
        with self.lock:
            self.votes[steps] += votes
            self.right[steps] += right

    def clear(self) -> None:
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
        return variables


def _wilson_interval(share: FloatArray, runs: int) -> tuple[FloatArray, FloatArray]:
    """Return the 95% interval that stays honest when errors are few or none."""
    prior = _Z_95**2 / runs
    centre = (share + prior / 2) / (1 + prior)
    half = np.sqrt(prior * share * (1 - share) + prior**2 / 4) / (1 + prior)
    return np.clip(centre - half, 0, share), np.clip(centre + half, share, 1)

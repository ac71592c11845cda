"""Between the kernel's raw state and the normalised log-beliefs that users read.

A raw state has a column for each agent and a row for each hypothesis, and is not normalised. Where the rule is linear
in logs and the first hypothesis cannot be ruled out, it holds log-ratios to that hypothesis and omits its row.
"""

import dataclasses
from typing import Any

import numpy as np

from ..core.limits import require_memory
from ..core.types import Array, FloatArray, IntArray, Label
from .compiled.reading import TIE, write_log_beliefs


def encode(log_beliefs: FloatArray, ratios: bool) -> FloatArray:
    """Return the raw state of log-beliefs (..., agents, hypotheses)."""
    values = log_beliefs[..., 1:] - log_beliefs[..., :1] if ratios else log_beliefs
    return np.ascontiguousarray(np.swapaxes(values, -1, -2))


def decode(states: FloatArray, hypotheses: int) -> FloatArray:
    """Return normalised log-beliefs (..., agents, hypotheses) from raw states."""
    *leading, rows, agents = states.shape
    result = np.empty((*leading, agents, hypotheses))
    if result.size:
        stack = np.ascontiguousarray(states).reshape(-1, rows, agents)
        write_log_beliefs(stack, result.reshape(-1, agents, hypotheses))
    return result


def decisions(log_beliefs: FloatArray) -> IntArray:
    """Return the position of each agent's most likely hypothesis, or −1 if several are tied."""
    leading = np.moveaxis(log_beliefs, -1, 0)
    floor = np.maximum.reduce(list(leading)) - TIE
    chosen, count = np.zeros(floor.shape, np.intp), np.zeros(floor.shape, np.intp)
    for position, values in enumerate(leading):
        chosen += position * (best := values >= floor)
        count += best
    return np.where(count == 1, chosen, -1)


def label_array(labels: list[Label]) -> Array:
    """Return labels as a one-dimensional array, each of the type it had."""
    if set(map(type, labels)) == {int} and max(max(labels), -min(labels)) < 2**63:
        return np.array(labels)
    return np.fromiter(labels, object, len(labels))


@dataclasses.dataclass(frozen=True, eq=False)
class BeliefReader:
    """Decodes the collector's records of a social-learning model."""

    nodes: list[Label]
    hypotheses: list[Label]

    def model_vars(self, states: Array) -> dict[str, Array]:
        """Return the mean belief in each hypothesis."""
        pieces = np.array_split(states, 1 + states.size // 2**20)
        totals = np.concatenate([np.ones(len(self.nodes)) @ np.exp(self.log_beliefs(piece)) for piece in pieces])
        means = totals / len(self.nodes) if self.nodes else np.full_like(totals, np.nan)
        return {f"mean_belief_{label}": means[:, position] for position, label in enumerate(self.hypotheses)}

    def agent_vars(self, states: Array) -> dict[str, Array]:
        """Return each agent's decision, and its belief in each hypothesis."""
        log_beliefs = self.log_beliefs(states)
        columns = {"decision": label_array([*self.hypotheses, None])[decisions(log_beliefs)]}
        beliefs = np.exp(log_beliefs, out=log_beliefs)
        return columns | {f"belief_{label}": beliefs[..., position] for position, label in enumerate(self.hypotheses)}

    def to_xarray(self, states: Array) -> Any:
        """Return ``log_belief`` over step, agent and hypothesis."""
        import xarray as xr

        return xr.Dataset(
            {"log_belief": (("step", "agent", "hypothesis"), self.log_beliefs(states))}, self.coordinates()
        )

    def coordinates(self) -> dict[str, Array]:
        """Return the labels of the agent and hypothesis dimensions."""
        return {"agent": label_array(self.nodes), "hypothesis": label_array(self.hypotheses)}

    def log_beliefs(self, states: Array) -> FloatArray:
        """Return normalised log-beliefs (records, agents, hypotheses)."""
        size = 8 * len(states) * len(self.nodes) * len(self.hypotheses)
        require_memory(size, "These beliefs", "Read fewer steps with to_xarray(last=...), or raise collect_every.")
        return decode(states, len(self.hypotheses))

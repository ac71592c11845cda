"""Between the kernel's raw state and the normalised log-beliefs that users read.

A raw state has a column for each agent, and takes one of three forms, which its number of rows tells apart.
"""

import dataclasses
import enum
from typing import TYPE_CHECKING

import numpy as np

from ...core.limits import require_memory
from ...core.types import Array, FloatArray, IntArray, Label
from ..process.process import label_array
from .kernels.reading import write_beliefs, write_decisions, write_log_beliefs

if TYPE_CHECKING:
    import xarray as xr

_PAGE = 256


class Form(enum.IntEnum):
    """How a raw state holds beliefs. The value is its number of rows less the number of hypotheses."""

    #: Log-ratios to the first hypothesis, for rules that are linear in logs, unless that hypothesis can be ruled out.
    RATIOS = -1
    #: Log-beliefs, which need not be normalised. This form can hold any belief.
    LOGS = 0
    #: Probabilities and their total, for plain averaging, which never takes a belief below the smallest so far.
    MASSES = 1

    def holds(self, log_beliefs: FloatArray) -> bool:
        """Whether this form can hold these log-beliefs (..., hypotheses) for good."""
        if self is Form.MASSES:
            return bool((log_beliefs - log_beliefs.max(axis=-1, keepdims=True) > -600).all())
        # Ratios to a hypothesis that is all but ruled out would round away the differences between the others.
        return self is Form.LOGS or np.count_nonzero(holds := log_beliefs[..., 0] > -1e6) == holds.size


def encode(log_beliefs: FloatArray, form: Form) -> FloatArray:
    """Return the raw state of log-beliefs (..., agents, hypotheses), which stay as normalised as they are."""
    values = log_beliefs.swapaxes(-1, -2)
    if form is Form.RATIOS:
        values = values[..., 1:, :] - values[..., :1, :]
    elif form is Form.MASSES:
        values = np.exp(values)
        values = np.concatenate([values, values.sum(axis=-2, keepdims=True)], axis=-2)
    return np.ascontiguousarray(values)


def normalised_state(log_beliefs: FloatArray, form: Form) -> FloatArray:
    """Return the raw state of log-beliefs that need not be normalised."""
    if form is not Form.RATIOS:
        log_beliefs = decode(np.swapaxes(log_beliefs, -1, -2), log_beliefs.shape[-1])
    return encode(log_beliefs, form)


def without_masses(states: FloatArray, hypotheses: int) -> FloatArray:
    """Return raw states as contiguous logs or log-ratios."""
    return np.ascontiguousarray(np.log(states[..., :-1, :]) if states.shape[-2] > hypotheses else states)


def as_logs(state: FloatArray, hypotheses: int) -> FloatArray:
    """Return a raw state in the form ``LOGS``."""
    return (
        np.vstack([np.zeros(state.shape[1]), state]) if len(state) < hypotheses else without_masses(state, hypotheses)
    )


def decode(states: FloatArray, hypotheses: int) -> FloatArray:
    """Return normalised log-beliefs (..., agents, hypotheses) from raw states."""
    *leading, rows, agents = states.shape
    if not leading and rows <= hypotheses and agents:
        one = np.empty((1, agents, hypotheses))
        write_log_beliefs(np.ascontiguousarray(states)[None], one)
        return np.asarray(one[0])
    result = np.empty((*leading, agents, hypotheses))
    if result.size:
        stack = without_masses(states.reshape(-1, *states.shape[-2:]), hypotheses)
        write_log_beliefs(stack, result.reshape(-1, agents, hypotheses))
    return result


class BeliefPages:
    """Reads and writes single agents' normalised log-beliefs in a raw state, decoding a few hundred at a time."""

    def __init__(self, state: FloatArray, hypotheses: int) -> None:
        self.state, self.hypotheses = state, hypotheses
        self._pages: dict[int, FloatArray] = {}
        self._beliefs: FloatArray | None = None

    @property
    def beliefs(self) -> FloatArray:
        """Everyone's probabilities (hypotheses, cells). Copy them before handing them out."""
        if self._beliefs is None:
            self._beliefs = self.new_beliefs()
        return self._beliefs

    def new_beliefs(self) -> FloatArray:
        """Return ``beliefs`` as a new array."""
        if self._beliefs is not None:
            return self._beliefs.copy()
        beliefs = np.empty((self.hypotheses, self.state.shape[1]))
        write_beliefs(without_masses(self.state, self.hypotheses), beliefs)
        return beliefs

    def __getitem__(self, row: int) -> FloatArray:
        page, place = divmod(row, _PAGE)
        if page not in self._pages:
            self._pages[page] = decode(self.state[:, page * _PAGE : (page + 1) * _PAGE], self.hypotheses)
        return self._pages[page][place].copy()  # type: ignore[no-any-return]

    def write(self, rows: IntArray, log_beliefs: FloatArray) -> None:
        """Replace some agents' log-beliefs with ones that the state's form can hold."""
        self.state[:, rows] = normalised_state(log_beliefs, Form(len(self.state) - self.hypotheses))
        self._beliefs = None
        if len(rows) == 1:
            self._pages.pop(rows.item() // _PAGE, None)
        else:
            self._pages.clear()


def decisions(log_beliefs: FloatArray) -> IntArray:
    """Return the position of each agent's most likely hypothesis, or −1 if several are tied."""
    chosen = np.empty(log_beliefs.shape[:-1], np.intp)
    write_decisions(np.ascontiguousarray(log_beliefs).reshape(-1, log_beliefs.shape[-1]), chosen.reshape(-1))
    return chosen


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

    def to_xarray(self, states: Array) -> "xr.Dataset":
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

"""A rule's compiled stages, and running one of them on a user's arrays, which is what ``super()`` does in a rule."""

import contextvars
import dataclasses
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from ...abm.batching.draws import RowDraws
from ...core.types import FloatArray, Label, Sparse
from ...graphs.labels import Axis, aligned, hypothesis_axis, labelled
from .batch import RunBatch
from .edge_layout import lay_out_edges
from .kernels.pooling import Arithmetic, EdgeLayout, Geometric, Pooling
from .kernels.step import pool_all, share_all, update_all
from .kernels.updating import Bayes, BayesByAgent, NoUpdate, ShareIntermediate, Sharing, Updating


class Stages(NamedTuple):
    """What a rule does in a step. The properties pick out the cases that have a theory, or a faster form of state."""

    update: Updating = Bayes(1.0, 1.0)
    share: Sharing = ShareIntermediate()
    pool: Pooling = Geometric()
    #: Whether an agent pools its own whole ψ in place of what it shares.
    self_aware: bool = False

    @property
    def shares_all(self) -> bool:
        """Whether agents tell their whole ψ."""
        return isinstance(self.share, ShareIntermediate)

    @property
    def is_arithmetic(self) -> bool:
        """Whether pooling averages probabilities."""
        return isinstance(self.pool, Arithmetic)

    @property
    def is_linear_in_logs(self) -> bool:
        """Whether log-ratios to one hypothesis can be stepped with no normalising."""
        return isinstance(self.update, Bayes | BayesByAgent) and self.shares_all and isinstance(self.pool, Geometric)

    @property
    def is_bayesian(self) -> bool:
        """Whether this is ``LogLinear`` or ``Linear``."""
        plain = isinstance(self.update, Bayes) and self.update == (1, 1) and self.shares_all
        return plain and isinstance(self.pool, Geometric | Arithmetic)

    @property
    def uses_evidence(self) -> bool:
        """Whether observations need weighing."""
        return not isinstance(self.update, NoUpdate)

    @property
    def keep_and_gain(self) -> tuple[float, float]:
        """The weights of log μ and of log L in a rule that is linear in logs."""
        assert isinstance(self.update, Bayes)
        return self.update


@dataclasses.dataclass
class RuleCall:
    """One call of a user's rule for one run: what its compiled stages need beyond the method's arguments."""

    hypotheses: list[Label]
    #: Each returns the run's log-beliefs (agents, hypotheses): μ from before the step, and ψ.
    previous: Callable[[], FloatArray] | None = None
    intermediate: Callable[[], FloatArray] | None = None
    #: The step's own matrix, and where to keep its edges from one call to the next.
    matrix: Sparse = None
    layouts: dict[tuple[object, ...], EdgeLayout] = dataclasses.field(default_factory=dict)
    #: The stage that ran last, by its rule's ``stages`` and its hook, with its arrays and its result.
    last: tuple[object, str, list[FloatArray], FloatArray] | None = None
    #: Where ``delta`` differs by agent, the table of ``BayesByAgent``.
    forgetting: Callable[[], FloatArray] | None = None
    #: The number of the step, and the key, run and hook that name the call's random draws.
    step: int = 0
    seed: tuple[int, int, int] = (0, 0, 0)
    #: How many runs' rows the call has, one run after another.
    runs: int = 1
    #: The labels of the rows, if they are known.
    nodes: Sequence[Label] | None = None
    _generator: np.random.Generator | RowDraws | None = None

    def begin(self, step: int, seed: tuple[int, int, int]) -> None:
        """Start the call of another run."""
        self.step, self.seed, self.last, self._generator = step, seed, None, None

    @property
    def rng(self) -> np.random.Generator | RowDraws:
        """A generator that depends on the seed, the run, the step and the hook alone."""
        if self._generator is None:
            key, first, hook = self.seed
            seeds = (
                np.random.SeedSequence([key, first + run, self.step], spawn_key=[hook]) for run in range(self.runs)
            )
            generators = list(map(np.random.default_rng, seeds))
            self._generator = generators[0]
            if self.runs > 1:
                rows = np.arange(len(_known(self.previous)))
                self._generator = RowDraws(len(rows), generators, rows.reshape(self.runs, -1))
        return self._generator

    @property
    def own_log_belief(self) -> FloatArray:
        """Each agent's log μ from before the step."""
        return _known(self.previous).copy()

    @property
    def own_log_intermediate(self) -> FloatArray:
        """Each agent's whole log ψ."""
        if self.seed[2] == 0:
            raise ValueError("ψ is what update() returns. Read own_log_intermediate in share() or combine().")
        return _known(self.intermediate).copy()

    @staticmethod
    def current(log_beliefs: FloatArray) -> "RuleCall":
        """Return the call under way or, outside a step, one for these log-beliefs."""
        if np.ndim(log_beliefs) != 2:
            raise ValueError(f"A rule takes arrays of shape (agents, hypotheses), not {np.shape(log_beliefs)}.")
        if call := RULE_CALL.get(None):
            return call
        nodes, hypotheses = labelled("log-beliefs", log_beliefs).labels or (None, None)
        return RuleCall(hypotheses or list(range(np.shape(log_beliefs)[1])), nodes=nodes)

    def update(self, stages: Callable[[list[Label]], Stages], belief: FloatArray, evidence: FloatArray) -> FloatArray:
        """Return log ψ."""
        out, spare, given = self._arrays(belief, evidence)
        if isinstance(update := stages(self.hypotheses).update, BayesByAgent):
            update = BayesByAgent(_known(self.forgetting))
            if update.table.shape[1] != out.shape[1]:
                raise ValueError("delta differs by agent, so super().update() needs the rows of all the agents.")
        update_all(update, out, given[0], given[1], spare)
        return self._result(stages, "update", given, out)

    def share(self, stages: Callable[[list[Label]], Stages], intermediate: FloatArray) -> FloatArray:
        """Return what agents tell."""
        share = stages(self.hypotheses).share
        out, spare, given = self._arrays(intermediate, _known(self.previous) if share.reads_belief else intermediate)
        share_all(share, out, given[0], given[1], spare)
        return self._result(stages, "share", given[:1], out)

    def combine(self, stages: Callable[[list[Label]], Stages], shared: FloatArray, matrix: Sparse) -> FloatArray:
        """Return log μ."""
        _, _, pool, self_aware = stages(self.hypotheses)
        out, _, given = self._arrays(shared, _known(self.intermediate) if self_aware else shared)
        size, agents = out.shape
        if not sparse.issparse(matrix):
            matrix = aligned("The matrix given to combine()", matrix, self._node_axis, self._node_axis)
        if np.shape(matrix) != (agents, agents):
            raise ValueError(f"combine() needs a matrix of shape {(agents, agents)}, not {np.shape(matrix)}.")
        batch, is_own = RunBatch(agents, size), matrix is self.matrix
        layouts, key = self.layouts if is_own else {}, (id(matrix), pool.parts, self_aware)
        if key not in layouts:
            edges = sparse.csc_array(matrix, dtype=float, copy=True)
            edges.check_format(full_check=True)
            edges.eliminate_zeros()
            layouts[key] = lay_out_edges([edges], batch, size, pool.parts, self_aware, 0.0)
        pooled = np.zeros((2 * batch.tile, layouts[key].messages.shape[1]))
        pool_all(pool, layouts[key], out, given[0], given[1], pooled, np.zeros((2 * size + 1, batch.tile)))
        return self._result(stages, "combine" if is_own else "", given[:1], out)

    def result_of(self, stages: object, hook: str, given: tuple[FloatArray, ...]) -> FloatArray | None:
        """Return the last result, if it came from this rule's stage and these arrays."""
        if self.last and self.last[:2] == (stages, hook) and all(map(np.array_equal, self.last[2], given)):
            return self.last[3]
        return None

    @property
    def _node_axis(self) -> Axis | None:
        return None if self.nodes is None else Axis("nodes", self.nodes)

    def _in_order(self, values: FloatArray) -> FloatArray:
        if type(values) is np.ndarray:
            return values
        return aligned("A table given to a rule's stage", values, self._node_axis, hypothesis_axis(self.hypotheses))

    def _arrays(self, *arguments: FloatArray) -> tuple[FloatArray, FloatArray, list[FloatArray]]:
        """Return room for a result, scratch space, and copies of the arguments, with a column for each agent."""
        given = [
            np.array(values.T, float, order="C") for values in np.broadcast_arrays(*map(self._in_order, arguments))
        ]
        if given[0].ndim != 2 or len(given[0]) != len(self.hypotheses):
            raise ValueError(f"A rule takes arrays of shape (agents, {len(self.hypotheses)}), not {given[0].T.shape}.")
        return given[0].copy(), np.empty((2 * len(given[0]) + 1, given[0].shape[1])), given

    def _result(self, stages: object, hook: str, given: list[FloatArray], out: FloatArray) -> FloatArray:
        self.last = stages, hook, [values.T for values in given], out.T
        return out.T.copy()


RULE_CALL: contextvars.ContextVar[RuleCall] = contextvars.ContextVar("RULE_CALL")


class OfCall:
    """An attribute of a rule that the call under way supplies, unless the rule has one of its own by that name."""

    def __set_name__(self, owner: type, name: str) -> None:
        self.name = name

    def __get__(self, rule: object, owner: type | None = None) -> Any:
        if rule is not None and (call := RULE_CALL.get(None)):
            return getattr(call, self.name)
        raise AttributeError(f"A rule has {self.name} only while a model is calling its update, share or combine.")


def _known(read: Callable[[], FloatArray] | None) -> FloatArray:
    if read is None:
        raise ValueError("This stage reads the agents' own beliefs, so call it from the rule of a running model.")
    return read()

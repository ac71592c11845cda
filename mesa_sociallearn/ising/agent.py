"""An agent that holds one spin, and many of them as a batched method sees them."""

import numpy as np
from numpy.typing import ArrayLike

from ..abm.agent import NodeAgent
from ..abm.batching.views import AgentBatch, batched, is_batched
from ..core.types import Array, BoolArray, FloatArray, IntArray
from .parameters import check_spin
from .sampling.glauber import choose_spins, fields_at, local_field, local_fields
from .sampling.system import SweepRows


class SpinAgent(NodeAgent):
    """A view of one spin of a ``SpinModel``. Override ``update``, or ``local_field``, to change how it chooses."""

    stages = ("update",)

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        # The compiled sweep cannot call a subclass's local field, so such agents have their own update too.
        is_stock = cls.update is SpinAgent.update or getattr(cls.update, "only_delegates", False)
        if is_stock and cls.local_field is not SpinAgent.local_field and not issubclass(cls, AgentBatch):

            def update(self: SpinAgent) -> object:
                return SpinBatch.update(self) if isinstance(self, SpinBatch) else SpinAgent.update(self)

            vars(update)["only_delegates"] = True
            cls.update = batched(update) if is_batched(cls.local_field) else update  # type: ignore[method-assign, assignment]

    def _in_words(self) -> str:
        return f"{'is held at' if self.clamped else 'has spin'} {self.spin:+}"

    @property
    def spin(self) -> int:
        """1 or −1. It can be set, unless the node is clamped."""
        holder, row = self._place()
        return int(holder._state[row])

    @spin.setter
    def spin(self, value: int) -> None:
        spin = check_spin(value, f"The spin of node {self.node!r}")
        if self.clamped and spin != self.spin:
            raise ValueError(f"Node {self.node!r} is clamped. Change model.clamped to move or free it.")
        self.model._before_write("spin")
        holder, row = self._place()
        holder._state[row] = spin

    @property
    def clamped(self) -> bool:
        """Whether the spin is held fixed, in which case ``update`` is never called."""
        holder, row = self._place()
        return bool(holder._distribution._clamps[row])

    @property
    def local_field(self) -> float:
        """h_i + Σ_j J_ij x_j, from the neighbours' spins as they are now."""
        model = self.model
        if (foreseen := model._foreseen.get(self)) is not None:
            return foreseen  # type: ignore[no-any-return]
        row = self.row
        coupling = model._reader.coupling
        return local_field(
            model._reader.field.item(row), coupling.indptr, coupling.indices, coupling.data, model._state, row
        )

    def update(self) -> int:
        """Return the new spin, which the model then sets: 1 with probability σ(2 · local_field / temperature)."""
        model = self.model
        return 1 if self.local_field / model._distribution._temperature > model._take_threshold() else -1


class SpinBatch(AgentBatch, SpinAgent):
    """What ``super()`` reaches from a batched method."""

    #: In a sweep: its rows, and these agents' positions in them.
    _place_in_sweep: tuple[SweepRows | None, Array] = None, np.empty(0)

    @property  # type: ignore[override]
    def spin(self) -> IntArray:
        return self._values("spin", self._model._state, int)

    @spin.setter
    def spin(self, values: ArrayLike) -> None:
        spins = self._as_spins("spin", values)
        if (moved := self.clamped & (spins != self.spin)).any():
            raise ValueError(
                f"Node {self.node[moved].tolist()[0]!r} is clamped. Keep it with np.where(self.clamped, ...)."
            )
        self._model._before_write("spin")
        self._model._state[self.cells] = spins

    @property
    def clamped(self) -> BoolArray:  # type: ignore[override]
        return np.asarray(self._model._distribution._clamps[self.cells] != 0)

    @property
    def local_field(self) -> FloatArray:  # type: ignore[override]
        model = self.model
        rows, positions = self._place_in_sweep
        if rows is model._rows and rows is not None:
            return fields_at(rows, model._reader.field, model._state, positions)
        coupling = model._reader.coupling
        arrays = coupling.indptr, coupling.indices, coupling.data
        return local_fields(model._reader.field, *arrays, model._state, self._cell_numbers)

    def update(self) -> IntArray:  # type: ignore[override]
        model, fields = self.model, np.asarray(self._one_each("local_field", self.local_field), float)
        thresholds, spins = model._take_threshold(len(fields)), np.empty(len(fields), int)
        choose_spins(fields, model._distribution._temperature, np.asarray(thresholds).reshape(len(fields)), spins)
        return spins

    def _as_spins(self, method: str, values: object) -> Array:
        spins = self._one_each(method, values)
        if spins.dtype.kind not in "if" or np.count_nonzero(spins * spins != 1):
            for node, spin in zip(self.node.tolist(), spins.tolist(), strict=True):
                check_spin(spin, f"What {method} gives for node {node!r}")
        return spins

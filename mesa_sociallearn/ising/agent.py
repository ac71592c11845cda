"""An agent that holds one spin."""

from ..abm.agent import NodeAgent
from .parameters import check_spin
from .sampling.glauber import local_field


class SpinAgent(NodeAgent):
    """A view of one spin of a ``SpinModel``. Override ``update``, or ``local_field``, to change how it chooses."""

    stages = ("update",)

    def __init_subclass__(cls, **options: object) -> None:
        super().__init_subclass__(**options)
        # The compiled sweep cannot call a subclass's local field, so such agents update one by one too.
        if cls.local_field is not SpinAgent.local_field and cls.update is SpinAgent.update:
            cls.update = lambda self: SpinAgent.update(self)  # type: ignore[method-assign]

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
        row, model = self.row, self.model
        coupling = model._reader.coupling
        return local_field(
            model._reader.field.item(row), coupling.indptr, coupling.indices, coupling.data, model._state, row
        )

    def update(self) -> int:
        """Return the new spin, which the model then sets: 1 with probability σ(2 · local_field / temperature)."""
        model = self.model
        return 1 if self.local_field / model._distribution._temperature > model._take_threshold() else -1

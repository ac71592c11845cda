"""The edges of a batch, with the pieces that decide in each step who takes part and whom they hear."""

from ..process.process import LearningProcess
from .batch import RunBatch
from .edge_layout import lay_out_edges
from .kernels.listening import Listening
from .kernels.pooling import EdgeLayout


def lay_out_listening(
    process: LearningProcess, batch: RunBatch, rows: int, parts: int, self_aware: bool
) -> tuple[EdgeLayout, Listening]:
    """Return the edges for messages of this many rows and parts, and the pieces that change them at each step."""
    return lay_out_edges(process.matrices, batch, rows, parts, self_aware, process.link_loss), Listening()

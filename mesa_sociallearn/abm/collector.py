"""A ``mesa.DataCollector`` that keeps the model's state in arrays, beside the user's own reporters."""

import bisect
import copy
import dataclasses
from collections.abc import Callable, Iterator, Mapping
from typing import TYPE_CHECKING, Any, TypeAlias

import mesa
import numpy as np
import pandas as pd

from ..core.limits import require_memory
from ..core.public import Public
from ..core.types import Array, Saved
from . import mesa_internals
from .batching.columns import column_variables
from .checkpoint import copy_attributes
from .history import Block, History

if TYPE_CHECKING:
    import xarray as xr

    from .model import NetworkModel

#: An attribute's name, a function, or a list of a function and its further arguments.
Reporter: TypeAlias = str | Callable[..., object] | list[Any]


@dataclasses.dataclass
class _AgentReporter:
    """Any of Mesa's forms of agent reporter, in a form that pickles and never aliases a changing array."""

    source: Reporter

    def __call__(self, agent: mesa.Agent) -> object:
        if isinstance(self.source, str):
            return copy.deepcopy(getattr(agent, self.source, None))
        function, arguments = self.source if isinstance(self.source, list) else (self.source, ())
        return copy.deepcopy(function(agent, *arguments))


def _wrapped(reporters: Mapping[str, Reporter] | None) -> dict[str, _AgentReporter]:
    return {name: _AgentReporter(source) for name, source in (reporters or {}).items()}


def _unwrapped(reporters: Mapping[str, Reporter]) -> dict[str, Reporter]:
    return {name: each.source if isinstance(each, _AgentReporter) else each for name, each in reporters.items()}


class ArrayCollector(Public, mesa_internals.CollectorBase):
    """Records a model's state every ``collect_every`` steps, starting with step 0.

    The usual dataframes, ``model_vars`` and ``mesa.batch_run`` work as with Mesa's own collector.
    """

    def __init__(self, model: "NetworkModel") -> None:
        # The base class's storage is replaced by the properties below; what users add goes to a stock collector.
        self._model = model
        self._added = mesa.DataCollector()
        self._decoded: dict[str, list[object]] = {}
        self._decoded_steps: list[int] = []
        self._by_step: dict[str, list[object]] = {}
        self.history = History()
        # The agents' columns at each collected step, if there are any.
        self._columns: dict[int, dict[str, Array]] = {}

    tables = property(lambda self: self._added.tables)
    agenttype_reporters = property(lambda self: self._added.agenttype_reporters)
    __deepcopy__ = copy_attributes

    def __reduce__(self) -> tuple[object, ...]:
        # The records are part of the model's checkpoint, and the model puts them back.
        own = ("_added", "_decoded", "_decoded_steps", "_by_step", "_columns", "history")
        return object.__new__, (type(self),), {name: value for name, value in vars(self).items() if name not in own}

    def save(self) -> Saved:
        """Return the records and the reporters as plain data."""
        return mesa_internals.save_collector(self._added) | {
            "history": self.history.save(),
            "columns": self._columns,
            "agent_reporters": _unwrapped(self._added.agent_reporters),
            "agenttype_reporters": {kind: _unwrapped(each) for kind, each in self.agenttype_reporters.items()},
        }

    def restore(self, model: "NetworkModel", saved: Saved) -> None:
        """Start again from what ``save`` returned."""
        ArrayCollector.__init__(self, model)
        self._columns = saved.get("columns", {})
        self.history.restore(saved["history"], type(model._reader))
        mesa_internals.restore_collector(self._added, saved | {"agent_reporters": {}, "agenttype_reporters": {}})
        self.add_reporters(None, saved["agent_reporters"], saved["agenttype_reporters"])

    def add_reporters(
        self,
        model_reporters: Mapping[str, Reporter] | None = None,
        agent_reporters: Mapping[str, Reporter] | None = None,
        agenttype_reporters: Mapping[type, Mapping[str, Reporter]] | None = None,
        tables: Mapping[str, list[str]] | None = None,
    ) -> None:
        """Collect more, given as to ``mesa.DataCollector``. Reporters added before the first step see step 0 too."""
        for name, reporter in (model_reporters or {}).items():
            self._added.model_reporters[name] = reporter
            self._added.model_vars[name] = [None] * len(self.history)
            self._by_step.pop(name, None)
        self._added.agent_reporters.update(_wrapped(agent_reporters))
        for agent_type, reporters in (agenttype_reporters or {}).items():
            self.agenttype_reporters.setdefault(agent_type, {}).update(_wrapped(reporters))
        for name, columns in (tables or {}).items():
            self.tables[name] = {column: [] for column in columns}

    @property
    def has_added_reporters(self) -> bool:
        """Whether collecting calls the user's code, which needs the model to stop at each collected step."""
        return bool(self._added.model_reporters or self._added.agent_reporters or self.agenttype_reporters)

    def collect(self, model: "NetworkModel") -> None:
        """Record the current state. Collecting twice at one step keeps the later record."""
        again = self.history.last_step == model.steps
        if self.has_added_reporters:
            self._added.collect(model)
        if again:
            self._drop_last()
            for values in self._added.model_vars.values():
                del values[-2]
        self.reserve(1)[0] = model._state
        self.commit(range(model.steps, model.steps + 1))

    def commit(self, steps: range) -> None:
        """Keep the states just written as the records of these steps, with the columns as they are now."""
        if self._model._columns:
            columns = {name: array.copy() for name, array in self._model._own_columns().arrays.items()}
            self._columns.update(dict.fromkeys(steps, columns))
        self.history.commit(steps)

    def _columns_in(self, block: Block) -> dict[str, Array]:
        """Return the columns (records, agents, ...) that all of a block's records have."""
        records = [self._columns.get(step, {}) for step in block.steps.tolist()]
        names = [name for name in records[0] if all(name in record for record in records)]
        return {name: np.stack([record[name] for record in records]) for name in names}

    def _drop_last(self) -> None:
        for values in self._by_step.values():
            del values[self.history.last_step :]
        self.history.drop_last()
        del self._decoded_steps[len(self.history) :]
        for values in self._decoded.values():
            del values[len(self.history) :]

    def forget_after(self, step: int) -> None:
        """Drop the model's states from later steps than this."""
        while (last := self.history.last_step) is not None and last > step:
            self._drop_last()

    def reserve(self, records: int) -> Array:
        """Return room in the history for this many of the model's states."""
        return self.history.reserve(records, self._model._state, self._model._reader, self._model._agent_ids)

    def _decode(self) -> dict[str, list[object]]:
        """Return the model's columns, decoding only the records that are new since the last call."""
        for block in self.history.blocks(len(self._decoded_steps)):
            for name, values in block.reader.model_vars(block.states).items():
                self._decoded.setdefault(name, []).extend(values.tolist())
            self._decoded_steps.extend(block.steps.tolist())
        return self._decoded | dict(self._added.model_vars)

    def collected_steps(self) -> list[int]:
        """Return the step of each record."""
        self._decode()
        return self._decoded_steps

    @property
    def model_vars(self) -> dict[str, list[object]]:
        """Each model column as a list."""
        columns = self._decode()
        if not mesa_internals.BATCH_RUN_INDEXES_BY_STEP or len(self.history) == self._model.steps + 1:
            return columns
        # Each step repeats the newest record.
        for name, values in columns.items():
            known = self._by_step.setdefault(name, [])
            # The last step that was read may have been recorded since.
            del known[min(len(known) - 1, self._model.steps) :]
            for step in range(len(known), self._model.steps + 1):
                newest = bisect.bisect_right(self._decoded_steps, step) - 1
                known.append(values[newest] if newest >= 0 else None)
        return dict(self._by_step)

    @property
    def model_reporters(self) -> dict[str, Reporter | None]:
        """The model columns' names; the built-in ones have no function."""
        return dict.fromkeys(self._decode()) | dict(self._added.model_reporters)

    @property
    def agent_reporters(self) -> dict[str, Reporter | None]:
        """The agent columns' names; the built-in ones have no function."""
        built_in = [name for block in self.history.blocks(0, 1) for name in self._agent_frame(block)]
        return dict.fromkeys(built_in) | dict(self._added.agent_reporters)

    def records_by_step(self) -> mesa_internals.AgentRecords:
        """Return the agents' records in the form that ``mesa.batch_run`` reads."""
        return _RecordsByStep(self)

    def get_model_vars_dataframe(self) -> pd.DataFrame:
        """Return one row for each collected step, indexed by ``Step``."""
        return pd.DataFrame(self._decode(), index=pd.Index(self._decoded_steps, name="Step"))

    def get_agent_vars_dataframe(self) -> pd.DataFrame:
        """Return one row for each agent at each collected step, indexed by ``Step`` and ``AgentID``."""
        blocks = self._whole_history()
        rows = sum(block.used * len(block.agent_ids) for block in blocks)
        require_memory(
            16 * rows * len(self.agent_reporters),
            f"A dataframe of {rows:,} rows",
            "Raise collect_every, or read the last steps with to_xarray(last=...).",
        )
        return self._agent_table(blocks, list(self._added_records))

    def to_xarray(self, last: int | None = None) -> "xr.Dataset":
        """Return the history, or its ``last`` records, as a Dataset over ``step`` and ``agent``.

        An agent has NaN at steps when it was not in the model.
        """
        import xarray as xr

        blocks = self._whole_history(0 if last is None else max(len(self.history) - last, 0))
        parts = [block.reader.to_xarray(block.states).assign_coords(step=block.steps.copy()) for block in blocks]
        for part, block in zip(parts, blocks, strict=True):
            part.update(column_variables(self._columns_in(block), ("step", "agent")))
        if any(block.reader.nodes != blocks[0].reader.nodes for block in blocks):
            everyone = pd.Index(np.concatenate([part.agent.values.astype(object) for part in parts])).unique()
            parts = [part.reindex(agent=everyone) for part in parts]
        return parts[0] if len(parts) == 1 else xr.concat(parts, "step", data_vars="all")

    def _whole_history(self, start: int = 0) -> list[Block]:
        if not len(self.history):
            raise ValueError("Nothing has been collected. Build the model with collect_every=1, or another number.")
        return self.history.blocks(start)

    def _agent_table(self, blocks: list[Block], steps: list[int]) -> pd.DataFrame:
        frames = [self._agent_frame(block) for block in blocks]
        frame = frames[0] if len(frames) == 1 else pd.concat(frames)
        if not (names := list(self._added.agent_reporters)):
            return frame
        # Records from before a reporter was added are shorter than the later ones.
        rows = [
            (int(step), *record[1:], *[None] * (len(names) + 2 - len(record)))
            for step in steps
            for record in self._added_records.get(step, ())
        ]
        added = pd.DataFrame(rows, columns=["Step", "AgentID", *names]).set_index(["Step", "AgentID"])
        return frame.drop(columns=names, errors="ignore").join(added, how="outer")

    def _agent_frame(self, block: Block) -> pd.DataFrame:
        nodes = pd.Index(block.reader.nodes, tupleize_cols=False)
        columns = {name: values.reshape(-1) for name, values in block.reader.agent_vars(block.states).items()}
        for name, values in self._columns_in(block).items():
            for entry in np.ndindex(values.shape[2:]):
                columns["_".join(map(str, (name, *entry)))] = values[:, :, *entry].reshape(-1)
        return pd.DataFrame(
            {"node": nodes.take(np.tile(np.arange(len(nodes)), block.used)), **columns},
            index=pd.MultiIndex.from_product([block.steps, block.agent_ids], names=["Step", "AgentID"]),
        )


@dataclasses.dataclass
class _RecordsByStep(mesa_internals.AgentRecords):
    """Agent records, made one step at a time."""

    collector: ArrayCollector

    def __getitem__(self, step: int) -> list[tuple[object, ...]]:
        steps = self.collector.collected_steps()
        if step not in steps:
            raise KeyError(step)
        position = steps.index(step)
        frame = self.collector._agent_table(self.collector.history.blocks(position, position + 1), [step])
        return list(frame[list(self.collector.agent_reporters)].reset_index().itertuples(index=False, name=None))

    def __iter__(self) -> Iterator[int]:
        return iter(self.collector.collected_steps())

    def __len__(self) -> int:
        return len(self.collector.history)

"""Taking whatever holds many samples apart into labelled columns."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from ...core.errors import listing
from ...core.types import Array, Label

if TYPE_CHECKING:
    import xarray as xr

Table: TypeAlias = pd.DataFrame | Mapping[Label, ArrayLike] | ArrayLike
Column: TypeAlias = pd.Series | Array

_ID_NAME = re.compile(r"(.*[\W_])?id|unnamed: 0|(subject|participant|respondent|response|case|person|user)(id)?")
# With fewer rows than this, distinct whole numbers could as well be scores.
_FEWEST_IDS = 12


def _from_xarray(data: "xr.Dataset | xr.DataArray") -> pd.DataFrame:
    array = data.get("spin") if isinstance(data, Mapping) else data
    if array is None or array.ndim != 2:
        raise ValueError("From xarray, pass a DataArray over samples and nodes, or a SpinModel's history of 'spin'.")
    return (array.transpose(..., "agent") if "agent" in array.dims else array).to_pandas()


def labelled(data: Table) -> Table:
    """Return a ``SpinModel``'s history, in any of its forms, as a DataFrame with a column for each node."""
    if isinstance(data, pd.DataFrame):
        if data.index.names != ["Step", "AgentID"] or not {"node", "spin"} <= set(data.columns):
            return data
        codes, nodes = pd.factorize(data["node"])
        wide = data["spin"].droplevel("AgentID").to_frame().set_index(codes, append=True)["spin"].unstack()
        return wide.set_axis(nodes, axis=1).rename_axis(index="step")
    # Asking for the classes would import Mesa and xarray for every fit.
    collector = getattr(data, "datacollector", data)
    if hasattr(collector, "history") and hasattr(collector, "to_xarray") and not hasattr(collector, "dims"):
        return _from_xarray(collector.to_xarray())
    return _from_xarray(data) if hasattr(data, "dims") else data  # type: ignore[arg-type]


def as_columns(data: Table) -> dict[Label, Column]:
    """Return each column by its label; an array's are numbered."""
    if isinstance(data, Mapping):
        data = pd.DataFrame(data)
    if isinstance(data, pd.DataFrame):
        if not data.columns.is_unique:
            repeated = data.columns[data.columns.duplicated()].unique()
            raise ValueError(f"More than one column is named {listing(list(repeated))}. Rename or drop the repeats.")
        # pandas 2 keeps the columns that it has handed out, with the attrs that they had then.
        return dict(data.copy(deep=False).items())
    table = np.ma.filled(data.astype(float), np.nan) if isinstance(data, np.ma.MaskedArray) else np.asarray(data)
    if table.ndim != 2:
        raise ValueError(
            "data must be a DataFrame or a 2-D array, with a row for each sample and a column for each node, not "
            f"this {type(data).__name__} of shape {table.shape}. Read a file with read_table."
        )
    return dict(enumerate(np.ascontiguousarray(table.T)))


def _is_id(column: Column, name: Label, first: bool) -> bool:
    if isinstance(name, str) and _ID_NAME.fullmatch(name.strip().casefold()):
        # A score may be called "case" too, but it has few values.
        return len(pd.unique(column)) > max(2, min(len(column) // 2, _FEWEST_IDS))
    if not first or len(column) < _FEWEST_IDS or len(pd.unique(column[:_FEWEST_IDS])) < _FEWEST_IDS:
        return False
    whole = column.dtype.kind != "f" or not (column % 1).any()
    return whole and len(pd.unique(column)) == len(column)


def id_columns(columns: Mapping[Label, Column], threshold: object) -> list[Label]:
    """Return the columns that identify rows. One that is given a threshold of its own is a score."""
    scores = threshold if isinstance(threshold, Mapping) else ()
    return [
        name
        for position, (name, column) in enumerate(columns.items())
        if name not in scores and _is_id(column, name, position == 0)
    ]


def history_notes(data: Table, spins: Array) -> list[str]:
    """Return what is amiss in taking a model's recorded steps as samples, if that is what the data are."""
    if not isinstance(data, pd.DataFrame) or data.index.name not in ("step", "Step"):
        return []
    notes = []
    if data.columns.name == "AgentID":
        notes.append("The nodes are named by Mesa's AgentID, not as in the graph. Pass the model itself to keep those.")
    centred = spins - spins.mean(axis=1, keepdims=True)
    memory = np.sum(centred[:, 1:] * centred[:, :-1]) / max(np.sum(centred**2), 1)
    if memory > 0.25:
        notes.append(
            f"Successive steps are correlated ({memory:.2f}), but the fit takes them as independent, so it may find "
            "false edges and its intervals are too narrow. Raise collect_every."
        )
    return notes

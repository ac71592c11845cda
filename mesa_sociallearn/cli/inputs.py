"""The options that every command which reads a graph or a table shares."""

import dataclasses
import functools
import inspect
import re
import shlex
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ..core.errors import spelling
from ..graphs.options import DIRECTIONS, GraphFormat
from ..tables.options import Flag, TableFormat, declared
from .console import note

if TYPE_CHECKING:
    import pandas as pd

    from ..graphs.graph import Graph

Command = Callable[..., None]
Flags = Mapping[str, tuple[object, Flag]]

_GRAPH_FLAGS: Flags = {
    "direction": (
        str,
        Flag("--direction", "|".join(DIRECTIONS), '"u v" means that u listens to v, u influences v, or both.'),
    ),
    "nodes": (Path, Flag("--nodes", "FILE", "A table of nodes, which adds attributes and nodes without edges.")),
    "unweighted": (bool, Flag("--unweighted", None, "Count each of the graph's records as 1.")),
    "drop_negative": (bool, Flag("--drop-negative", None, "Leave out edges of negative weight.")),
    **declared(GraphFormat),
}
_TABLE_FLAGS: Flags = {
    "index": (str, Flag("--id-column", "COLUMN", 'The table\'s column of ids; "" for none.')),
    "text": (list[str], Flag("--text-column", "COLUMN", "A column to keep as words. May be repeated.")),
    **declared(TableFormat),
}
# Typer takes neither a choice of types nor an abstract one.
_TYPER_TYPES: dict[object, object] = {str | int | None: str, str | int | bool | None: str, Sequence[str]: list[str]}


def _as_flag(flags: Flags, name: str, value: object) -> str:
    """Return one of a reader's options as it is typed in a shell."""
    if name == "weight" and value is False:
        name, value = "unweighted", True
    elif name == "index" and value is False:
        value = ""
    spellings = (flags.get(name) or _TABLE_FLAGS[name])[1].spelling.split("/")
    if value is None or isinstance(value, bool):
        return spellings[value is False]
    values = value if isinstance(value, list) else [value]
    return " ".join(f"{spellings[0]} {shlex.quote(str(entry))}" for entry in values)


@dataclasses.dataclass(frozen=True)
class GraphOptions:
    """What the command line says about a graph file.

    Attributes:
        given: The options that were given, under ``read_graph``'s names.
        flags: This command's flags, some of which are spelled otherwise if a table has taken theirs.
    """

    given: Mapping[str, Any]
    flags: Flags

    @property
    def nodes(self) -> Path | None:
        """The node table, which is one of the command's inputs."""
        return self.given.get("nodes")

    def read(self, path: Path, default_direction: str | None = None) -> "Graph":
        """Read the graph, and note what was read."""
        from ..graphs.readers import read_graph

        with spelling(functools.partial(_as_flag, self.flags)):
            graph = read_graph(path, default_direction=default_direction, **self._options())
        note(graph.report)
        return graph

    def as_table(self, path: Path, default_direction: str | None = None) -> dict[str, object]:
        """Return the ``[graph]`` table of a scenario file, in any folder, that reads the same graph."""
        options = self._options()
        nodes = options.pop("nodes", None)
        table = {
            "file": str(path.absolute()),
            "direction": options.pop("direction", default_direction),
            "nodes": nodes and str(nodes.absolute()),
            "drop_negative": options.pop("drop_negative", False),
            "options": options,
        }
        return {key: value for key, value in table.items() if value}

    def _options(self) -> dict[str, Any]:
        options = dict(self.given)
        if options.pop("unweighted", False):
            if "weight" in options:
                raise ValueError("Pass --weight-column or --unweighted, not both.")
            options["weight"] = False
        return options


@dataclasses.dataclass(frozen=True)
class TableOptions:
    """What the command line says about a table: the options that were given, under ``read_table``'s names."""

    given: Mapping[str, Any]

    def read(self, path: Path, no_codes: bool | None = None) -> "pd.DataFrame":
        """Read the table as a DataFrame, and note what was read. ``no_codes`` is that flag, if the command has it."""
        from ..tables.reader import read_table

        def as_flag(name: str, value: object) -> str:
            keeps_codes = no_codes is not None and isinstance(value, list) and value[-1:] == [""]
            return "--no-codes" if keeps_codes else _as_flag(_TABLE_FLAGS, name, value)

        options = {**self.given, "missing": [*self.given.get("missing", ()), *([""] if no_codes else [])]}
        if options.get("index") == "":
            options["index"] = False
        with spelling(as_flag):
            frame = read_table(path, **options)
        note(frame.attrs["report"])
        return frame


def parse_clamps(settings: list[str] | None) -> dict[str, int]:
    """Return the spin of each node or group that ``--clamp`` names."""
    spins, clamped = {"1": 1, "+1": 1, "-1": -1}, dict[str, int]()
    for setting in settings or ():
        name, equals, spin = setting.rpartition("=")
        if not equals or spin not in spins:
            raise ValueError(f"--clamp takes NODE=1 or NODE=-1, not {setting!r}.")
        if clamped.setdefault(name, spins[spin]) != spins[spin]:
            raise ValueError(f"--clamp holds {name!r} at both 1 and -1. Choose one.")
    return clamped


def with_graph_options(command: Command) -> Command:
    """Give a command the options for reading a graph, which it receives as ``graph_options``."""
    flags = dict(_GRAPH_FLAGS)
    if "table_options" in inspect.signature(inspect.unwrap(command)).parameters:
        for name, (kind, flag) in declared(TableFormat).items():
            renamed = re.sub("--(no-)?", r"--\1graph-", flag.spelling)
            flags[name] = kind, Flag(renamed, flag.metavar, f"As {flag.spelling.split('/')[0]}, for the graph file.")
    return _with_options(command, "graph_options", flags, lambda given: GraphOptions(given, flags))


def with_table_options(command: Command) -> Command:
    """Give a command the options for reading a table, which it receives as ``table_options``."""
    return _with_options(command, "table_options", _TABLE_FLAGS, TableOptions)


def _with_options(
    command: Command, keyword: str, flags: Flags, bundle: Callable[[dict[str, object]], object]
) -> Command:
    """Return the command with its parameter ``keyword`` replaced, in Typer's eyes, by the flags."""

    @functools.wraps(command)
    def call(**arguments: object) -> None:
        values = {name: arguments.pop(f"{keyword}_{name}", None) for name in flags}
        command(**arguments, **{keyword: bundle({name: value for name, value in values.items() if value is not None})})

    signature = inspect.signature(command, eval_str=True)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != keyword]
    for name, (kind, flag) in flags.items():
        option = typer.Option(flag.spelling, metavar=flag.metavar, help=flag.help, show_default=False)
        annotation = Annotated[_TYPER_TYPES.get(kind, kind) | None, option]  # type: ignore[valid-type, operator]
        parameters.append(
            inspect.Parameter(f"{keyword}_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call

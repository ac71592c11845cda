"""The options that every command which reads a graph or a table shares."""

import dataclasses
import functools
import inspect
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

import typer

from .console import note

if TYPE_CHECKING:
    from ..graphs.graph import Graph

Command = Callable[..., None]


class _Flag(NamedTuple):
    spelling: str
    type: Any
    metavar: str | None
    help: str


_GRAPH_FLAGS = {
    "direction": _Flag(
        "--direction",
        str,
        "listens|influences|both",
        'What the graph file\'s "u v" means: u listens to v, u influences v, or both.',
    ),
    "nodes": _Flag("--nodes", Path, "FILE", "A table of nodes, which adds attributes and nodes without edges."),
    "source": _Flag("--source-column", str, "COLUMN", "The edge list's column for u, by name or counted from 1."),
    "target": _Flag("--target-column", str, "COLUMN", "The edge list's column for v."),
    "weight": _Flag("--weight-column", str, "COLUMN", "The column or attribute of the edge weights."),
    "unweighted": _Flag("--unweighted", bool, None, "Count each of the graph's records as 1."),
    "drop_negative": _Flag("--drop-negative", bool, None, "Leave out edges of negative weight."),
    "format": _Flag("--graph-format", str, "NAME", "edges, matrix, mtx, gml, graphml, gexf or pajek."),
}
_TABLE_FLAGS = {
    "index": _Flag("--id-column", str, "COLUMN", 'The table\'s column of ids; "" for none.'),
    "text": _Flag("--text-column", list[str], "COLUMN", "A column to keep as words. May be repeated."),
}
_FORMAT_FLAGS = {
    "separator": _Flag("--separator", str, "NAME", "comma, semicolon, tab, space or a character, if in doubt."),
    "decimal": _Flag("--decimal", str, ".|,", "The decimal mark, if in doubt."),
    "encoding": _Flag("--encoding", str, "NAME", "The encoding, if not UTF-8, UTF-16 or Windows-1252."),
    "header": _Flag("--header/--no-header", bool, None, "Whether the first row names the columns, if in doubt."),
    "skip": _Flag("--skip", int, "LINES", "The number of lines above the table, if in doubt."),
    "sheet": _Flag("--sheet", str, "NAME", "The workbook's sheet, if it has several."),
    "comments": _Flag("--comments/--no-comments", bool, None, "Whether # and % start comments, if in doubt."),
    "missing": _Flag("--missing-value", list[str], "WORD", "One more spelling of a missing value. May be repeated."),
}


@dataclasses.dataclass(frozen=True)
class GraphOptions:
    """What the command line says about a graph file.

    Attributes:
        given: The options that were given, under ``read_graph``'s names.
        renamed: The flags that are spelled otherwise in this command, because a table has taken theirs.
    """

    given: Mapping[str, Any] = dataclasses.field(default_factory=dict)
    renamed: Mapping[str, str] = dataclasses.field(default_factory=dict)

    @property
    def direction(self) -> str | None:
        """The direction, if one was given."""
        return self.given.get("direction")

    @property
    def nodes(self) -> Path | None:
        """The node table, which is one of the command's inputs."""
        return self.given.get("nodes")

    def read(self, path: Path, default_direction: str | None = None) -> "Graph":
        """Read the graph, and note what was read."""
        from ..graphs.readers import read_graph

        options = dict(self.given)
        if options.pop("unweighted", False):
            if "weight" in options:
                raise ValueError("Pass --weight-column or --unweighted, not both.")
            options["weight"] = False
        try:
            graph = read_graph(path, default_direction=default_direction, **options)
        except ValueError as error:
            message = str(error)
            for usual, here in self.renamed.items():
                message = message.replace(f"({usual}", f"({here}")
            raise ValueError(message) from error
        note(graph.report)
        return graph


@dataclasses.dataclass(frozen=True)
class TableOptions:
    """What the command line says about a table: the options that were given, under ``read_table``'s names."""

    given: Mapping[str, Any] = dataclasses.field(default_factory=dict)

    def read(self, path: Path) -> Any:
        """Read the table as a DataFrame, and note what was read."""
        from ..tables.reader import read_table

        no_ids = {"index": False} if self.given.get("index") == "" else {}
        frame = read_table(path, **{**self.given, **no_ids})
        note(frame.attrs["report"])
        return frame


def with_graph_options(command: Command) -> Command:
    """Give a command the options for reading a graph, which it receives as ``graph_options``."""
    formats, renamed = _FORMAT_FLAGS, {}
    if "table_options" in inspect.signature(inspect.unwrap(command)).parameters:
        renamed = {
            usual: usual.replace("--no-", "--no-graph-") if usual.startswith("--no-") else f"--graph-{usual[2:]}"
            for flag in formats.values()
            for usual in flag.spelling.split("/")
        }
        formats = {
            name: flag._replace(
                spelling="/".join(renamed[usual] for usual in flag.spelling.split("/")),
                help=f"As {flag.spelling.split('/')[0]}, for the graph file.",
            )
            for name, flag in formats.items()
        }
    return _with_options(command, "graph_options", _GRAPH_FLAGS | formats, lambda given: GraphOptions(given, renamed))


def with_table_options(command: Command) -> Command:
    """Give a command the options for reading a table, which it receives as ``table_options``."""
    return _with_options(command, "table_options", _TABLE_FLAGS | _FORMAT_FLAGS, TableOptions)


def _with_options(
    command: Command, keyword: str, flags: Mapping[str, _Flag], bundle: Callable[[dict[str, Any]], object]
) -> Command:
    """Return the command with its parameter ``keyword`` replaced, in Typer's eyes, by the flags."""

    @functools.wraps(command)
    def call(**arguments: Any) -> None:
        values = {name: arguments.pop(f"{keyword}_{name}", None) for name in flags}
        command(**arguments, **{keyword: bundle({name: value for name, value in values.items() if value is not None})})

    signature = inspect.signature(command, eval_str=True)
    parameters = [parameter for name, parameter in signature.parameters.items() if name != keyword]
    for name, flag in flags.items():
        option = typer.Option(flag.spelling, metavar=flag.metavar, help=flag.help, show_default=False)
        annotation = Annotated[flag.type | None, option]  # type: ignore[name-defined]
        parameters.append(
            inspect.Parameter(f"{keyword}_{name}", inspect.Parameter.KEYWORD_ONLY, default=None, annotation=annotation)
        )
    call.__signature__ = signature.replace(parameters=parameters)  # type: ignore[attr-defined]
    call.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return call

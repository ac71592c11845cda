"""``sociallearn app``: serve scenarios as a page in the browser."""

import functools
import importlib.util
import webbrowser
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ..console import note
from ..inputs import GraphOptions, with_graph_options
from .target import Clamps, Field, GroupBy, Means, Settings, Truths, learning_values, open_scenario, spin_values

if TYPE_CHECKING:
    from ...scenarios.scenario import Scenario


@with_graph_options
def command(
    target: Annotated[
        str | None,
        typer.Argument(metavar="[SCENARIO|FILE]", help="A name, a .toml file or a graph file; by default, a menu."),
    ] = None,
    settings: Settings = None,
    truths: Truths = None,
    means: Means = None,
    group_by: GroupBy = None,
    field: Field = None,
    clamps: Clamps = None,
    host: Annotated[str, typer.Option(help="The address to listen on. The page has no password.")] = "127.0.0.1",
    proxies: Annotated[
        list[str] | None,
        typer.Option(
            "--allow-host", metavar="NAME", help="Another name by which the page is reached. May be repeated."
        ),
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port; 0 takes any free one.")] = 8765,
    open_browser: Annotated[bool, typer.Option("--open/--no-open", help="Open the page in a browser.")] = True,
    *,
    graph_options: GraphOptions,
) -> None:
    """Watch a scenario in the browser, with play, step, reset and a control for each parameter."""
    if not all(map(importlib.util.find_spec, ("solara", "altair"))):
        raise ValueError(
            'The app needs the extra "viz" (mesa-sociallearn[viz]). In the project\'s folder, run: '
            'pip install ".[viz]", or ".[offline]" for a machine that will be without internet.'
        )
    values = learning_values(truths, means, group_by) | spin_values(field, clamps)
    if target is None and (settings or values or graph_options.given):
        raise ValueError("These options need a scenario or a file, as in: sociallearn app mind-control --set seed=3")
    sources = _sources(target, graph_options.nodes, lambda name: open_scenario(name, graph_options, settings, values))

    from ...viz.app.server import serve

    def ready(address: str) -> None:
        note(f"Serving at {address} until Ctrl-C.")
        if open_browser:
            webbrowser.open(address)

    serve(sources, host, port, ready, proxies or ())


def _sources(
    target: str | None, nodes: Path | None, read: Callable[[str], "Scenario"]
) -> dict[str, Callable[[], "Scenario"]]:
    """Return a function for each scenario on offer. Files are read again after one of them has changed."""
    from ...scenarios.registry import scenario_names

    @functools.lru_cache(maxsize=12)
    def opened(name: str, version: object) -> "Scenario":
        return read(name)

    def current(name: str) -> "Scenario":
        files = [path.stat() for path in (Path(name), nodes) if path and path.is_file()]
        return opened(name, tuple((file.st_mtime_ns, file.st_size) for file in files))

    if target is None:
        names = sorted(scenario_names(), key=lambda name: name != "belief-collapse")
        return {name: functools.partial(current, name) for name in names}
    try:
        current(target)
    except ValueError as error:
        if not Path(target).is_file():
            raise
        # The page shows this too, and Reset reads the file again once it is mended.
        note(f"Error: {error}")
    return {Path(target).name: functools.partial(current, target)}

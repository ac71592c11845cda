"""The browser app and the figures. The first three suites need chromium on PATH."""

import io
import statistics
import tempfile
import time
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import networkx as nx
import numpy as np
from matplotlib.figure import Figure

import mesa_sociallearn as sl
from tests.viz.app.browser import Server, Tab, app, chromium, solara_run, window

from .harness import Row, best_times, real_graph


def _weak_graph(nodes: int) -> sl.Graph:
    senders = {"a": nodes // 5, "b": nodes // 5}
    return sl.weak_graph(senders, {"r": nodes - 2 * (nodes // 5)}, {("a", "r"): 0.1, ("b", "r"): 0.2}, rng=0)


def _edge_file(folder: str, nodes: int) -> Path:
    path = Path(folder) / f"{nodes}.txt"
    listeners = np.arange(2, nodes)
    np.savetxt(path, np.column_stack([np.random.default_rng(0).integers(listeners), listeners]), fmt="%d")
    return path


def _click_time(tab: Tab, clicks: int, pictures: int = 2) -> float:
    return statistics.median(tab.press_for_pictures(count=pictures) for _ in range(clicks))


def bench_click() -> Iterator[Row]:
    """From a click on Step until every picture is replaced, by the clock of headless Chromium; the median click.

    Ours is the whole page of `sociallearn app`: the network, the curves and the table. The baseline shows the same
    model's network alone, with Mesa's `SpaceRenderer` and Matplotlib. Its cost follows the number of edges, so
    the graph is its best case: two senders, and one source for each receiver.
    """
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        for nodes, clicks, target in ((200, 5, 5), (2000, 1, 20)):
            path = _edge_file(folder, nodes)
            with Server(app(path, "--direction=influences")) as server, window(browser) as context:
                tab = Tab(context, server)
                tab.pictures()
                ours = _click_time(tab, 15)
            stock = solara_run(Path(__file__).with_name("app_stock.py"))
            with Server(stock, GRAPH=str(path)) as server, window(browser) as context:
                tab = Tab(context, server)
                tab.pictures(1)
                theirs = _click_time(tab, clicks)
            yield Row(f"{nodes:,} nodes", 1000 * ours, "Mesa's renderer", 1000 * theirs, "ms", target)


def bench_history() -> Iterator[Row]:
    """The median click after playing for 2,000 steps, against the median of the first clicks.

    The graph is Wiki-Vote if SOCIALLEARN_REFERENCE names its folder, and otherwise a made-up one of as many nodes.
    Only the network is waited for, since one step of a long run need not change a pixel of the curves.
    """
    real = real_graph("Wiki-Vote.txt")
    with tempfile.TemporaryDirectory() as folder, chromium() as browser:
        path, direction = (real, "listens") if real else (_edge_file(folder, 7115), "influences")
        with Server(app(path, f"--direction={direction}")) as server, window(browser) as context:
            tab = Tab(context, server)
            tab.pictures()
            early = _click_time(tab, 15, pictures=1)
            tab.slide("Render Interval (steps)", 0.99)
            while tab.step < 2000:
                tab.press_for_pictures()
            tab.slide("Render Interval (steps)", 0.001)
            late = _click_time(tab, 15, pictures=1)
    name = "Wiki-Vote" if real else "7,115 nodes"
    yield Row(f"{name}, after 2,000 steps", 1000 * late, "its first steps", 1000 * early, "ms")


_ANSWER = """(field, text) => new Promise(resolve => {
    const receipt = () => document.querySelector(".sociallearn-receipt").dataset;
    const {frame, answered} = receipt(), start = performance.now();
    field.value = text;
    field.dispatchEvent(new Event("input"));
    field.dispatchEvent(new Event("blur"));
    const look = () => receipt().answered == answered ? setTimeout(look, 2)
        : resolve([performance.now() - start, receipt().frame - frame]);
    look();
})"""


def bench_answer() -> Iterator[Row]:
    """During Play at the default interval, from a typed setting to the frame that shows it; the median of five.

    `reach` builds another graph and replays the run, while `temperature` acts on the running spins.
    """
    cases = {
        "20,000 agents": ("reach", "misinformation"),
        "512 × 512": ("temperature", "ising-lattice", "--set=side=512"),
    }
    with chromium() as browser:
        for case, (setting, *arguments) in cases.items():
            with Server(app(*arguments)) as server, window(browser) as context:
                tab = Tab(context, server)
                tab.button("▶").click()
                tab.wait_for_step(r"\d{2,}")
                first, start = tab.step, time.perf_counter()
                tab.page.wait_for_timeout(2000)
                frame = 1000 * (time.perf_counter() - start) / (tab.step - first)
                answers = []
                for tenths in range(2, 7):
                    answers.append(tab.field(setting).evaluate(_ANSWER, f"0.{tenths}"))
                    tab.page.wait_for_timeout(300)
            waits, frames = zip(*answers, strict=True)
            yield Row(f"{setting}, {case}", statistics.median(waits), "two frames of Play", 2 * frame, "ms", 1)
            yield Row(f"{setting}, {case}, at worst", max(frames), "the limit", 2, "frames", 1)


def _saved(draw, *arguments, **options) -> None:
    figure = Figure()
    draw(*arguments, ax=figure.add_subplot(), **options)
    figure.savefig(io.BytesIO(), format="png")


def _every_record(model, ax) -> None:
    ax.plot(np.exp(model.datacollector.to_xarray().log_belief.isel(agent=-1).values))


def _every_decision(model, ax) -> None:
    ax.imshow(model.datacollector.to_xarray().log_belief.values.argmax(axis=2).T, aspect="auto")


def bench_figures() -> Iterator[Row]:
    """Drawing a figure and saving it as PNG, layout included; the best of two."""
    for nodes in (30, 300):
        network = _weak_graph(nodes).to_networkx()
        times = best_times(partial(_saved, sl.viz.draw_network, network), partial(_saved, nx.draw, network), repeats=2)
        yield Row(f"draw_network, {nodes} nodes", times[0], "networkx.draw", times[1])
    for steps in (1000, 10_000):
        model = sl.SocialLearningModel(_weak_graph(200), sl.Gaussian(mean=range(5), sd=4.0), truth=2, rng=0)
        model.run(steps)
        for ours, theirs in ((sl.viz.plot_beliefs, _every_record), (sl.viz.plot_decisions, _every_decision)):
            times = best_times(partial(_saved, ours, model), partial(_saved, theirs, model), repeats=2)
            yield Row(f"{ours.__name__}, 200 agents, {steps:,} steps", times[0], "Matplotlib on to_xarray()", times[1])

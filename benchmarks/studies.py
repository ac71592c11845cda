"""Studies, timed as whole processes with a warm compilation cache."""

import shutil
import sys
import tempfile
import time
from pathlib import Path
from unittest import mock

import mesa
import pandas as pd

import mesa_sociallearn as sl
from mesa_sociallearn.core.threads import thread_count
from mesa_sociallearn.studies.reproduction import Reproduction

from .baselines import PerAgentModel
from .harness import Row, best_times, process

COMMAND = (sys.executable, "-m", "mesa_sociallearn")
# The largest resident size of a command or any of its workers. A small process starts it, since a child's peak
# includes that of its parent.
PEAK = (
    "import resource, subprocess, sys; subprocess.run(sys.argv[1:], check=True, stdout=subprocess.DEVNULL); "
    "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024)"
)


def _study(points, replicates, steps, *prefix):
    sweep = f"sweep.noise = {{ start = 1, stop = 3, count = {points} }}"
    text = f'scenario = "belief-collapse"\nsteps = {steps}\nreplicates = {replicates}\n{sweep}'
    return process(*prefix, *COMMAND, "study", "s.toml", files={"s.toml": text})


class NineAgents(PerAgentModel):
    """The per-agent baseline on the nine-agent scenario, reporting the last agent's decision at the end."""

    def __init__(self, matrix, noise):
        means = [mean / noise for mean in (1, 2, 3, 4, 5)]
        super().__init__(matrix["A"], means, [means[truth] for truth in (4, 4, 4, 2, 2, 2, 1, 1, 1)])
        last = list(self.agents)[-1]
        self.datacollector = mesa.DataCollector({"decision": lambda model: int(last.log_belief.argmax())})

    def step(self):
        super().step()
        self.datacollector.collect(self)


def bench_sweep():
    """100 points × 1,000 replicates × 200 steps of the nine-agent scenario, from start to summary and figure.

    `mesa.batch_run` has the same cores. It is timed on 40 and on 340 runs; the difference, 0.3% of the study and free
    of start-up, is scaled up.
    """
    matrix = {"A": sl.get_scenario("belief-collapse").build().system.matrix}

    def batch(runs):
        parameters = {"matrix": [matrix], "noise": [1 + 2 * point / runs for point in range(runs)]}
        start = time.perf_counter()
        mesa.batch_run(NineAgents, parameters, thread_count(), max_steps=200, display_progress=False)
        return time.perf_counter() - start

    ours = min(_study(100, 1000, 200)[0] for _ in range(2))
    yield Row("100,000 runs", ours, "mesa.batch_run, per-agent", (batch(340) - batch(40)) / 300 * 100_000, target=150)


def _own_scenario(rng, noise):
    return sl.get_scenario("belief-collapse").build(rng, None, noise=noise)


def _seconds(scenario, replicates, workers, steps):
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        sl.run_study(
            scenario, folder, sweep={"noise": range(1, 9)}, steps=steps, replicates=replicates, workers=workers
        )
        return time.perf_counter() - start


def bench_workers():
    """Eight long tasks, about 6 s of work in all. The time of the same study with one step is subtracted.

    That leaves out the start of the worker processes, which a long study does not notice.
    """
    for kind, scenario, replicates in (("threads", "belief-collapse", 32), ("processes", _own_scenario, 1)):
        idle = {workers: min(_seconds(scenario, replicates, workers, 1) for _ in range(2)) for workers in (1, 2)}
        trial = 1_000_000 // replicates
        steps = int(6 / (_seconds(scenario, replicates, 1, trial) - idle[1]) * trial)
        one, two = (_seconds(scenario, replicates, workers, steps) - idle[workers] for workers in (1, 2))
        yield Row(f"two {kind}", two, "one worker", one, target=1.7)


def bench_resume():
    """Resuming 100 points × 1,000 replicates × 200 steps in a running process, on one core.

    The baseline is the same call less the time in which it repeats stored runs.
    """
    sweep = [1 + point / 50 for point in range(100)]
    sl.register("own", ensemble=True)(_own_scenario)
    spent = []

    def timed(method):
        def call(*arguments):
            start = time.perf_counter()
            method(*arguments)
            spent.append(time.perf_counter() - start)

        return call

    checks = {name: timed(getattr(Reproduction, name)) for name in ("require", "confirm")}

    def resume(scenario, folder, points):
        spent.clear()
        start = time.perf_counter()
        sl.run_study(scenario, folder, sweep={"noise": sweep[:points]}, steps=200, replicates=1000, workers=1)
        return (total := time.perf_counter() - start), total - sum(spent)

    for kind, scenario in (("a scenario file", "belief-collapse"), ("a function", "own")):
        with tempfile.TemporaryDirectory() as folder, mock.patch.multiple(Reproduction, **checks):
            resume(scenario, half := Path(folder, "half"), 50)
            copies = [shutil.copytree(half, Path(folder, str(number))) for number in range(3)]
            for case in ("half done", "all done"):
                ours, unchecked = min(resume(scenario, copy, 100) for copy in copies)
                yield Row(f"{kind}, {case}", ours, "without repeating any run", unchecked, target=1 / 1.1)


def bench_memory():
    """The peak resident memory of the study's largest process, which is flat if the ratio is near 1."""
    small, *large = (
        float(_study(points, replicates, 10, sys.executable, "-c", PEAK)[1])
        for points, replicates in ((10, 10_000), (10, 100_000), (100, 10_000))
    )
    for case, size in zip(("replicates", "points"), large, strict=True):
        yield Row(f"1,000,000 runs: ten times the {case}", size, "100,000 runs", small, "MB", target=0.8)


def _own_model(rng, size):
    return sl.SocialLearningModel(sl.torus(size), sl.Gaussian([0, 1]), truth=1, collect_every=None, rng=rng)


def bench_in_python():
    """On one core: a factory that needs a model for each replicate, and reading 100,000 runs back."""

    def study():
        with tempfile.TemporaryDirectory() as folder:
            sl.run_study(_own_model, folder, values={"size": 10}, replicates=300, steps=1000, workers=1)

    def loop():
        for seed in range(300):
            model = _own_model(seed, 10)
            model.predict()
            model.run(1000)

    ours, theirs = best_times(study, loop, repeats=1)
    yield Row("300 models of 100 agents, stored and drawn", ours, "a bare loop that keeps nothing", theirs)
    with tempfile.TemporaryDirectory() as folder:
        sweep = {"noise": [1 + point / 50 for point in range(100)]}
        sl.run_study("belief-collapse", folder, sweep=sweep, steps=1, replicates=1000, workers=1)
        ours, theirs = best_times(lambda: sl.load_results(folder), lambda: pd.read_parquet(Path(folder, "runs")))
    yield Row("load_results", ours, "pandas.read_parquet, without the parameters", theirs)

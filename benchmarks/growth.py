"""How time and memory grow with the size of the job."""

from collections.abc import Callable, Iterator
from functools import partial

import numpy as np

import mesa_sociallearn as sl

from .baselines import random_matrix
from .harness import Row, best_times, peak_megabytes
from .ising import mixed
from .learning import build
from .theory import model_on, with_senders


def _jobs(nodes: int) -> dict[str, Callable[[], object]]:
    matrix, graph = random_matrix(nodes), sl.random_graph(nodes, degree=10, rng=0)
    model, spins = model_on(with_senders(matrix, nodes // 100)), mixed(graph, 0.05)
    draw, features = spins.evolve(10, rng=0)[0], np.random.default_rng(0).normal(size=(nodes, 3))
    survey = mixed(sl.random_graph(50, degree=4, rng=0)).evolve(40, chains=nodes // 2, rng=0)
    collected = build(matrix, collect_every=1)
    collected.run(10)
    return {
        "build, and `run(100)`": lambda: build(matrix).run(100),
        "`simulate`, 10 runs": lambda: model.simulate(20, 10, rng=0),
        "`simulate`, reduced, by runs": partial(build(random_matrix(10)).simulate, 20, nodes, rng=0, reduce=True),
        "agent dataframe": collected.datacollector.get_agent_vars_dataframe,
        "`predict`": model.predict,
        "`forecast`, 3 agents": lambda: model.forecast([10, 50], agents=range(nodes - 3, nodes)),
        "`SpinModel.run`": lambda: sl.SpinModel(spins, collect_every=None, rng=0).run(20),
        "Glauber, 64 chains": lambda: spins.evolve(20, 64, rng=0),
        "Swendsen–Wang, 2 chains": lambda: spins.evolve(10, 2, "swendsen-wang", rng=0),
        "`sample(20)`": lambda: spins.sample(20, rng=0),
        "`fit_ising`, by rows": lambda: sl.fit_ising(survey),
        "`sign_test`": lambda: sl.sign_test(draw, graph, rng=0),
        "`fit_network_logit`": lambda: sl.fit_network_logit(graph, draw, features),
    }


def bench_tenfold() -> Iterator[Row]:
    """At 200,000 nodes of degree 10, or runs, or half as many rows, beside ten times the cost at a tenth of that.

    A ratio of 1 is linear growth. Memory is the peak that the call allocates.
    """
    small, large = _jobs(20_000), _jobs(200_000)
    for name in small:
        short, long = best_times(small[name], large[name], repeats=2)
        yield Row(name, long, "10 × a tenth", 10 * short)
        yield Row(name, peak_megabytes(large[name]), "10 × a tenth", 10 * peak_megabytes(small[name]), "MB")

"""Sobol indices with SALib: which parameter decides how fast a ring of agents learns? Needs `pip install SALib`."""

import networkx as nx
import pandas as pd
from SALib.analyze import sobol as analysis
from SALib.sample import sobol as sampling

import mesa_sociallearn as sl


def ring(gap, noise, self_weight, rng):
    likelihood = sl.Gaussian([0, gap], noise)
    return sl.SocialLearningModel(nx.cycle_graph(20), likelihood, truth=1, self_weight=self_weight, rng=rng)


problem = {"num_vars": 3, "names": ["gap", "noise", "self_weight"], "bounds": [[0.5, 1.5], [1, 1.5], [0.1, 0.9]]}
design = pd.DataFrame(sampling.sample(problem, 128, calc_second_order=False, seed=0), columns=problem["names"])

result = sl.run_study(ring, "sensitivity", points=design, steps=1000, measures=["rate"])

# The summary has the design's rows, in its order. Theory gives the rate gap² / (2 noise²), whatever the self-weight.
for measure in ("rate", "predicted_rate"):
    indices = analysis.analyze(problem, result.summary[measure].to_numpy(), calc_second_order=False, seed=0)
    total, first = indices.to_df()
    print(measure, first.join(total).round(2), sep="\n", end="\n\n")

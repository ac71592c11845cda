"""Labels are honoured: whatever takes labelled input or a mask joins one of the two tables here."""

import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mesa_sociallearn as sl

NODES, HYPOTHESES = [2, 0, 3, 1], ["no", "maybe", "yes"]
AXES = {"agent": NODES, "hypothesis": HYPOTHESES, "next": HYPOTHESES, "source": NODES}
BY_NODE, BY_HYPOTHESIS, BY_BOTH = ("agent",), ("hypothesis",), ("agent", "hypothesis")


def network():
    return nx.path_graph(NODES)


def learners(likelihood=sl.Gaussian([0, 1, 2]), truth="yes", graph=None, **options):  # noqa: B008
    return sl.SocialLearningModel(graph or network(), likelihood, truth, hypotheses=HYPOTHESES, rng=0, **options)


def spins(**options):
    return sl.SpinModel(sl.IsingDistribution(network(), 0.3), rng=0, **options)


def after_steps(model):
    model.run(5)
    return model.log_beliefs if isinstance(model, sl.SocialLearningModel) else np.append(model.spins, model.energy)


def assigning(model, name, value, to=lambda model: model):
    setattr(to(model), name, value)
    return after_steps(model)


def calling(model, method, *arguments, **options):
    getattr(model, method)(*arguments, **options)
    return np.append(after_steps(model), model.nodes)


def overriding(method, result):
    return after_steps(learners(agent_class={0: type("Own", (sl.LearningAgent,), {method: lambda *_: result})}))


def ruling(method, result):
    return after_steps(learners(rule=type("Own", (sl.Rule,), {method: lambda *_: result})()))


class Logistic(sl.Distribution):
    def log_density(self, x):
        return -2 * np.log(2 * np.cosh((x - self.parameters[0]) / 2))


def inferred(log_beliefs):
    graph = nx.empty_graph(NODES, nx.DiGraph)
    graph.add_edges_from([(2, 3), (0, 3), (2, 1), (0, 1)])
    model = learners(truth=["no", "yes", "no", "no"], graph=graph)
    return sl.infer_influence(model, log_beliefs=log_beliefs, steps=5).weight


def shares(values):
    return values / values.sum(axis=-1, keepdims=True)


def signs(values):
    return np.where(values > np.median(values), 1, -1)


def symmetric(values):
    return (values + values.T) * (1 - np.eye(len(values)))


# Each takes numbers with these axes, after a function that makes them valid.
LABELLED = {
    "mean": (BY_HYPOTHESIS, None, lambda x: after_steps(learners(sl.Gaussian(x)))),
    "means": (BY_BOTH, None, lambda x: after_steps(learners(sl.Gaussian(x)))),
    "sd beside a plain mean": (BY_HYPOTHESIS, None, lambda x: after_steps(learners(sl.Gaussian([0, 1, 2], x)))),
    "Laplace": (BY_BOTH, None, lambda x: after_steps(learners(sl.Laplace(x, x)))),
    "Poisson": (BY_BOTH, None, lambda x: after_steps(learners(sl.Poisson(x)))),
    "Bernoulli": (BY_BOTH, shares, lambda x: after_steps(learners(sl.Bernoulli(x)))),
    "Categorical": (("hypothesis", "outcome"), shares, lambda x: after_steps(learners(sl.Categorical(x)))),
    "SciPy": (BY_BOTH, None, lambda x: after_steps(learners(stats.t(3, loc=x)))),
    "SciPy's normal": (BY_HYPOTHESIS, None, lambda x: after_steps(learners(stats.norm(x)))),
    "own family": (BY_HYPOTHESIS, None, lambda x: after_steps(learners(Logistic(x), sl.Gaussian(1)))),
    "forged": (BY_HYPOTHESIS, None, lambda x: after_steps(learners(forged={0: sl.Gaussian(x)}))),
    "pickled family": (BY_BOTH, None, lambda x: after_steps(learners(pickle.loads(pickle.dumps(sl.Gaussian(x)))))),
    "truth": (BY_NODE, None, lambda x: after_steps(learners(truth=sl.Gaussian(x)))),
    "scheduled truth": (BY_NODE, None, lambda x: after_steps(learners(truth=sl.Schedule({1: "no", 3: stats.norm(x)})))),
    "chain": (
        ("hypothesis", "next"),
        shares,
        lambda x: learners(truth=sl.MarkovChain(x)).simulate(9, 9, rng=0).log_belief,
    ),
    "HiddenMarkov": (("hypothesis", "next"), shares, lambda x: after_steps(learners(rule=sl.HiddenMarkov(x)))),
    "observations": (("step", "agent"), None, lambda x: after_steps(learners(truth=None, observations=x))),
    "observations()": (BY_NODE, None, lambda x: after_steps(learners(truth=None, observations=lambda *_: x))),
    "evidence": (("step", *BY_BOTH), None, lambda x: after_steps(learners(None, None, evidence=x))),
    "evidence()": (BY_BOTH, None, lambda x: after_steps(learners(None, None, evidence=lambda *_: x))),
    "vectors": (("hypothesis", "outcome"), None, lambda x: after_steps(learners(sl.MultivariateGaussian(x)))),
    "prior": (BY_HYPOTHESIS, shares, lambda x: after_steps(learners(prior=x))),
    "priors": (BY_BOTH, shares, lambda x: after_steps(learners(prior=x))),
    "a node's prior": (BY_HYPOTHESIS, shares, lambda x: after_steps(learners(prior={3: x}))),
    "belief": (BY_HYPOTHESIS, shares, lambda x: assigning(learners(), "belief", x, lambda model: model.agent_at(0))),
    "log_belief": (BY_HYPOTHESIS, None, lambda x: assigning(learners(), "log_belief", x, lambda m: m.agent_at(0))),
    "beliefs": (BY_BOTH, shares, lambda x: assigning(learners(), "beliefs", x)),
    "log_beliefs": (BY_BOTH, None, lambda x: assigning(learners(), "log_beliefs", x)),
    "update()": (BY_HYPOTHESIS, None, lambda x: overriding("update", x)),
    "combine()": (BY_HYPOTHESIS, None, lambda x: overriding("combine", x)),
    "a rule's share()": (BY_BOTH, None, lambda x: ruling("share", x)),
    "newcomer": (BY_HYPOTHESIS, None, lambda x: calling(learners(), "add_agent", 9, [0], likelihood=sl.Gaussian(x))),
    "infer_influence": (BY_BOTH, None, inferred),
    "average": (BY_NODE, None, lambda x: sl.network_limit(network()).average(x)),
    "averages": (("agent", "outcome"), None, lambda x: sl.network_limit(network()).average(x)),
    "set_graph": (("agent", "source"), symmetric, lambda x: calling(spins(), "set_graph", x, None)),
    "Graph": (("agent", "source"), None, lambda x: sl.Graph(NODES, x).adjacency.toarray()),
    "field": (BY_NODE, None, lambda x: sl.IsingDistribution(network(), 0.3, x).exact().means),
    "assigned field": (BY_NODE, None, lambda x: assigning(spins(), "field", x)),
    "thresholds": (BY_NODE, None, lambda x: sl.IsingDistribution.from_binary(network(), x).field),
    "spins": (BY_NODE, signs, lambda x: spins(spins=x).spins),
    "local fields": (("step", "agent"), signs, lambda x: spins().distribution.local_fields(x)),
    "positions": (("agent", "outcome"), shares, lambda x: sl.viz.draw_network(network(), positions=x).positions),
}
SIZES = {"step": 5, "outcome": 2} | {name: len(labels) for name, labels in AXES.items()}


def numbers(case):
    dimensions, make_valid, _ = LABELLED[case]
    values = np.random.default_rng(0).uniform(0.5, 2, [SIZES[name] for name in dimensions])
    return make_valid(values) if make_valid else values


def shuffled(case):
    dimensions = LABELLED[case][0]
    array = xr.DataArray(numbers(case), {name: AXES[name] for name in dimensions if name in AXES}, dimensions)
    return array.roll({name: 1 + (name in ("next", "source")) for name in dimensions if name in AXES}, roll_coords=True)


def as_pandas(array):
    return array.to_pandas() if array.ndim < 3 else [each.to_pandas() for each in array]


def as_dict(array):
    if array.ndim == 3:
        return {node: array.sel(agent=node).to_pandas() for node in array.agent.values.tolist()}
    table = array.to_pandas()
    if table.ndim == 1:
        return table.to_dict()
    return [row for _, row in table.iterrows()] if array.dims[0] == "step" else table.to_dict("index")


FORMS = {"pandas": as_pandas, "xarray": lambda array: array, "rows": as_dict}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("case", LABELLED)
def test_labelled_input_in_any_order_equals_a_plain_array_in_the_models(case, form):
    use = LABELLED[case][2]
    assert_allclose(use(FORMS[form](shuffled(case))), use(numbers(case)), atol=1e-12)


@pytest.mark.parametrize("case", LABELLED)
def test_wrong_or_repeated_labels_and_masked_values_are_refused(case):
    use, array = LABELLED[case][2], shuffled(case)
    for name in array.indexes:
        first, second, *others = array[name].values.tolist()
        for labels in (["stranger", second, *others], [first, first, *others]):
            with pytest.raises(ValueError, match=r"stranger|repeat|labels"):
                use(as_pandas(array.assign_coords({name: np.array(labels, object)})))
    if case not in ("positions", "infer_influence"):
        with pytest.raises(ValueError, match=r"(?i)nan|finite"):
            use(np.ma.masked_equal(numbers(case), numbers(case).flat[0]))


# Each takes a choice of nodes.
def regression():
    """One of the few samples of four nodes that has an estimate."""
    graph = network()
    graph.edges[0, 3]["weight"] = 4
    with pytest.warns(UserWarning, match="barely|sandwich"):
        return sl.fit_network_logit(graph, [1, 1, -1, -1], adjust=False)


CHOICES = {
    "spin plan": lambda chosen: spins().distribution.plan(4, candidates=chosen).actions,
    "interventions": lambda chosen: spins().distribution.interventions(audience=chosen),
    "regression's candidates": lambda chosen: regression().plan(4, candidates=chosen).actions,
    "regression's audience": lambda chosen: regression().plan(1, audience=chosen).after,
    "stubborn": lambda chosen: after_steps(learners(stubborn=chosen)),
    "assigned stubborn": lambda chosen: assigning(learners(), "stubborn", chosen),
    "remove_agents": lambda chosen: calling(learners(), "remove_agents", chosen),
    "remove spins": lambda chosen: calling(spins(), "remove_agents", chosen),
    "forecast": lambda chosen: learners().forecast([3], agents=chosen).agent.values,
    "weights": lambda chosen: sl.network_limit(network()).weights(chosen).index,
    "neighbours": lambda chosen: calling(learners(), "add_agent", 9, chosen),
    "spins' neighbours": lambda chosen: calling(spins(), "add_agent", 9, chosen),
}
MASK = [True, False, True, False]
MASKS = {
    "list": MASK,
    "array": np.array(MASK),
    "zeros and ones": np.array(MASK, int),
    "masked array": np.ma.array(MASK),
    "Series": pd.Series(MASK, NODES).sort_index(),
    "nullable Series": pd.Series(MASK, NODES, dtype="boolean").sort_index(),
    "DataArray": xr.DataArray(MASK, {"agent": NODES}).sortby("agent"),
    "dict": {3: True, 1: False, 2: True},
    "array of nodes": np.array([2, 3]),
    "Index": pd.Index([2, 3]),
}


@pytest.mark.parametrize("form", MASKS)
@pytest.mark.parametrize("case", CHOICES)
def test_a_mask_picks_the_nodes_at_which_it_is_true(case, form):
    assert_array_equal(CHOICES[case](MASKS[form]), CHOICES[case]([2, 3]))


@pytest.mark.parametrize("case", CHOICES)
def test_a_mask_that_does_not_fit_is_refused(case):
    gap = pd.Series([True, None, True, False], NODES, dtype="boolean")
    for mask in ([True, False], np.ma.array(MASK, mask=[0, 1, 0, 0]), gap, np.array([MASK]), {"x": True}, True):
        with pytest.raises(ValueError):  # noqa: PT011
            CHOICES[case](mask)


def test_a_series_of_neighbours_holds_weights_or_nodes():
    def sources(neighbours):
        return {agent.node: weight for agent, weight in learners().add_agent(9, neighbours).sources.items()}

    assert sources(pd.Series({3: 1.0, 1: 3.0})) == pytest.approx({3: 1 / 6, 1: 3 / 6, 9: 2 / 6})
    assert set(sources(pd.Series([3, 1], index=[70, 80]))) == {3, 1, 9}
    with pytest.raises(ValueError, match="neighbours or their weights"):
        sources(pd.Series({3: 1, 1: 2}))


def test_hypotheses_default_to_the_likelihoods_labels_and_follow_a_numbered_table():
    model = sl.SocialLearningModel(network(), sl.Gaussian(pd.Series({"yes": 1, "no": 0})), sl.Gaussian(1), rng=0)
    assert (model.hypotheses, model.predict().winner) == (["yes", "no"], ["yes"] * 4)
    assert_array_equal(after_steps(learners(sl.Gaussian(pd.Series([0, 1, 2])))), after_steps(learners()))


def test_a_table_may_have_columns_that_are_no_nodes():
    table = shuffled("observations").to_pandas().assign(day=pd.date_range("2020", periods=5), note="dry")
    use = LABELLED["observations"][2]
    assert_array_equal(use(table), use(numbers("observations")))


def test_parameters_are_matched_to_each_other_and_to_a_part_of_a_table():
    mean = pd.DataFrame(np.arange(15).reshape(5, 3), [*NODES, 7], HYPOTHESES)
    sd = pd.Series([1.0, 2, 3, 4, 5], mean.index)
    model = learners(sl.Gaussian(mean.iloc[::-1, ::-1], sd.sort_index().to_frame()))
    assert_array_equal(after_steps(model), after_steps(learners(sl.Gaussian(mean.values[:4], sd.values[:4, None]))))


@pytest.mark.parametrize("form", ["pandas", "xarray"])
def test_recorded_rows_that_are_labelled_by_step_are_taken_in_that_order(form):
    use, array = LABELLED["observations"][2], shuffled("observations").assign_coords(step=range(1, 6))
    assert_allclose(use(FORMS[form](array.isel(step=[3, 0, 4, 2, 1]))), use(numbers("observations")))

import os
import signal

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import mesa_sociallearn as sl
from mesa_sociallearn.ising.estimation.many_samples.psychometrics.centrality import centralities
from tests.ising.estimation import literal
from tests.ising.estimation.literal import draw, random_model

pytestmark = pytest.mark.filterwarnings("ignore:.*Separation")
GROUPS = {"low": ["sad", "tired", "alone"], "high": ["angry", "numb", "tense"]}


def test_centralities_are_networkxs(survey):
    fit = sl.fit_ising(survey, "logistic")
    graph, table = nx.from_pandas_adjacency(fit.weights01), fit.centrality(GROUPS)
    for _, _, edge in graph.edges(data=True):
        edge.update(size=abs(edge["weight"]), length=1 / abs(edge["weight"]))
    bridges = graph.edge_subgraph(nx.edge_boundary(graph, GROUPS["low"]))
    expected = {
        "strength": dict(graph.degree(weight="size")),
        "expected_influence": dict(graph.degree(weight="weight")),
        "closeness": {node: value / 5 for node, value in nx.closeness_centrality(graph, distance="length").items()},
        "betweenness": nx.betweenness_centrality(graph, weight="length", normalized=False),
        "bridge_strength": dict(bridges.degree(weight="size")),
        "bridge_expected_influence": dict(bridges.degree(weight="weight")),
    }
    pd.testing.assert_frame_equal(table.drop(columns="community"), pd.DataFrame(expected).loc[fit.nodes])


def test_tied_paths_share_their_betweenness_and_a_loose_part_has_no_closeness():
    graph = nx.disjoint_union(nx.grid_2d_graph(3, 3), nx.path_graph(3))
    _, _, closeness, betweenness = centralities(nx.to_numpy_array(graph) / 4, None)
    np.testing.assert_allclose(betweenness, list(nx.betweenness_centrality(graph, normalized=False).values()))
    assert closeness[[4, 9, 10]].tolist() == [1 / 12, 0, 0]


def test_communities_are_matched_by_label_in_every_form(survey):
    fit, by_node = sl.fit_ising(survey), {node: name for name, nodes in GROUPS.items() for node in nodes}
    for form in (by_node, pd.Series(by_node), list(GROUPS.values())):
        pd.testing.assert_frame_equal(fit.centrality(form).iloc[:, 1:], fit.centrality(GROUPS).iloc[:, 1:])
    for form, message in (
        ({"sadd": 1}, "no entry for 'sad'.*'sadd'"),
        ([1] * 6, "must be"),
        ([["sad"]] * 2, "Give it"),
    ):
        with pytest.raises(ValueError, match=message):
            fit.centrality(form)


def test_planted_communities_are_detected():
    data = draw(0.3 * nx.to_numpy_array(nx.barbell_graph(4, 0)), np.zeros(8), 2000, rng=0)
    table = sl.fit_ising(data).centrality("auto")
    assert table["community"].tolist() == [1] * 4 + [2] * 4
    assert set(table["bridge_strength"].nlargest(2).index) == {3, 4}


def test_predictability_is_a_glms_accuracy_beyond_the_commoner_value(survey):
    table = sl.fit_ising(survey, "logistic").predictability()
    for position, node in enumerate(survey):
        design, ones = literal.with_intercept_at(survey, position), survey[node] > 0
        errors = np.mean((design @ literal.logit(design, ones)[0] > 0) != ones)
        assert table.loc[node, "predictability"] == pytest.approx(1 - errors / min(ones.mean(), 1 - ones.mean()))


def test_stability_is_high_for_real_differences_and_low_for_noise(truth):
    real = sl.fit_ising(draw(*truth, 5000, rng=0)).stability(50, rng=0)
    assert real.coefficients[["strength", "edges"]].tolist() == [0.75, 0.75]
    ring = draw(0.3 * nx.to_numpy_array(nx.cycle_graph(8)), np.zeros(8), 1000, rng=0)
    noise = sl.fit_ising(ring).stability(200, rng=0)
    assert noise.coefficients["strength"] < 0.5
    passing = [share for share, rows in noise.correlations.groupby("dropped") if (rows["edges"] >= 0.7).sum() >= 19]
    assert noise.coefficients["edges"] == max(passing) > 0.5


def test_differences_are_percentile_intervals_of_the_replicates(survey):
    fit = sl.fit_ising(survey)
    resampled = fit.bootstrap(60, rng=0)
    np.testing.assert_allclose(resampled.couplings.quantile(0.025), resampled.edges["low"])
    touching = resampled.couplings[[pair for pair in resampled.couplings if "sad" in pair]]
    np.testing.assert_allclose(resampled.centrality()["sad"], 4 * touching.abs().sum(axis=1))
    for measure, draws, count in (
        ("edges", resampled.couplings, len(fit.edges)),
        ("strength", resampled.centrality(), 6),
    ):
        table = resampled.differences(measure)
        assert len(table) == special.comb(count, 2)
        assert 0 < table["significant"].sum() < len(table)
        for row in table.itertuples():
            assert [row.low, row.high] == pytest.approx(
                (draws[row.first] - draws[row.second]).quantile([0.025, 0.975]).tolist()
            )
    one = resampled.differences(among=[("tired", "sad"), ("numb", "alone")])
    assert one["difference"].tolist() == [abs(fit.coupling["sad"]["tired"] - fit.coupling["numb"]["alone"])]
    with pytest.raises(ValueError, match="needs communities"):
        resampled.differences("bridge_strength")


def test_a_comparison_finds_the_edge_that_differs(truth, survey):
    coupling = truth[0].copy()
    coupling[0, 1] = coupling[1, 0] = coupling[0, 1] + 0.7
    other = pd.DataFrame(draw(coupling, truth[1], 500, rng=3), columns=survey.columns)
    result = sl.compare_ising(survey, other.iloc[:, ::-1], 99, rng=0)
    assert result.p_structure == 0.01
    assert result.edges.query("p_adjusted <= 0.05")[["source", "target"]].values.tolist() == [["sad", "tired"]]
    assert (result.edges["p_adjusted"] >= result.edges["p_value"]).all()
    a, b = (sl.fit_ising(data).weights01 for data in (survey, other))
    assert result.largest_difference == pytest.approx((a - b).abs().max(axis=None))
    assert result.strengths == pytest.approx([each.abs().sum().sum() / 2 for each in (a, b)])
    beyond = result.replicates["strength"] >= abs(np.subtract(*result.strengths))
    assert result.p_strength == (1 + beyond.sum()) / 100


def test_pairs_are_matched_by_id(survey):
    later = survey.sample(frac=1, random_state=0)
    for a, b in ((survey, later), (survey.reset_index(names="id"), later.reset_index(names="id"))):
        result = sl.compare_ising(a, b, 5, paired=True)
        # Swapping a person with themselves changes nothing.
        assert (result.p_structure, result.p_strength, result.replicates.max(axis=None)) == (1, 1, 0)
    assert [
        fit.rows_used for fit in sl.compare_ising(survey, later.assign(sad=survey["sad"][3:]), 2, paired=True).fits
    ] == [597, 597]


@pytest.mark.parametrize(
    ("change", "paired", "message"),
    [
        (lambda data: data.drop(columns="sad"), False, "only one has 'sad'"),
        (lambda data: (data + 1) // 2, False, "not binary"),
        (lambda data: data[:0], False, "In 'b': A fit needs at least two rows"),
        (lambda data: data.assign(sad=data["sad"].where(data["numb"] > 0)), False, "In 'b'.*incomplete rows differ"),
        (lambda data: data[1:], True, "only one group has 0"),
        (sl.fit_ising, False, "not their fits"),
    ],
)
def test_groups_that_do_not_match_are_refused(survey, change, paired, message):
    with pytest.raises(ValueError, match=message):
        sl.compare_ising(survey, change(survey), 2, paired=paired)


def test_a_symptom_that_one_group_lacks_has_no_edges_there(survey):
    with pytest.warns(UserWarning, match="In 'b': Left out 'sad'"):
        result = sl.compare_ising(survey, survey.assign(sad=-1), 5, rng=0)
    assert result.nodes.set_index("node").loc["sad", "b"] == 0


@pytest.mark.slow
@pytest.mark.parametrize("paired", [False, True])
def test_the_comparison_keeps_its_size(paired):
    model, studies, rejections = random_model(5, 0.6, seed=1, density=0.7), 200, np.zeros(3)
    for seed in range(studies):
        a, b = draw(*model, 200, [seed, 0]), draw(*model, 200 if paired else 90, [seed, 1])
        if paired:
            b[:120] = a[:120]
        result = sl.compare_ising(a, b, 19, rng=seed, paired=paired)
        rejections += np.array([result.p_structure, result.p_strength, result.nodes["p_adjusted"].min()]) <= 0.1
    low, high = stats.binom.interval(0.999, studies, 0.1)
    assert ((low <= rejections) & (rejections <= high)).all(), rejections


def test_recovery_has_the_power_of_the_test_that_ebic_makes():
    # With two nodes an edge is kept if its G statistic passes ln(rows), and G is a noncentral chi-square.
    result = sl.ising_recovery(sl.IsingDistribution(nx.path_graph(2), coupling=0.1), [200, 1000], 200, rng=0)
    power = [stats.ncx2.sf(np.log(rows), 1, rows * 0.1**2) for rows in (200, 1000)]
    np.testing.assert_allclose(result.table["sensitivity"], power, atol=0.1)


def test_a_pilot_fit_is_recovered_by_a_large_study(survey):
    table = sl.fit_ising(survey).recovery([60, 20_000], 8, rng=0).table
    assert table.loc[60, "sensitivity"] < 0.7
    assert (table.loc[20_000] > 0.85).all()


@pytest.mark.parametrize(
    "work",
    [
        lambda data, **shared: sl.fit_ising(data).stability(40, **shared).correlations,
        lambda data, **shared: sl.compare_ising(data[:300], data[300:], 40, **shared).replicates,
        lambda data, **shared: sl.fit_ising(data).recovery([100, 200], 20, **shared).studies,
    ],
)
def test_long_work_repeats_on_any_threads_shows_progress_and_stops_on_ctrl_c(survey, work):
    steps = []
    with sl.use_threads(1):
        alone = work(survey, rng=1)

    def interrupt(done):
        steps.append(done)
        if len(steps) == 43:
            os.kill(os.getpid(), signal.SIGINT)

    with sl.use_threads(2):
        pd.testing.assert_frame_equal(work(survey, rng=1, progress=steps.append), alone)
        assert sum(steps) == 40
        with pytest.raises(KeyboardInterrupt):
            work(survey, rng=1, progress=interrupt)
    assert len(steps) < 80

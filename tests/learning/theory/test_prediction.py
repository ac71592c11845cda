import json

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats

import mesa_sociallearn as sl

THREE = sl.Gaussian([1, 2, 3])
#: Agents 0 and 1 send, and 2 listens to both.
VEE = np.array([[1, 0, 0.25], [0, 1, 0.25], [0, 0, 0.5]])
SWAP = np.array([[0, 1, 0.5], [1, 0, 0], [0, 0, 0.5]])


def model(graph=VEE, likelihood=THREE, truth=(0, 2, 0), **options):
    truth = list(truth) if isinstance(truth, tuple) else truth
    return sl.SocialLearningModel(graph, likelihood, truth=truth, collect_every=None, rng=0, **options)


def after(steps, process):
    process.run(steps)
    return process


def random_weak_process(seed):
    generator = np.random.default_rng(seed)
    graph = nx.gnm_random_graph(12, int(generator.integers(8, 24)), seed, directed=True)
    nx.set_edge_attributes(graph, {edge: generator.uniform(0.3, 1) for edge in graph.edges}, "weight")
    matrix = sl.combination_matrix(graph, self_weight=[None, 0][seed % 2]).toarray()
    return matrix, generator.uniform(1, 4, (12, 4)), generator.uniform(1, 4, 12)


@given(st.integers(0, 10**6), st.sampled_from([sl.Gaussian, sl.Laplace, sl.Poisson]))
def test_measured_slopes_match_lemma_1(seed, family):
    matrix, means, truths = random_weak_process(seed)
    process = model(matrix, family(means), family(truths))
    divergence = process.predict().divergence
    start = after(2000, process).log_beliefs
    slopes = (after(100_000, process).log_beliefs - start) / 100_000
    # No ratio here has a standard deviation above 3 a step, so this is five standard errors.
    assert_allclose(slopes - slopes[:, :1], divergence[:, :1] - divergence, atol=5 * 3 / 100_000**0.5)


@given(st.integers(0, 10**6), st.permutations(range(12)))
def test_relabelling_and_reordering_nodes_only_permutes_the_prediction(seed, order):
    matrix, means, truths = random_weak_process(seed)
    prior = np.full((12, 4), 0.25)
    prior[seed % 12] = [0.5, 0.5, 0, 0] if seed % 2 == 0 else 0.25
    names = [f"agent {row}" for row in order]
    plain = model(matrix, sl.Gaussian(means), sl.Gaussian(truths), prior=prior).predict()
    labelled = pd.DataFrame(matrix[np.ix_(order, order)], names, names)
    moved = model(labelled, sl.Gaussian(means[order]), sl.Gaussian(truths[order]), prior=prior[order]).predict()
    assert moved.nodes == names
    assert_allclose(moved.divergence, plain.divergence[order])
    assert_allclose(moved.rate, plain.rate[order])
    assert_allclose(moved.limit.to_dataframe()["share"], plain.limit.to_dataframe()["share"].iloc[order])
    for name in ("winner", "effect", "role"):
        assert getattr(moved, name) == [getattr(plain, name)[row] for row in order]


def test_the_football_match_ends_in_a_draw():
    prediction = model(hypotheses=["home", "draw", "away"], truth=("home", "away", "home")).predict()
    assert_allclose(prediction.divergence, [[0, 0.5, 2], [2, 0.5, 0], [1, 0.5, 1]])
    table = prediction.to_dataframe()
    assert table["winner"].tolist() == ["home", "away", "draw"]
    assert table["effect"].tolist() == [None, None, "truth in between"]
    assert table["role"].tolist() == ["sender", "sender", "receiver"]
    assert_allclose(table["rate"], 0.5)
    assert_allclose(prediction.beliefs, np.eye(3)[[0, 2, 1]])
    assert_allclose(prediction.weights(), [[0.5, 0.5]])
    assert_allclose(prediction.shares()["share"], 0.5)
    assert not prediction.discord


@pytest.mark.parametrize(("red", "winner"), [(0.24, 3), (0.25, None), (0.26, 4), (0.74, 4), (0.75, None), (0.76, 5)])
def test_a_receiver_between_three_and_five_turns_at_a_quarter_and_three_quarters(red, winner):
    links = {("red", "all"): red / 3, ("blue", "all"): (1 - red) / 3}
    graph = sl.weak_graph({"red": 3, "blue": 4}, {"all": 600}, links, rng=0)
    labels = [1, 2, 3, 4, 5]
    prediction = model(graph, sl.Gaussian(labels), {"red": 5, "blue": 3, "all": 2}, hypotheses=labels).predict()
    assert prediction.winner[7:] == [winner] * 600


def test_a_tie_has_a_set_and_no_winner():
    prediction = model(truth=(0, 1, 2)).predict()
    assert prediction.winner == [0, 1, None] == prediction.to_dataframe()["winner"].tolist()
    assert prediction.tied == {2: [0, 1]}
    assert (prediction.rate[2], prediction.effect[2]) == (0, "tie")
    assert_allclose(prediction.beliefs[2], [np.nan, np.nan, 0])


def test_hypotheses_that_barely_differ_are_not_a_tie():
    assert model(likelihood=sl.Gaussian([1, 1 + 1e-7, 3]), truth=1).predict().winner == [1, 1, 1]


def test_mind_control_needs_a_sender_upstream_and_receivers_can_be_in_discord():
    graph = nx.DiGraph([("low", "torn"), ("high", "torn"), ("middle", "fan"), ("low", "other fan")])
    prediction = model(graph, truth={"low": 0, "high": 2, "middle": 1, "torn": 0, "fan": 0, "other fan": 1}).predict()
    table = prediction.to_dataframe().loc[["torn", "fan", "other fan"]]
    assert table["winner"].tolist() == [1, 1, 0]
    assert table["effect"].tolist() == ["truth in between", "mind control", "mind control"]
    assert prediction.discord


def test_a_sender_learns_its_perron_weighted_best_fit_which_is_no_members_truth():
    process = model(np.array([[0.7, 0.2], [0.3, 0.8]]), truth=(0, 2))
    assert_allclose(process.predict().divergence, [[0.6 * 2, 0.5, 0.4 * 2]] * 2)
    assert process.predict().winner == [1, 1] == after(3000, process).decisions


def test_a_periodic_sender_has_the_average_of_its_cycle():
    process = model(SWAP)
    assert_allclose(process.predict().divergence, [[1, 0.5, 1]] * 3)
    assert after(1000, process).decisions == [1, 1, 1]


@pytest.mark.parametrize("leak", [1e-4, 1e-18])
def test_the_slowest_leak_still_decides(leak):
    matrix = np.array([[1, 0, leak], [0, 1, 9 * leak], [0, 0, 1 - 10 * leak]])
    assert_allclose(model(matrix).predict().divergence[2], [1.8, 0.5, 0.2])


def test_a_zero_prior_rules_a_hypothesis_out_downstream_and_only_there():
    process = model(truth=0, prior=[[0, 0.5, 0.5], [1 / 3] * 3, [1 / 3] * 3])
    prediction = process.predict()
    assert prediction.winner == [1, 0, 1] == after(300, process).decisions
    assert_allclose(prediction.rate, [1.5, 0.5, 1.5])


def test_an_agent_that_gives_itself_no_weight_forgets_its_zero_but_a_listener_keeps_it():
    chain = np.array([[1, 1, 0], [0, 0, 0.5], [0, 0, 0.5]])
    process = model(chain, truth=0, prior=[[1 / 3] * 3, [0, 0.5, 0.5], [1 / 3] * 3])
    assert process.predict().winner == [0, 0, 1] == after(300, process).decisions


def test_a_zero_that_circles_a_periodic_sender_is_refused_only_if_it_comes_and_goes():
    with pytest.raises(sl.NoPrediction, match="circles"):
        model(SWAP, truth=0, prior=[[0, 0.5, 0.5], [1 / 3] * 3, [1 / 3] * 3]).predict()
    assert model(SWAP, truth=0, prior=[0, 0.5, 0.5]).predict().winner == [1, 1, 1]


def test_the_only_hypothesis_left_wins_at_once():
    assert model(prior=[0, 1, 0]).predict().rate.tolist() == [np.inf] * 3


def test_an_agent_with_no_hypothesis_left_is_named():
    with pytest.raises(sl.NoPrediction, match="Agent 2 will have no hypothesis left"):
        model(prior=[[1, 0, 0], [0, 0.5, 0.5], [1 / 3] * 3]).predict()


@pytest.mark.parametrize("agent", [0, 2])
def test_an_infinite_divergence_is_refused_by_name_even_at_a_receiver(agent):
    with pytest.raises(sl.NoPrediction, match=f"Agent {agent} has an infinite divergence from hypothesis 0"):
        model(truth={0: 0, 1: 0, 2: 0, agent: stats.cauchy()}).predict()


def test_forged_likelihoods_mislead_as_predicted():
    process = model(truth=0, forged={0: sl.Gaussian([3, 2, 1])})
    assert process.predict().winner == [2, 0, 1] == after(500, process).decisions


def test_a_stubborn_agent_keeps_its_belief_and_brings_its_listeners_no_evidence():
    process = model(stubborn=[0], prior=[0.6, 0.3, 0.1])
    prediction = process.predict()
    assert_allclose(prediction.beliefs[0], [0.6, 0.3, 0.1])
    assert_allclose(prediction.rate, [0, 0.5, 0.25])
    assert prediction.winner == [0, 2, 2] == after(40_000, process).decisions
    assert -process.log_beliefs[2, 1] / 40_000 == pytest.approx(0.25, abs=0.01)


BLIND_RECEIVER = sl.Gaussian([[1, 2, 3], [1, 2, 3], [0, 0, 0]])


@pytest.mark.parametrize(
    ("options", "expected"), [({}, [0.2, 0, 0.8]), ({"stubborn": [1], "prior": [0.5, 0.25, 0.25]}, [0.6, 0.2, 0.2])]
)
def test_under_the_linear_rule_a_receiver_mixes_the_senders_beliefs(options, expected):
    process = model(np.array([[1, 0, 0.1], [0, 1, 0.4], [0, 0, 0.5]]), BLIND_RECEIVER, rule=sl.Linear(), **options)
    prediction = process.predict()
    assert_allclose(prediction.beliefs[2], expected)
    assert_allclose(after(300, process).beliefs, prediction.beliefs, atol=1e-12)
    assert prediction.winner == process.decisions


def test_under_the_linear_rule_members_may_identify_their_truth_only_together():
    likelihood = sl.Gaussian([[1, 1, 3], [3, 1, 1]])
    process = model(np.full((2, 2), 0.5), likelihood, 1, rule=sl.Linear(), prior=[[0.5, 0, 0.5], [0.2, 0.4, 0.4]])
    assert_allclose(process.predict().beliefs, after(500, process).beliefs, atol=1e-12)


class Tempered(sl.Rule):
    def update(self, log_belief, log_likelihood):
        return log_belief + log_likelihood / 2


class Deaf(sl.LearningAgent):
    def observe(self):
        return 0.0


LINEAR = {"rule": sl.Linear(), "likelihood": BLIND_RECEIVER}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"rule": sl.Linear()}, "agent 2's differ"),
        ({**LINEAR, "truth": sl.Gaussian(1.5)}, "no hypothesis that fits"),
        ({**LINEAR, "graph": SWAP}, "no hypothesis that fits"),
        ({**LINEAR, "likelihood": sl.Gaussian([[1, 1, 3], [1, 2, 3], [0, 0, 0]])}, "cannot tell 0, 1 apart"),
        ({**LINEAR, "prior": [0, 0.5, 0.5]}, "zero belief"),
        ({"rule": sl.Adaptive(0.1)}, "forecast"),
        ({"rule": sl.HiddenMarkov(np.eye(3))}, "not HiddenMarkov"),
        ({"rule": sl.PartialSharing(0)}, "not PartialSharing"),
        ({"rule": sl.Consensus()}, "not Consensus"),
        ({"rule": sl.DeGroot()}, "not DeGroot"),
        ({"rule": Tempered()}, "its own update"),
        ({"agent_class": Deaf}, "overrides observe"),
        ({"link_loss": 0.1}, "loses links"),
        ({"graph": sl.Schedule({1: VEE, 5: SWAP})}, "switches"),
        ({"truth": sl.Schedule({1: 0, 5: 1})}, "fixed truth"),
        ({"truth": sl.MarkovChain(np.eye(3))}, "fixed truth"),
        ({"truth": None, "observations": np.ones((4, 3))}, "truth="),
    ],
)
def test_dynamics_that_the_theory_does_not_describe_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        model(**options).predict()


def test_the_authors_true_weights(reference):
    case = json.loads((reference / "learning/ojsp_fig7_topology.json").read_text())
    prediction = model(np.array(case["A"]), sl.Gaussian(case["likelihood"]["loc"]), sl.Gaussian(1)).predict()
    assert prediction.structure.senders == case["senders"]
    assert_allclose(prediction.weights(), case["topology"]["true_weights"], atol=1e-9)


@pytest.mark.parametrize(("name", "undecided"), [("ojsp_fig2", []), ("ojsp_fig4", [0.0099])])
def test_the_authors_runs_end_as_predicted_but_for_the_slowest_receiver(reference, name, undecided):
    case = json.loads((reference / f"learning/{name}.json").read_text())
    likelihood, truth = (sl.Gaussian(case[part]["loc"], case[part]["scale"]) for part in ("likelihood", "truth"))
    prediction = model(np.array(case["A"]), likelihood, truth).predict()
    differs = np.argmax(case["runs"][0]["log_beliefs"]["120"], axis=1) != prediction.winner
    assert_allclose(prediction.rate[differs], undecided, atol=5e-5)

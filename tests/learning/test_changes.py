import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import log_softmax

import mesa_sociallearn as sl
from tests.learning.literal import MEANS, RULES, TRANSITION, gaussian_evidence, literal_run, small_model, weak_matrix

OBSERVATIONS = np.random.default_rng(1).normal(0.7, 1, (10, 6))
EVIDENCE = gaussian_evidence(OBSERVATIONS)


def named_model(**options):
    graph = nx.DiGraph([("tv", "ann"), ("ann", "bob"), ("tv", "bob")])
    return sl.SocialLearningModel(graph, **({"likelihood": sl.Gaussian(MEANS), "truth": 1, "rng": 0} | options))


def test_set_graph_changes_the_dynamics_from_the_next_step():
    model, other = small_model(observations=OBSERVATIONS), weak_matrix(seed=1)
    model.run(4)
    model.set_graph(other)
    model.run(6)
    assert_allclose(
        model.log_beliefs, literal_run(sl.LogLinear(), [weak_matrix()] * 4 + [other] * 6, 1 / 3, EVIDENCE), atol=1e-11
    )


def test_set_graph_matches_nodes_by_label():
    model = named_model()
    model.run(3)
    before, ann, grid = model.log_beliefs, model.agent_at("ann"), model.grid
    model.set_graph(nx.DiGraph([("cy", "bob"), ("bob", "tv")]))
    assert model.nodes == ["tv", "bob", "cy"]
    assert_allclose(model.log_beliefs, [before[0], before[2], np.log([1 / 3] * 3)], atol=1e-13)
    assert [agent.node for agent in grid.get_neighbors("bob")] == ["cy"]
    assert ann not in model.agents
    with pytest.raises(ValueError, match="has been removed"):
        _ = ann.belief


def test_a_refused_graph_leaves_the_model_as_it_was():
    model, untouched = small_model(), small_model()
    with pytest.raises(ValueError, match="sum to 1"):
        model.set_graph(weak_matrix().T)
    with pytest.raises(ValueError, match="Unknown node"):
        model.add_agent("new", ["nobody"])
    model.run(3)
    untouched.run(3)
    assert_array_equal(model.log_beliefs, untouched.log_beliefs)


def test_a_removed_agents_weight_is_shared_among_the_other_sources():
    model = small_model(observations=OBSERVATIONS)
    model.run(4)
    stay, halfway = [1, 2, 3, 4, 5], model.beliefs
    model.agent_at(0).remove()
    model.run(6)
    matrix = weak_matrix()[np.ix_(stay, stay)]
    assert_allclose(
        model.log_beliefs,
        literal_run(sl.LogLinear(), matrix / matrix.sum(axis=0), halfway[stay], EVIDENCE[4:, stay]),
        atol=1e-11,
    )
    assert len(model.grid.agents) == 5
    assert np.isnan(model.datacollector.to_xarray().log_belief.sel(agent=0, step=5)).all()


def test_a_model_with_no_agents_left_still_steps():
    model = named_model()
    model.remove_all_agents()
    model.run(2)
    assert (model.steps, model.beliefs.shape, len(model.agents)) == (2, (0, 3), 0)


def test_an_agent_can_remove_another_in_its_step():
    class Censor(sl.LearningAgent):
        def step(self):
            if self.node == "tv" and "ann" in self.model.nodes:
                self.model.agent_at("ann").remove()
            self.last = self.decision

    model = named_model(agent_class=Censor)
    model.run(2)
    assert model.nodes == ["tv", "bob"]


def test_agents_join_with_the_models_arguments_or_their_own():
    model = named_model(truth=2)
    cy = model.add_agent("cy", {"tv": 3, "cy": 1}, truth=sl.Gaussian(50, 1e-9), prior=[0.2, 0.3, 0.5])
    di = sl.LearningAgent(model, "di")
    assert_allclose(cy.belief, [0.2, 0.3, 0.5])
    model.step()
    assert cy.observation == pytest.approx(50)
    assert {source.node: weight for source, weight in cy.sources.items()} == {"tv": 0.75, "cy": 0.25}
    assert di.sources == {di: 1}
    assert model.true_hypotheses == [2, 2, 2, None, 2]
    with pytest.raises(ValueError, match="truth has no entry for the nodes 'ed'"):
        named_model(truth={"tv": 0, "ann": 1, "bob": 1}).add_agent("ed")
    with pytest.raises(ValueError, match="already has an agent"):
        sl.LearningAgent(model, "tv")
    assert len(model.agents) == len(model.nodes) == 5


@pytest.mark.parametrize("likelihood", [sl.Gaussian(MEANS, 1e-3), stats.t(30, MEANS, 1e-3)])
def test_the_truth_follows_its_schedule(likelihood):
    model = small_model(likelihood=likelihood, truth=sl.Schedule({1: 0, 3: 2, 4: 1}, period=5), rule=sl.Adaptive(1))
    model.run(11)
    decisions = model.datacollector.to_xarray().log_belief[1:, 2].argmax("hypothesis")
    assert decisions.values.tolist() == [0, 0, 2, 1, 1, 0, 0, 2, 1, 1, 0]


def test_a_markov_truth_moves_as_its_matrix_says():
    options = {
        "likelihood": sl.Gaussian(MEANS, 1e-3),
        "truth": sl.MarkovChain(TRANSITION, start=0),
        "rule": sl.Adaptive(1),
    }
    runs = small_model(**options).simulate(4, runs=10_000, rng=0)
    assert_array_equal(runs.log_belief[:, 0, 2].argmax("hypothesis"), runs.truth[:, 0])
    expected = np.linalg.matrix_power(TRANSITION, 4)[0]
    assert stats.chisquare(np.bincount(runs.truth[:, 0]), 10_000 * expected).pvalue > 1e-4
    running, stepping = small_model(**options), small_model(**options)
    running.run(30)
    path = [stepping.step() or stepping.true_hypotheses[0] for _ in range(30)]
    assert running.datacollector.to_xarray().log_belief[1:, 2].argmax("hypothesis").values.tolist() == path


def test_graphs_switch_on_schedule():
    first, second = weak_matrix(), weak_matrix(seed=1)
    model = sl.SocialLearningModel(
        sl.Schedule({1: first, 3: second}, period=3), sl.Gaussian(MEANS), observations=OBSERVATIONS
    )
    model.run(9)
    assert_allclose(
        model.log_beliefs, literal_run(sl.LogLinear(), [first, first, second] * 3, 1 / 3, EVIDENCE[:9]), atol=1e-11
    )
    assert_allclose(model.matrix.toarray(), second)


@pytest.mark.parametrize("directed", [True, False])
def test_links_are_lost_at_the_stated_rate_and_together_if_undirected(directed):
    pair = nx.DiGraph([(0, 1), (1, 0)]) if directed else nx.Graph([(0, 1)])
    model = sl.SocialLearningModel(pair, sl.Gaussian([0, 1]), observations=[[-1, 3]], link_loss=0.3)
    ratios = model.simulate(1, runs=10_000, rng=0).log_belief.diff("hypothesis").values[:, 0, :, 0]
    lost = np.isclose(ratios, [-1.5, 2.5])
    assert_allclose(ratios[~lost], 0.5)
    assert stats.binomtest(lost[:, 0].sum(), 10_000, 0.3).pvalue > 1e-4
    assert stats.binomtest(lost.all(axis=1).sum(), 10_000, 0.09 if directed else 0.3).pvalue > 1e-4


@pytest.mark.parametrize("rule", [RULES[0], RULES[1], RULES[5], RULES[7]], ids=repr)
def test_stubborn_agents_keep_and_spread_their_belief(rule):
    prior = np.random.default_rng(2).dirichlet(np.ones(3), 6)
    model = small_model(observations=OBSERVATIONS, rule=rule, prior=prior, stubborn=[0, 4])
    model.run(10)
    assert_allclose(model.log_beliefs, literal_run(rule, weak_matrix(), prior, EVIDENCE, stubborn=[0, 4]), atol=1e-11)


def test_a_forger_sees_honest_data_and_updates_with_its_forgery():
    model = sl.SocialLearningModel(np.eye(2), sl.Gaussian([0, 9]), truth=1, forged={1: sl.Gaussian([9, 0])}, rng=0)
    model.step()
    seen = model.agent_at(1).observation
    assert abs(seen - 9) < 5
    assert_allclose(model.log_beliefs[1], log_softmax(stats.norm([9, 0]).logpdf(seen)))
    assert model.decisions == [1, 0]

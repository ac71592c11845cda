"""Trust, gossip, activity and agents' own weights, against the literal equations."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse, stats

import mesa_sociallearn as sl
from tests.learning.literal import MEANS, RULES, gaussian_evidence, literal_run, weak_matrix

AGENTS, STEPS, RADIUS = 7, 5, 0.3
MATRIX = weak_matrix(AGENTS)
SEEN = np.random.default_rng(0).normal(0.6, 1, (STEPS, AGENTS))
PRIOR = np.random.default_rng(1).dirichlet([1, 1, 1], AGENTS)
# One rule for each form of state and way of pooling; the others run with the slow tests.
EVERY_RULE = [
    pytest.param(rule, id=repr(rule)[:40], marks=() if type(rule) in (sl.LogLinear, sl.Consensus) else pytest.mark.slow)
    for rule in RULES
]


def recorded(**options):
    options = {"graph": MATRIX, "prior": PRIOR, "rng": 0} | options
    return sl.SocialLearningModel(likelihood=sl.Gaussian(MEANS), observations=SEEN, **options)


def distances(beliefs):
    return np.abs(beliefs[:, None] - beliefs).sum(axis=-1) / 2


def reweighed(matrix, factors):
    weights = matrix * np.where(np.eye(len(matrix)), 1, factors)
    weights += np.diag(weights.sum(axis=0) == 0)
    return weights / weights.sum(axis=0)


def assert_follows(model, rule, matrix_of):
    """Check each step from the model's own beliefs, so that errors neither add up nor hide."""
    for seen in SEEN:
        before, matrix = model.beliefs, matrix_of(model.beliefs)
        model.step()
        assert_allclose(model.log_beliefs, literal_run(rule, matrix, before, gaussian_evidence(seen[None])), atol=1e-10)


class Wary(sl.LearningAgent):
    def trust(self, source):
        return np.exp(-3 * abs(self.belief - source.belief).sum(axis=-1) / 2)


class WaryTogether(Wary):
    trust = sl.batched(Wary.trust)


class DeferringTogether(sl.LearningAgent):
    @sl.batched
    def trust(self, source):
        return super().trust(source)


class Deferring(sl.LearningAgent):
    def trust(self, source):
        return super().trust(source)


@pytest.mark.parametrize("rule", EVERY_RULE)
def test_bounded_confidence_drops_the_sources_beyond_its_radius(rule):
    assert 0 < (distances(PRIOR)[MATRIX > 0] > RADIUS).mean() < 1
    model = recorded(rule=rule, trust=sl.BoundedConfidence(RADIUS))
    assert_follows(model, rule, lambda beliefs: reweighed(MATRIX, distances(beliefs) <= RADIUS))


@pytest.mark.parametrize("rule", EVERY_RULE)
@pytest.mark.parametrize("kind", [Wary, WaryTogether])
def test_an_agents_own_trust_scales_its_weights(rule, kind):
    model = recorded(rule=rule, agent_class=kind)
    assert_follows(model, rule, lambda beliefs: reweighed(MATRIX, np.exp(-3 * distances(beliefs))))


@pytest.mark.parametrize("kinds", [(Wary, DeferringTogether), (WaryTogether, Deferring)])
def test_agents_without_a_method_keep_the_models_trust(kinds):
    model = recorded(trust=sl.BoundedConfidence(RADIUS), agent_class={3: kinds[0], 4: kinds[1]})

    def matrix_of(beliefs):
        apart = distances(beliefs)
        return reweighed(MATRIX, np.where(np.arange(AGENTS) == 3, np.exp(-3 * apart), apart <= RADIUS))

    assert_follows(model, sl.LogLinear(), matrix_of)


class Credulous(sl.LearningAgent):
    trust = 0.7


@pytest.mark.parametrize("kind", [Deferring, DeferringTogether, Credulous])
def test_a_trust_that_only_calls_super_or_is_no_method_changes_no_number(kind):
    stock, own = recorded(), recorded(agent_class=kind)
    stock.run(STEPS), own.run(STEPS)
    assert_array_equal(own.log_beliefs, stock.log_beliefs)


@pytest.mark.parametrize("rule", [sl.LogLinear(), pytest.param(sl.Linear(), marks=pytest.mark.slow)])
def test_a_dropped_source_does_not_pass_on_its_zero_and_a_lone_agent_hears_itself(rule):
    # Neither 1 nor 2 gives itself any weight, and 0 has ruled out the first hypothesis.
    matrix = np.array([[1, 1, 0.5], [0, 0, 0.5], [0, 0, 0]])
    prior = [[0, 0.5, 0.5], [0.8, 0.1, 0.1], [0.7, 0.2, 0.1]]
    flat = sl.Gaussian([0, 0, 0])
    model = sl.SocialLearningModel(matrix, flat, 0, prior=prior, rule=rule, trust=sl.BoundedConfidence(RADIUS))
    model.step()
    assert_allclose(model.beliefs, [prior[0], prior[1], prior[1]])


def test_beliefs_exactly_the_radius_apart_are_trusted():
    options = {"prior": [[0.8, 0.2], [0.5, 0.5]], "trust": sl.BoundedConfidence(0.3)}
    model = sl.SocialLearningModel(nx.path_graph(2), sl.Gaussian([0, 1]), 0, **options)
    assert_allclose(model.heard_matrix().toarray(), 0.5)


@pytest.mark.parametrize("factor", [-1, np.nan, np.inf, None, "yes"])
@pytest.mark.parametrize("batched", [False, True])
def test_a_bad_factor_is_refused_by_name(factor, batched):
    trust = sl.batched(lambda self, source: np.full(len(self), factor)) if batched else lambda self, source: factor
    model = recorded(agent_class={3: type("Odd", (sl.LearningAgent,), {"trust": trust})})
    with pytest.raises(ValueError, match=r"step 1, for agent 3 .* for the source 0"):
        model.step()
    assert model.steps == 0


@pytest.mark.parametrize("options", [{}, {"link_loss": 0.4}, {"trust": sl.BoundedConfidence(RADIUS)}], ids=str)
@pytest.mark.parametrize("rule", [sl.LogLinear(), pytest.param(sl.Consensus(), marks=pytest.mark.slow)])
def test_gossip_pools_with_one_source(rule, options):
    model = recorded(rule=rule, gossip=True, **options)

    def matrix_of(beliefs):
        heard = model.heard_matrix().toarray()
        others = heard - np.diag(heard.diagonal())
        assert ((others > 0).sum(axis=0) <= 1).all()
        assert_allclose(others[others > 0], (1 - MATRIX.diagonal())[np.nonzero(others)[1]])
        assert (MATRIX[others > 0] > 0).all()
        assert "trust" not in options or (distances(beliefs)[others > 0] <= RADIUS).all()
        return heard

    assert_follows(model, rule, matrix_of)


@pytest.mark.parametrize("link_loss", [0, 0.3])
def test_gossip_draws_sources_by_weight(link_loss):
    weights = np.array([0.02, 0.4, 0.05, 0.3, 0.01, 0.12, 0.1])
    matrix = np.eye(8)
    matrix[:, 7] = [*weights, 0]
    # Sources are told apart by their beliefs, and the listener, who keeps no weight, copies the one it hears.
    prior = np.column_stack([shares := np.arange(1, 9) / 10, 1 - shares])
    model = sl.SocialLearningModel(matrix, sl.Gaussian([0, 0]), 0, prior=prior, gossip=True, link_loss=link_loss)
    copied = np.exp(model.simulate(1, runs=20_001, rng=0).log_belief.values[:, -1, 7, 0])
    counts = np.bincount(np.rint(10 * copied).astype(int) - 1, minlength=8)
    expected = np.append(weights * (1 - link_loss), link_loss) * len(copied)
    assert counts[expected == 0].sum() == 0
    assert stats.chisquare(counts[expected > 0], expected[expected > 0]).pvalue > 1e-3


class Doubling(sl.LearningAgent):
    def combine(self):
        return 2 * super().combine()


@pytest.mark.parametrize("rule", EVERY_RULE)
def test_an_agent_that_sits_a_step_out_is_stubborn_for_that_step(rule):
    model = recorded(rule=rule, activity={0: 0, **dict.fromkeys(range(2, AGENTS), 0.5)})
    twin = sl.SocialLearningModel(np.eye(AGENTS), sl.Gaussian(MEANS), observations=SEEN, activity=model.activity, rng=0)
    for seen in SEEN:
        before, twin_before = model.beliefs, twin.log_beliefs
        model.step(), twin.step()
        resting = np.flatnonzero((twin.log_beliefs == twin_before).all(axis=1))
        assert 0 in resting
        assert 1 not in resting
        expected = literal_run(rule, MATRIX, before, gaussian_evidence(seen[None]), resting)
        assert_allclose(model.log_beliefs, expected, atol=1e-10)


def test_agents_take_part_independently_at_their_own_rates():
    model = sl.SocialLearningModel(np.eye(2), sl.Gaussian([0, 1]), 0, activity=[0.2, 0.7])
    moved = model.simulate(1, runs=20_000, rng=0).log_belief.values[:, -1, :, 0] != model.log_beliefs[:, 0]
    counts = np.bincount(moved @ [2, 1])
    assert stats.chisquare(counts, np.outer([0.8, 0.2], [0.3, 0.7]).ravel() * len(moved)).pvalue > 1e-3


def test_an_override_does_not_move_an_agent_that_sits_out():
    model = recorded(activity=0, agent_class=Doubling)
    model.run(2)
    assert_allclose(model.beliefs, PRIOR)


class OwnPooling(sl.Rule):
    def combine(self, log_shared, matrix):
        return matrix.T @ log_shared


@pytest.mark.parametrize("options", [{"link_loss": 0.4}, {"gossip": True}, {"trust": sl.BoundedConfidence(RADIUS)}])
def test_a_rules_own_combine_gets_the_weights_of_each_step_and_run(options):
    own, stock = (recorded(rule=rule, **options).simulate(STEPS, 9, rng=0) for rule in (OwnPooling(), sl.LogLinear()))
    assert_allclose(own.log_belief, stock.log_belief, atol=1e-10)


class Bounded(sl.LearningAgent):
    @sl.batched
    def trust(self, source):
        return abs(self.belief - source.belief).sum(axis=-1) / 2 <= RADIUS


@pytest.mark.parametrize("options", [{}, {"gossip": True}, {"link_loss": 0.3}], ids=str)
def test_a_batched_trust_gives_the_compiled_ones_ensemble(options):
    def ends(**trust):
        model = sl.SocialLearningModel(MATRIX, sl.Gaussian(MEANS), 1, prior=PRIOR, **options, **trust)
        return model.simulate(STEPS, runs=50, rng=0).log_belief

    assert_allclose(ends(agent_class=Bounded), ends(trust=sl.BoundedConfidence(RADIUS)), atol=1e-10)


@pytest.mark.parametrize("trust", [{"trust": sl.BoundedConfidence(RADIUS)}, {"agent_class": Bounded}])
def test_trust_holds_across_tiles_threads_and_a_schedule_of_graphs(trust):
    agents, rng = 40_001, np.random.default_rng(0)
    graphs = [sparse.random_array((agents, agents), density=8 / agents, rng=rng) for _ in range(2)]
    matrices = [sl.combination_matrix(graph, "edges").tocoo() for graph in graphs]
    model = sl.SocialLearningModel(
        sl.Schedule({1: matrices[0], 2: matrices[1]}),
        sl.Gaussian([0, 0, 0]),
        0,
        prior=(beliefs := rng.dirichlet([1, 1, 1], agents)),
        **trust,
    )
    with sl.use_threads(2):
        model.run(2)
    for matrix in matrices:
        near = np.abs(beliefs[matrix.row] - beliefs[matrix.col]).sum(axis=1) / 2 <= RADIUS
        kept = sparse.csr_array((matrix.data * near, (matrix.col, matrix.row)))
        beliefs = np.exp(kept @ np.log(beliefs) / kept.sum(axis=1)[:, None])
        beliefs /= beliefs.sum(axis=1, keepdims=True)
    assert_allclose(model.beliefs, beliefs, atol=1e-12)


class Relaying(sl.Adaptive):
    def update(self, log_belief, log_likelihood):
        return super().update(log_belief, log_likelihood) + 0 * log_belief


@pytest.mark.parametrize("kind", [sl.Adaptive, Relaying])
@pytest.mark.parametrize("gain", [None, 2.0])
def test_each_agent_forgets_at_its_own_rate(kind, gain):
    deltas = np.linspace(0.1, 1, AGENTS)
    model, expected = recorded(rule=kind(pd.Series(deltas)[::-1], gain)), np.log(PRIOR)
    for evidence in gaussian_evidence(SEEN):
        expected = MATRIX.T @ ((1 - deltas[:, None]) * expected + (gain or deltas[:, None]) * evidence)
    expected -= np.logaddexp.reduce(expected, axis=1, keepdims=True)
    assert_allclose(model.simulate(STEPS, runs=9).log_belief[8, -1], expected, atol=1e-10)
    model.run(STEPS)
    assert_allclose(model.log_beliefs, expected, atol=1e-10)


def test_agents_own_numbers_follow_them_as_others_come_and_go():
    def build(nodes, values):
        options = {"self_weight": values, "activity": values, "rule": sl.Adaptive(values), "rng": 0}
        return sl.SocialLearningModel(nx.complete_graph(nodes), sl.Gaussian([0, 1]), 1, **options)

    model, fresh = build("abc", [0.2, 0.5, 0.8]), build("bcd", [0.5, 0.8, 0.4])
    model.remove_agents(["a"])
    with pytest.raises(ValueError, match="pass self_weight="):
        model.add_agent("d", ["b", "c"])
    model.add_agent("d", ["b", "c"], self_weight=0.4, activity=0.4, delta=0.4)
    assert_allclose(model.matrix.diagonal(), [0.5, 0.8, 0.4])
    assert_array_equal(*(each.simulate(6, runs=3, rng=0).log_belief for each in (model, fresh)))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"activity": {3: 1.5}}, "activity at node 3"),
        ({"activity": [0.5]}, "activity has shape"),
        ({"self_weight": {3: 0.5}}, "self_weight has no value for node 0"),
        ({"rule": sl.Adaptive([0.0] * AGENTS)}, "Give a gain"),
        ({"gossip": 0.5}, "True or False"),
        ({"trust": 0.3}, r"BoundedConfidence\(radius\)"),
    ],
)
def test_bad_settings_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        recorded(**options)

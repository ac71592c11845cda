"""Agents' and rules' own behaviour together with trust, asynchrony, edits and previews."""

import itertools
import pickle

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats
from scipy.special import log_softmax

import mesa_sociallearn as sl
from tests.learning.literal import MEANS, gaussian_evidence
from tests.learning.test_listening import AGENTS, MATRIX, PRIOR, RADIUS, SEEN, STEPS, recorded, reweighed

BOTH_WAYS = pytest.mark.parametrize("decorate", [sl.batched, lambda method: method], ids=["batched", "alone"])


def agents(**members):
    return type("Own", (sl.LearningAgent,), members)


@BOTH_WAYS
def test_trust_sees_the_last_observations(decorate):
    def trust(self, source):
        return 1.0 if self.model.steps == 1 else np.exp(source.observation - self.observation)

    model = recorded(agent_class=agents(trust=decorate(trust)))
    model.step()
    for last, seen in itertools.pairwise(SEEN):
        matrix = reweighed(MATRIX, np.exp(last[:, None] - last))
        pooled = matrix.T @ (model.log_beliefs + gaussian_evidence(seen[None])[0])
        assert_allclose(model.heard_matrix().toarray(), matrix)
        model.step()
        assert_allclose(model.log_beliefs, log_softmax(pooled, axis=1), atol=1e-10)


@BOTH_WAYS
def test_a_preview_gives_the_coming_weights_and_leaves_no_trace(decorate):
    def trust(self, source):
        self.asked += 1
        return self.rng.random() * self.model.steps + self.model.random.random() + self.source_mean("belief")[..., 0]

    def build():
        stream = iter(SEEN)
        graphs = sl.Schedule({0: MATRIX, 3: np.full((AGENTS, AGENTS), 1 / AGENTS)})
        kind = agents(asked=sl.Column(0), trust=decorate(trust))
        data = {"observations": lambda rng, step: next(stream), "prior": PRIOR}
        return sl.SocialLearningModel(graphs, sl.Gaussian(MEANS), **data, agent_class=kind, rng=0)

    watched, left_alone = build(), build()
    for seen in SEEN:
        pooled = watched.heard_matrix().T @ (watched.log_beliefs + gaussian_evidence(seen[None])[0])
        watched.step(), left_alone.step()
        assert_allclose(watched.log_beliefs, log_softmax(pooled, axis=1), atol=1e-10)
    assert watched.heard_matrix().nnz == AGENTS**2
    assert_array_equal(watched.log_beliefs, left_alone.log_beliefs)
    assert_array_equal(watched.column("asked"), left_alone.column("asked"))
    assert watched.steps == STEPS


class Parting(sl.SocialLearningModel):
    def step(self):
        super().step()
        self.running = self.heard_matrix()[0, 3] > 0


def test_each_run_of_an_ensemble_previews_its_own_weights():
    model = Parting(np.full((4, 4), 0.25), sl.Gaussian(MEANS), 1, link_loss=0.1)
    together = model.simulate(2, runs=30, rng=0).log_belief
    apart = [model.simulate(2, runs=1, first_run=run, rng=0).log_belief[0] for run in range(30)]
    assert_allclose(together, apart)


SURENESS = {
    "a property": {"sure": property(lambda self: self.belief.max(axis=-1))},
    "a number": {"sure": 0.5},
}


@pytest.mark.parametrize("members", SURENESS.values(), ids=SURENESS)
def test_in_an_ensemble_a_sources_attribute_is_that_of_its_own_run(members):
    def ends(trust):
        return recorded(agent_class=agents(trust=trust, **members)).simulate(STEPS, runs=3, rng=0).log_belief

    def trust(self, source):
        return source.sure**4

    assert_allclose(ends(sl.batched(trust)), ends(trust), atol=1e-10)


class TellingTheFirst(sl.Rule):
    def share(self, log_intermediate):
        first = np.exp(log_intermediate[:, :1])
        return np.log(np.hstack([first, (1 - first) / 2, (1 - first) / 2]))


@pytest.mark.parametrize("options", [{"stubborn": [0, 3]}, {"activity": {0: 0, 3: 0}}], ids=str)
def test_agents_that_keep_their_belief_tell_it_as_the_rule_says(options):
    model = recorded(rule=TellingTheFirst(), **options)
    model.step()
    intermediate = log_softmax(np.log(PRIOR) + gaussian_evidence(SEEN[:1])[0], axis=1)
    intermediate[[0, 3]] = np.log(PRIOR[[0, 3]])
    expected = special.softmax(MATRIX.T @ TellingTheFirst().share(intermediate), axis=1)
    expected[[0, 3]] = PRIOR[[0, 3]]
    assert_allclose(model.beliefs, expected)


@BOTH_WAYS
def test_no_override_moves_a_stubborn_agent_or_what_it_tells(decorate):
    def update(self, observation):
        return self.log_belief + np.array([0, 1, 2])

    def combine(self):
        return 2 * self.log_shared

    model = recorded(stubborn=[0], agent_class=agents(update=decorate(update), combine=decorate(combine)))
    model.step()
    assert_allclose(model.beliefs[0], PRIOR[0])
    assert_allclose(model.agent_at(0).log_shared, np.log(PRIOR[0]))
    assert_allclose(model.beliefs[1:], special.softmax(2 * (np.log(PRIOR[1:]) + np.arange(3)), axis=1))


class PoolingTogether(sl.Rule):
    @sl.batched
    def combine(self, log_shared, matrix):
        return (matrix.T @ log_shared + super().combine(log_shared, matrix)) / 2


class Partial(sl.LearningAgent):
    @sl.batched
    def trust(self, source):
        return source.belief[..., 0] + self.rng.random()


@pytest.mark.parametrize(
    "options",
    [{"link_loss": 0.4}, {"gossip": True}, {"trust": sl.BoundedConfidence(RADIUS)}, {"agent_class": Partial}],
    ids=lambda options: next(iter(options)),
)
def test_a_batched_rule_pools_each_run_with_its_own_weights(options, caplog):
    def ends(rule):
        model = sl.SocialLearningModel(MATRIX, sl.Gaussian(MEANS), 1, prior=PRIOR, rule=rule, **options)
        return model.simulate(STEPS, 9, rng=0).log_belief

    with caplog.at_level("DEBUG", "mesa_sociallearn"):
        own = ends(PoolingTogether())
    assert "cannot be taken together" not in caplog.text
    assert_allclose(own, ends(sl.LogLinear()), atol=1e-10)
    assert not np.allclose(own[0], own[1])


class Tabular(sl.Rule):
    def update(self, log_belief, log_likelihood):
        return super().update(backwards(log_belief), backwards(log_likelihood))

    def share(self, log_intermediate):
        return super().share(backwards(log_intermediate))

    def combine(self, log_shared, matrix):
        return super().combine(backwards(log_shared), backwards(matrix.toarray()))


def backwards(values):
    return pd.DataFrame(values).iloc[::-1, ::-1]


def test_a_table_passed_to_a_rules_stage_is_matched_by_label():
    own, stock = recorded(rule=Tabular()), recorded()
    own.run(STEPS), stock.run(STEPS)
    assert_allclose(own.log_beliefs, stock.log_beliefs, atol=1e-10)
    table = pd.DataFrame(np.log([[0.2, 0.8], [0.5, 0.5]]), ["ann", "bob"], ["no", "yes"])
    updated = sl.LogLinear().update(table, table.iloc[::-1, ::-1])
    assert_allclose(special.softmax(updated, axis=1), [[1 / 17, 16 / 17], [0.5, 0.5]])


MIXING = {
    "any": lambda self: (self.belief > 0.9).any(),
    "mean": lambda self: np.mean(self.memory),
    "sum": lambda self: (2 * self.memory).sum(),
    "max": lambda self: self.source_mean("belief").max(),
    "norm": lambda self: np.linalg.norm(self.belief - 0.5),
}


def scoring(score):
    def step(self):
        self.score = score(self)

    return recorded(agent_class=agents(score=sl.Column(0.0), memory=sl.Column(np.zeros(4)), step=sl.batched(step)))


@pytest.mark.parametrize("name", MIXING)
def test_a_reduction_that_is_meant_for_one_agent_is_refused(name):
    with pytest.raises(ValueError, match=rf"Write {name}\(axis=-1\)"):
        scoring(MIXING[name]).step()


@pytest.mark.parametrize("reduce", [np.linalg.norm, np.median, np.std, special.logsumexp, stats.entropy])
def test_a_reduction_along_each_agents_row_is_not(reduce):
    model = scoring(lambda self: reduce(self.belief, axis=-1))
    model.step()
    assert_allclose(model.column("score"), reduce(model.beliefs, axis=-1))


class Moody(sl.LearningAgent):
    mood = sl.Column(0.5)

    def trust(self, source):
        return (0.2 + source.belief[..., 1] * self.mood) * (source.belief[..., 0] > 0.2)

    def step(self):
        self.mood = (self.source_mean("mood") + self.belief[..., 1]) / 2


class MoodyTogether(Moody):
    trust, step = sl.batched(Moody.trust), sl.batched(Moody.step)


@pytest.mark.slow
def test_everything_at_once_follows_the_literal_equations():
    rng, graph = np.random.default_rng(0), nx.gnp_random_graph(30, 0.2, seed=0, directed=True)
    nx.set_edge_attributes(graph, {edge: rng.uniform(1, 3) for edge in graph.edges}, "weight")
    delta, own = (dict(enumerate(rng.uniform(0.1, 0.9, 30))) for _ in range(2))
    kinds, stubborn = dict(enumerate([Moody, MoodyTogether, sl.LearningAgent] * 10)), [3, 4, 5]
    model = sl.SocialLearningModel(
        graph,
        sl.Gaussian([0, 1]),
        1,
        rule=sl.Adaptive(delta),
        self_weight=own,
        stubborn=stubborn,
        prior=rng.dirichlet([1, 1], 30),
        trust=sl.BoundedConfidence(0.2),
        agent_class=kinds,
    )
    belief, mood = dict(enumerate(model.beliefs)), dict.fromkeys(graph, 0.5)

    def weights(k):
        edges = {} if k in stubborn else {u: weight for u, _, weight in graph.in_edges(k, "weight")}
        others = {u: (1 - own[k]) * weight / sum(edges.values()) for u, weight in edges.items()}
        return others | {k: own[k] if edges else 1}

    def pooled(k, told):
        def factor(u):
            if kinds[k] is sl.LearningAgent:
                return abs(belief[k][0] - belief[u][0]) <= 0.2
            return (0.2 + belief[u][1] * mood[k]) * (belief[u][0] > 0.2)

        heard = {u: weight * (u == k or factor(u)) for u, weight in weights(k).items()}
        return special.softmax(sum(weight * told[u] for u, weight in heard.items()) / sum(heard.values()))

    for step in range(16):
        model.step()
        told = {k: np.log(belief[k]) for k in graph}
        for k in graph.nodes - set(stubborn):
            told[k] += delta[k] * (stats.norm.logpdf(model.agent_at(k).observation, [0, 1]) - told[k])
        belief = {k: pooled(k, told) for k in graph}
        means = {k: sum(weight * mood[u] for u, weight in weights(k).items()) for k in graph}
        mood = {k: 0.5 if kinds[k] is sl.LearningAgent else (means[k] + belief[k][1]) / 2 for k in graph}
        assert_allclose(model.beliefs, list(belief.values()))
        assert_allclose(model.column("mood"), list(mood.values()))

        source, listener, weight = list(graph.edges(data="weight"))[rng.integers(len(graph.edges))]
        other = min(nx.non_neighbors(graph.reverse(), listener))
        if step % 4 == 0:
            model.rewire(listener, source, other)
            graph.remove_edge(source, listener), graph.add_edge(other, listener, weight=weight)
        elif step % 4 == 1:
            model.agent_at(10 + step).remove(), graph.remove_node(10 + step)
        elif step % 4 == 2:
            new = 100 + step
            kinds[new], delta[new], own[new], mood[new], belief[new] = MoodyTogether, 0.3, 0.4, 0.5, [0.3, 0.7]
            model.add_agent(new, [other], MoodyTogether, prior=belief[new], delta=0.3, self_weight=0.4)
            model.add_links(listener, new, 2)
            graph.add_weighted_edges_from([(other, new, 1), (new, listener, 2)])
        else:
            model.remove_links(listener, source), graph.remove_edge(source, listener)
            model = pickle.loads(pickle.dumps(model))

import gc
import pickle
import weakref

import mesa
import networkx as nx
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats
from scipy.special import log_softmax

import mesa_sociallearn as sl
from tests.learning.literal import MEANS, RULES, gaussian_evidence, literal_run, small_model, weak_matrix

OBSERVATIONS = np.random.default_rng(1).normal(0.7, 1, (8, 6))


class Polite(sl.LearningAgent):
    def observe(self):
        return super().observe()

    def update(self, observation):
        return super().update(observation)

    def combine(self):
        return super().combine()


class Textbook(sl.LearningAgent):
    """The linear rule, with nothing from the package."""

    def update(self, observation):
        return self.log_belief + gaussian_evidence(np.array(observation))

    def combine(self):
        return np.log(sum(weight * np.exp(source.log_shared) for source, weight in self.sources.items()))


class Diarist(sl.LearningAgent):
    def __init__(self, model, node):
        super().__init__(model, node)
        self.diary = []

    def step(self):
        self.diary.append((self.model.steps, self.log_belief))


@pytest.mark.parametrize("rule", RULES, ids=repr)
def test_an_override_that_only_calls_super_changes_nothing(rule):
    stock, polite = (
        small_model(observations=OBSERVATIONS, rule=rule, agent_class=cls)
        for cls in (sl.LearningAgent, {0: Polite, 4: Polite})
    )
    stock.run(8)
    polite.run(8)
    assert_array_equal(polite.log_beliefs, stock.log_beliefs)


@pytest.mark.parametrize("likelihood", [sl.Gaussian(MEANS), stats.t(3, loc=MEANS)])
def test_calling_super_keeps_the_random_draws(likelihood):
    stock, polite = (small_model(likelihood=likelihood, agent_class=cls) for cls in (sl.LearningAgent, Polite))
    assert_array_equal(*(model.simulate(3, runs=2, rng=1).log_belief for model in (stock, polite)))
    stock.run(5)
    polite.run(5)
    assert_array_equal(polite.log_beliefs, stock.log_beliefs)


def test_overrides_of_update_and_combine_are_honoured():
    model = small_model(observations=OBSERVATIONS, agent_class=Textbook)
    model.run(8)
    assert_allclose(
        model.log_beliefs, literal_run(sl.Linear(), weak_matrix(), 1 / 3, gaussian_evidence(OBSERVATIONS)), atol=1e-11
    )


def test_an_override_of_observe_is_honoured_even_on_one_instance():
    model = small_model(observations=OBSERVATIONS)
    model.run(3)
    model.agent_at(2).observe = lambda: 4.0
    model.run(5)
    seen = OBSERVATIONS.copy()
    seen[3:, 2] = 4
    assert_allclose(
        model.log_beliefs, literal_run(sl.LogLinear(), weak_matrix(), 1 / 3, gaussian_evidence(seen)), atol=1e-11
    )


def test_super_update_takes_another_observation_or_a_belief_just_assigned():
    class Fickle(sl.LearningAgent):
        def update(self, observation):
            if self.node == 0:
                self.belief = [0.0, 0.5, 0.5]
            return super().update(observation + self.node)

    model = sl.SocialLearningModel(np.eye(2), stats.t(3, loc=MEANS), observations=[[0.3, 0.3]], agent_class=Fickle)
    model.step()
    expected = stats.t(3, loc=MEANS).logpdf([[0.3], [1.3]]) + np.array([[-np.inf, 0, 0], [0, 0, 0]])
    assert_allclose(model.log_beliefs, log_softmax(expected, axis=1))


def test_an_agent_that_overrides_both_may_observe_anything():
    class Reader(sl.LearningAgent):
        def observe(self):
            return "headline"

        def update(self, observation):
            return super().update(len(observation))

    model = small_model(observations=OBSERVATIONS, agent_class={2: Reader})
    model.step()
    assert model.agent_at(2).observation == "headline"
    assert_allclose(model.log_beliefs[2], log_softmax(gaussian_evidence(np.array(8.0))))


def test_degroot_takes_a_zero_from_an_override():
    denier = type("Denier", (sl.LearningAgent,), {"update": lambda self, _: [-np.inf, 0, 0]})
    model = sl.SocialLearningModel(
        [[1, 0.5], [0, 0.5]], sl.Gaussian(MEANS), 0, rule=sl.DeGroot(), agent_class={0: denier}
    )
    model.run(2)
    assert_allclose(model.beliefs, [[0, 1 / 2, 1 / 2], [1 / 12, 11 / 24, 11 / 24]])


@pytest.mark.parametrize("stage", ["update", "combine"])
def test_an_override_can_rule_out_the_first_hypothesis(stage):
    denier = type("Denier", (sl.LearningAgent,), {stage: lambda self, *_: [-np.inf, 0, 0]})
    model, stock = (
        small_model(observations=OBSERVATIONS, agent_class={2: denier, 3: Polite}),
        small_model(observations=OBSERVATIONS),
    )
    model.run(3)
    stock.run(3)
    assert_allclose(model.beliefs[2], [0, 0.5, 0.5])
    assert model.beliefs[5, 0] == 0
    assert_allclose(model.log_beliefs[:2], stock.log_beliefs[:2], atol=1e-12)


@pytest.mark.parametrize(
    ("stage", "result", "message"),
    [
        ("observe", None, "observe.. returned None"),
        ("observe", np.nan, "finite number"),
        ("update", None, "update.. gave None"),
        ("update", [0, 0], r"shape \(2,\)"),
        ("combine", [0, np.nan, 0], "gave NaN"),
        ("combine", [-np.inf] * 3, "every hypothesis"),
    ],
)
def test_nonsense_from_an_override_is_named_and_changes_nothing(stage, result, message):
    model, untouched = small_model(), small_model()
    model.run(2)
    agent = model.agent_at(4)
    setattr(agent, stage, lambda *_: result)
    with pytest.raises(ValueError, match=f"step 3, for agent 4.*{message}"):
        model.run(5)
    assert model.steps == 2
    setattr(agent, stage, getattr(sl.LearningAgent, stage).__get__(agent))
    model.run(3)
    untouched.run(5)
    assert model.datacollector.to_xarray().equals(untouched.datacollector.to_xarray())


def test_agents_own_steps_run_after_the_stages_beside_other_mesa_agents():
    class Clock(mesa.Agent):
        ticks = 0

        def step(self):
            self.ticks += 1

    model = small_model(agent_class={3: Diarist})
    clock = Clock(model)
    model.run(4)
    steps, beliefs = zip(*model.agent_at(3).diary, strict=True)
    assert steps == (1, 2, 3, 4)
    assert_array_equal(beliefs, model.datacollector.to_xarray().log_belief[1:, 3])
    assert clock.ticks == 4
    assert sorted(agent.unique_id for agent in model.agents) == list(range(1, 8))


def test_run_calls_a_model_subclasss_step_and_collects_after_it():
    class Resetting(sl.SocialLearningModel):
        def step(self):
            super().step()
            self.agent_at(0).belief = [0.0, 0.25, 0.75]

    model = Resetting(weak_matrix(), sl.Gaussian(MEANS), truth=1)
    model.run(3)
    assert_allclose(np.exp(model.datacollector.to_xarray().log_belief[1:, 0]), [[0, 0.25, 0.75]] * 3)
    with pytest.raises(sl.NoPrediction, match="changes beliefs"):
        model.predict()


@pytest.mark.parametrize("likelihood", [sl.Gaussian(MEANS), stats.t(3, loc=MEANS)])
@pytest.mark.parametrize("collect_every", [1, 7, None])
def test_run_equals_single_steps_whatever_is_collected(likelihood, collect_every):
    running, stepping = (
        small_model(likelihood=likelihood, collect_every=collect_every),
        small_model(likelihood=likelihood),
    )
    running.run(60)
    running.step()
    running.run(39)
    for _ in range(100):
        stepping.step()
    assert running.steps == 100
    assert_array_equal(running.log_beliefs, stepping.log_beliefs)
    if collect_every:
        expected = stepping.datacollector.to_xarray().isel(step=slice(None, None, collect_every))
        assert running.datacollector.to_xarray().equals(expected)


def test_a_large_run_does_not_depend_on_the_threads():
    graph = sl.weak_graph({"a": 1000}, {"b": 79_000}, {("a", "b"): 0.2}, rng=0)
    results = []
    for threads in (1, 3):
        model = sl.SocialLearningModel(graph, sl.Gaussian(MEANS), truth=1, stubborn=[5, 70_000], link_loss=0.1, rng=0)
        with sl.use_threads(threads):
            model.run(3)
        results.append(model.datacollector.to_xarray())
    assert results[0].equals(results[1])


def test_seeds_of_any_type_agree_and_others_differ():
    def after_a_step(rng):
        model = small_model(rng=rng)
        model.step()
        return model.log_beliefs

    assert_array_equal(after_a_step(np.int64(3)), after_a_step(3))
    assert_array_equal(after_a_step(np.random.default_rng(3)), after_a_step(np.random.default_rng(3)))
    assert not np.array_equal(after_a_step(3), after_a_step(4))


@pytest.mark.parametrize("agent_class", [sl.LearningAgent, Diarist])
def test_a_pickled_model_resumes_identically(agent_class):
    model = small_model(agent_class=agent_class)
    model.datacollector.add_reporters(agent_reporters={"seen": "observation"})
    model.run(5)
    twin = pickle.loads(pickle.dumps(model))
    for each in (model, twin):
        each.run(5)
        each.add_agent("late", [0])
        each.step()
    assert twin.datacollector.get_agent_vars_dataframe().equals(model.datacollector.get_agent_vars_dataframe())
    assert len({agent.unique_id for agent in twin.agents}) == 7


def test_a_dropped_model_is_freed():
    model = small_model(agent_class=Polite)
    mesa.Agent(model)
    model.grid.get_neighbors(0)
    model.run(2)
    alive = weakref.ref(model)
    del model
    gc.collect()
    assert alive() is None


def test_grid_neighbours_are_those_an_agent_listens_to():
    graph = nx.DiGraph([("tv", "ann"), ("ann", "bob"), ("tv", "bob"), ("bob", "bob")])
    model = sl.SocialLearningModel(graph, sl.Gaussian(MEANS), truth=1)
    bob = model.agent_at("bob")
    assert isinstance(model.grid, mesa.space.NetworkGrid)
    assert {agent.node for agent in model.grid.get_neighbors(bob.pos)} == {"tv", "ann"}
    assert {agent.node: weight for agent, weight in bob.sources.items()} == pytest.approx(dict.fromkeys(graph, 1 / 3))
    assert graph.nodes["bob"] == {}


@pytest.mark.skipif(not hasattr(mesa.Model, "schedule_event"), reason="events came with Mesa 3.5")
def test_run_keeps_mesas_clock_and_scheduled_events():
    model, stepping, seen = small_model(), small_model(), []

    def look():
        seen.append((model.steps, model.log_beliefs))

    model.schedule_event(look, at=20.5)
    model.run(50)
    model.run_for(3)
    stepping.run(53)
    assert (model.time, model.steps, seen[0][0]) == (53, 53, 20)
    assert_array_equal(seen[0][1], stepping.datacollector.to_xarray().log_belief[20])
    assert_array_equal(model.log_beliefs, stepping.log_beliefs)

import os
import warnings

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import mesa_sociallearn as sl
from mesa_sociallearn.learning.ensembles import processes
from tests.learning.literal import MEANS, RULES, gaussian_evidence, literal_run, small_model, weak_matrix


@pytest.mark.parametrize("likelihood", [sl.Gaussian(MEANS), stats.t(3, loc=MEANS)])
def test_a_run_depends_only_on_the_seed_and_its_number(likelihood):
    model = small_model(likelihood=likelihood)
    whole = model.simulate(70, runs=300, every=30, rng=5).log_belief
    with sl.use_threads(1):
        assert whole.equals(model.simulate(70, runs=300, every=30, rng=5).log_belief)
    assert whole.step.values.tolist() == [30, 60, 70]
    assert whole[37:140].equals(model.simulate(70, runs=103, every=30, rng=5, first_run=37).log_belief)
    assert whole[:3, :1].equals(model.simulate(30, runs=3, rng=5).log_belief)
    assert len(np.unique(whole[:, -1, 0, 0])) == 300


@pytest.mark.parametrize("rule", [RULES[4], RULES[6], RULES[7]], ids=repr)
def test_runs_side_by_side_follow_the_equations(rule):
    observations = np.random.default_rng(1).normal(0.7, 1, (5, 6))
    runs = small_model(observations=observations, rule=rule).simulate(5, runs=300).log_belief[:, 0]
    expected = literal_run(rule, weak_matrix(), 1 / 3, gaussian_evidence(observations))
    assert_allclose(runs, np.broadcast_to(expected, runs.shape), atol=1e-11)


def test_simulate_starts_from_now_and_leaves_the_model_unchanged():
    model, untouched = small_model(), small_model()
    model.run(5)
    assert_array_equal(model.simulate(3, runs=40, every=[0]).log_belief.sel(run=39, step=0), model.log_beliefs)
    model.run(5)
    untouched.run(10)
    assert model.datacollector.to_xarray().equals(untouched.datacollector.to_xarray())


def test_error_probability_matches_the_closed_form():
    model = sl.SocialLearningModel([[1]], sl.Gaussian([0, 0.5]), truth=1)
    result = model.simulate(16, runs=20_000, every=4, rng=0, reduce=True)
    expected = stats.norm.cdf(-0.25 * np.sqrt([4, 8, 12, 16]))
    assert (np.abs(result.error_probability[:, 0] - expected) < 4 * np.sqrt(expected * (1 - expected) / 20_000)).all()
    errors = round(20_000 * float(result.error_probability[0, 0]))
    interval = stats.binomtest(errors, 20_000).proportion_ci(method="wilson")
    assert_allclose([result.error_low[0, 0], result.error_high[0, 0]], interval)


def test_summaries_equal_those_of_the_full_runs():
    model = small_model(truth=sl.Schedule({1: 1, 25: 2}))
    full = model.simulate(40, runs=333, every=1, rng=3).log_belief
    result = model.simulate(40, runs=333, every=10, rng=3, reduce=True, confidence=0.95)
    decided = (full == full.max("hypothesis")).sel(step=result.step).mean("run")
    assert_allclose(result.decision_probability, decided)
    assert_allclose(result.error_probability, 1 - np.concatenate([decided[:2, :, 1], decided[2:, :, 2]]), atol=1e-12)
    collapsed = (full.max("hypothesis") >= np.log(0.95)).cumsum("step") > 0
    assert_allclose(result.collapsed, collapsed.sel(step=result.step).mean("run"))
    assert_allclose(result.collapse_time, (collapsed.argmax("step") + 1).where(collapsed[:, -1]).mean("run"))


def test_tied_decisions_share_probability():
    model = sl.SocialLearningModel([[1]], sl.Gaussian([0, 0, 50]), truth=sl.Gaussian(0))
    assert model.decisions == [None]
    result = model.simulate(5, runs=100, reduce=True, correct=1)
    assert result.decision_probability.values.tolist() == [[[0.5, 0.5, 0]]]
    assert result.error_probability.item() == 0.5


def test_custom_agents_start_each_run_afresh_with_their_own_draws():
    class Counter(sl.LearningAgent):
        steps_seen = 0

        def observe(self):
            self.steps_seen += 1
            return self.steps_seen + 1e-3 * (self.rng.random() + self.random.random())

    model = sl.SocialLearningModel([[1]], sl.Gaussian([0, 1]), truth=0, agent_class=Counter)
    ratios = model.simulate(3, runs=4, rng=0).log_belief.diff("hypothesis").values.ravel()
    assert_allclose(ratios, 1 + 2 + 3 - 1.5, atol=0.006)
    assert len(set(ratios)) == 4
    assert_array_equal(ratios, model.simulate(3, runs=4, rng=0).log_belief.diff("hypothesis").values.ravel())
    assert model.agent_at(0).steps_seen == 0


def test_an_ensemble_too_large_to_keep_is_refused():
    with pytest.raises(ValueError, match="reduce=True"):
        small_model().simulate(10**4, runs=10**8, every=1)


class Clerk(sl.LearningAgent):
    process = sl.Column(0)
    luck = sl.Column(0.0)

    def step(self):
        self.process, self.luck = os.getpid(), self.rng.random()


@pytest.mark.parametrize("forks", [True, pytest.param(False, marks=pytest.mark.slow)])
def test_copies_are_shared_among_processes_with_the_same_results(forks, monkeypatch):
    monkeypatch.setattr(processes, "_WORTH_FORKING", 0)
    monkeypatch.setattr(processes, "_WORTH_SPAWNING", 0)
    monkeypatch.setattr(processes, "_TASK", 0)
    monkeypatch.setattr(processes, "_can_fork", lambda: forks and os.name == "posix")
    model, submit = small_model(agent_class={0: Clerk}), processes._pool

    def pool_that_is_ready(*arguments):
        pool = submit(*arguments)
        with warnings.catch_warnings(action="ignore", category=DeprecationWarning):
            pool.submit(processes._take_all, range(1)).result()
        return pool

    monkeypatch.setattr(processes, "_pool", pool_that_is_ready)
    results = []
    for threads in (1, 2):
        with sl.use_threads(threads):
            results.append(model.simulate(5, runs=100, every=2, rng=0))
    assert [len(np.unique(result.process[..., 0])) for result in results] == [1, 2]
    assert results[0].drop_vars("process").equals(results[1].drop_vars("process"))
    assert_allclose(model.simulate(5, runs=100, every=2, rng=0, reduce=True).luck, results[0].luck.mean("run"))

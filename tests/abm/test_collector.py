import mesa
import numpy as np
import pytest
from numpy.testing import assert_allclose

import mesa_sociallearn as sl
from tests.learning.literal import MEANS, small_model, weak_matrix


class Study(sl.SocialLearningModel):
    def __init__(self, truth, every=1, rng=None):
        # Mesa 3.5's batch_run passes rng, and 3.3's does not, so the runs take their seeds from the truth.
        super().__init__(weak_matrix(), sl.Gaussian(MEANS), truth=truth, collect_every=every, rng=truth)
        self.datacollector.add_reporters({"clock": "steps"}, {"seen": "observation"})


def test_the_usual_dataframes_hold_the_beliefs_of_each_step():
    model = small_model(hypotheses=["a", "b", "c"], truth="b", collect_every=2)
    model.run(4)
    assert isinstance(model.datacollector, mesa.DataCollector)
    agents, means = model.datacollector.get_agent_vars_dataframe(), model.datacollector.get_model_vars_dataframe()
    assert agents.index.names == ["Step", "AgentID"]
    assert means.index.tolist() == [0, 2, 4]
    assert_allclose(agents.loc[4, ["belief_a", "belief_b", "belief_c"]], model.beliefs)
    assert agents.loc[4, "decision"].tolist() == model.decisions
    assert agents.loc[(4, model.agent_at(3).unique_id), "node"] == 3
    assert_allclose(means.loc[[0, 4]], [[1 / 3] * 3, model.beliefs.mean(axis=0)])
    assert model.datacollector.to_xarray(last=1).step.values.tolist() == [4]


def test_users_reporters_see_every_collected_step():
    model = small_model(collect_every=5)
    model.datacollector.add_reporters({"first": lambda m: m.beliefs[0, 0]}, {"whole": "belief"})
    model.run(10)
    model.datacollector.add_reporters({"late": "steps"})
    model.run(7)
    history = np.exp(model.datacollector.to_xarray().log_belief)
    frame = model.datacollector.get_model_vars_dataframe()
    assert_allclose(frame["first"], history[:, 0, 0])
    assert frame["late"].fillna(-1).tolist() == [-1, -1, -1, 15]
    assert_allclose(np.stack(model.datacollector.get_agent_vars_dataframe()["whole"]), history.values.reshape(-1, 3))


@pytest.mark.parametrize("collects_itself", [True, False])
def test_a_stock_collector_can_take_its_place(collects_itself):
    class Classic(sl.SocialLearningModel):
        def step(self):
            super().step()
            if collects_itself:
                self.datacollector.collect(self)

    model = Classic(weak_matrix(), sl.Gaussian(MEANS), truth=1)
    model.datacollector = mesa.DataCollector({"clock": "steps"})
    model.run(3)
    assert model.datacollector.model_vars["clock"] == [1, 2, 3]


@pytest.mark.parametrize("every", [1, 5])
def test_batch_run_reports_the_last_step(every):
    rows = mesa.batch_run(Study, {"truth": [0, 2], "every": every}, max_steps=10, display_progress=False)
    assert len(rows) == 12
    for row in rows:
        alone = Study(row["truth"])
        alone.run(10)
        assert (row["Step"], row["clock"]) == (10, 10)
        assert row["belief_1"] == alone.beliefs[row["node"], 1]
        assert row["seen"] == alone.agent_at(row["node"]).observation


def test_a_history_too_large_for_memory_is_refused_before_it_starts():
    model = small_model()
    with pytest.raises(ValueError, match="collect_every"):
        model.run(10**12)
    assert model.steps == 0


def test_asking_for_what_was_not_collected_says_how_to_collect_it():
    with pytest.raises(ValueError, match="collect_every=1"):
        small_model(collect_every=None).datacollector.to_xarray()

from typing import Literal

import mesa
import numpy as np
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.abm.model import NetworkModel
from mesa_sociallearn.cli.simulation.reports import reports_for
from mesa_sociallearn.scenarios import schema
from mesa_sociallearn.scenarios.families import MODEL_FAMILIES, family_of
from mesa_sociallearn.scenarios.families.family import Family
from mesa_sociallearn.scenarios.families.gauge import FamilyGauge


@pytest.mark.parametrize(("scenario", "name"), [("mind-control", "learning"), ("ising-random-graph", "ising")])
def test_a_model_has_its_family_and_that_family_has_reports(scenario, name):
    model = sl.get_scenario(scenario).build()
    assert family_of(model) is MODEL_FAMILIES[name]
    assert reports_for(model) is not None


def test_a_plain_model_with_a_familiar_attribute_has_no_family():
    model = mesa.Model()
    model.spins = [1, -1]
    assert family_of(model) is None
    assert reports_for(model) is None


class Counters(NetworkModel):
    stock_agent = sl.SpinAgent

    def __init__(self, graph, gain):
        super().__init__(graph, sl.SpinAgent, None, 0)
        self.gain, self._state = gain, np.zeros(len(graph))

    def _advance(self, steps, recording):
        self._state += steps * self.gain


class CounterTable(schema.ScenarioTable):
    model: Literal["counters"]
    gain: float = 1.0


class CounterGauge(FamilyGauge):
    built_in = ("total",)

    def _of_state(self):
        return {"total": np.array([[self.model._state.sum()]])}


class CounterFamily(Family):
    name, gauge = "counters", CounterGauge

    def model_class(self):
        return Counters

    def build(self, recipe, rng, collect_every):
        return Counters(recipe.graph, recipe.spec.gain)


def test_a_table_and_a_family_give_scenario_files_and_studies(tmp_path, monkeypatch):
    monkeypatch.setitem(schema._MODELS, "counters", CounterTable)
    monkeypatch.setitem(MODEL_FAMILIES, "counters", CounterFamily())
    file = tmp_path / "counters.toml"
    file.write_text('model = "counters"\nsteps = 5\n[graph]\nedges = [[0, 1], [1, 2]]\ndirection = "both"\n')
    result = sl.run_study(file, tmp_path / "out", sweep={"gain": [1.0, 2.0]}, measures=["total"], workers=1)
    assert result.summary["total"].tolist() == [3 * 5 * 1.0, 3 * 5 * 2.0]

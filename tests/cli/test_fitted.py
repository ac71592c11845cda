import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl
from mesa_sociallearn.ising.estimation.many_samples.matching import fields
from mesa_sociallearn.ising.estimation.replicates import NoEstimate
from tests.ising.estimation.many_samples.test_matching import one_factor

NAMES = ["alone", "others", "sleep.late", 'say "no"', "7", "naïve", "=1+1", "$x^$", "z", "a"]


@pytest.fixture
def table(sociallearn):
    table = pd.DataFrame(one_factor(500, 10), columns=NAMES).assign(alone=np.resize([1, -1, -1], 500))
    table.to_csv("data.csv", index=False)
    return table


@pytest.mark.filterwarnings("ignore::mesa_sociallearn.MisfitWarning")
def test_fit_checks_intervenes_and_plans_as_python_does(sociallearn, table):
    files = "--check-figure", "check.png", "--interventions-figure", "effects.png", "--interventions-out", "effects.csv"
    arguments = "fit", "data.csv", "--method", "maxent", "--edges", "lasso", "--check", "--plan", 2, "--shift", 0.5
    document = json.loads(sociallearn(*arguments, *files, "--json").out)
    fit = sl.fit_ising(table, "maxent", edges="lasso")
    assert document["check"]["passed"] == fit.check().passed
    assert document["plan"]["actions"] == fit.distribution.plan(2, shift=0.5).actions
    effects = pd.DataFrame(document["interventions"]).set_index("node").loc[NAMES]
    np.testing.assert_allclose(effects, fit.distribution.interventions(shift=0.5), atol=1e-12)
    assert len(pd.read_csv("effects.csv")) == 10
    assert all(Path(name).read_bytes().startswith(b"\x89PNG") for name in ("check.png", "effects.png"))
    assert all(text in sociallearn(*arguments).out for text in ("Plan: 2 nodes shifted by +0.5", "largest_gap"))


@pytest.mark.parametrize("gamma", [0.25, 1000])
@pytest.mark.filterwarnings("ignore::mesa_sociallearn.MisfitWarning")
def test_a_written_scenario_is_the_fitted_model(sociallearn, table, gamma):
    assert sociallearn("fit", "data.csv", "--gamma", gamma, "--scenario-out", "model.toml").status == 0
    fitted, opened = sl.fit_ising(table, gamma=gamma).distribution, sl.get_scenario("model.toml").build().distribution
    assert opened.nodes == NAMES
    np.testing.assert_array_equal(opened.coupling.toarray(), fitted.coupling.toarray())
    np.testing.assert_array_equal(opened.field, fitted.field)
    assert opened.caveat == fitted.caveat


def test_a_scenario_of_a_poor_fit_warns_once_when_it_runs(sociallearn, table):
    written = sociallearn("fit", "data.csv", "--gamma", 3, "--scenario-out", "model.toml")
    for done in (written, sociallearn("run", "model.toml", "--steps", 5)):
        assert done.status == 0
        assert done.err.count("Warning: The fitted model does not reproduce its data") == 1


def test_without_fields_the_couplings_are_shown_and_no_model_is_written(sociallearn, table, monkeypatch):
    def fail(*_):
        raise NoEstimate("Its chains stick.")

    monkeypatch.setattr(fields, "matching_fields", fail)
    shown = sociallearn("fit", "data.csv")
    assert (shown.status, "coupling" in shown.out, "No fields were found" in shown.err) == (0, True, True)
    for flag, name in (("--nodes-out", "nodes.csv"), ("--scenario-out", "model.toml")):
        assert sociallearn("fit", "data.csv", flag, name).status == 1
        assert not Path(name).exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        (["--hold", 1], "need --interventions or --plan"),
        (["--plan", 1, "--hold", 0], "--hold 1, --hold -1 or --shift"),
        (["--scenario-out", "model.csv"], "ends in .toml"),
        (["--interventions-out", "data.csv"], "is an input"),
        (["--check-figure", "a.png", "--figure", "a.png"], "two outputs"),
    ],
)
def test_flags_that_make_no_sense_are_refused(sociallearn, table, flags, message):
    assert message in sociallearn("fit", "data.csv", *flags).err

import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl
from tests.ising.estimation.one_sample.test_effects import hamlets

REGRESS = "regress ties.csv people.csv --outcome adopts --feature x --feature job"
pytestmark = pytest.mark.filterwarnings("ignore:The coupling is barely")


def write(count):
    links, people, fit = hamlets(count)
    people.to_csv("people.csv", index_label="id")
    people.set_axis(people.index + 1).to_csv("from_one.csv", index_label="id")
    nx.to_pandas_edgelist(nx.from_scipy_sparse_array(links)).to_csv("ties.csv", index=False)
    np.savetxt("matrix.csv", links.toarray(), fmt="%d", delimiter=",")
    return links, people, fit


def test_regress_reaches_margins_counterfactuals_and_plans(sociallearn):
    _, people, fit = write(3)
    changed = people[["x"]].assign(x=people["x"] + np.sign(fit.params["x"]), job="mill")
    arguments = f"{REGRESS} --margins --add X={np.sign(fit.params['x'])} --set job=Mill --budget 2".split()
    document = json.loads(sociallearn(*arguments, "--json", "--figure", "effects.png").out)
    pd.testing.assert_frame_equal(pd.DataFrame(document["margins"]), fit.margins().reset_index())
    assert document["counterfactual"]["change"] == pytest.approx(fit.counterfactual(changed).change)
    assert document["plan"]["after"] == pytest.approx(fit.plan(2, changed).after)
    assert Path("effects.png").read_bytes().startswith(b"\x89PNG")
    people.assign(**changed)[::-1].to_csv("changed.csv", index_label="id")
    shown = sociallearn(*REGRESS.split(), "--counterfactual", "changed.csv", "--budget", 2).out
    assert f"{document['counterfactual']['change']:.4g}" in shown
    assert "Give the change to: {}, {}".format(*document["plan"]["actions"]) in shown


def test_both_commands_take_groups(sociallearn):
    links, people, _ = write(60)
    document = json.loads(sociallearn(*REGRESS.split(), "--groups", "village", "--neighbour-mean", "x", "--json").out)
    fit = sl.fit_network_logit(
        links, people["adopts"], people[["x", "job"]], groups=people["village"], neighbour_means="x"
    )
    pd.testing.assert_frame_equal(pd.DataFrame(document["terms"]), fit.to_dataframe().reset_index())
    arguments = ("sign", "people.csv", "--column", "adopts", "--graph", "ties.csv", "--groups", "village", "--json")
    expected = sl.sign_test(people["adopts"], links, groups=people["village"])
    assert json.loads(sociallearn(*arguments).out)["statistic"] == pytest.approx(expected.statistic)


def test_adding_to_a_feature_reaches_the_nodes_at_which_it_is_missing(sociallearn):
    links, people, _ = write(60)
    people = people.assign(x=people["x"].mask(people.index % 4 == 0))
    people.to_csv("people.csv", index_label="id")
    fit = sl.fit_network_logit(links, people["adopts"], people[["x", "job"]])
    outlook = json.loads(sociallearn(*REGRESS.split(), "--add", "x=0.1", "--json").out)["counterfactual"]
    assert outlook["change"] == pytest.approx(0.1 * fit.margins().loc["x", "total"], rel=0.05)


def test_a_changed_table_cannot_move_nodes_between_groups(sociallearn):
    _, people, _ = write(60)
    people.assign(village=people["village"][::-1].to_numpy()).to_csv("moved.csv", index_label="id")
    arguments = f"{REGRESS} --groups village --counterfactual".split()
    assert "cannot be moved" in sociallearn(*arguments, "moved.csv").err
    assert json.loads(sociallearn(*arguments, "people.csv", "--json").out)["counterfactual"]["change"] == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("regress matrix.csv from_one.csv --outcome adopts", "count from 1, and the graph's from 0"),
        ("regress ties.csv from_one.csv --outcome adopts", "count from 1, and the graph's from 0"),
        ("regress matrix.csv --nodes from_one.csv --outcome adopts", "count from 1, and the graph's from 0"),
        ("sign from_one.csv --column adopts --graph matrix.csv", "count from 1, and the graph's from 0"),
        ("sign people.csv --column adopts", "--assume no-field"),
        (f"{REGRESS} --counterfactual from_one.csv", "rows for 21, which are not nodes"),
        (f"{REGRESS} --add job=1", "use --set"),
        (f"{REGRESS} --add x", "such as price=-5"),
        (f"{REGRESS} --set job=shop", "not estimated"),
    ],
)
def test_a_refusal_names_its_cause_and_writes_nothing(sociallearn, arguments, message):
    write(3)
    refusal = sociallearn(*arguments.split(), *["-o", "terms.csv"] * arguments.startswith("regress"))
    assert (refusal.status, refusal.out) == (1, "")
    assert message in refusal.err
    assert not Path("terms.csv").exists()

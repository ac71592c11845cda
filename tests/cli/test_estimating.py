import json
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import mesa_sociallearn as sl
from tests.ising.estimation.one_sample.test_network_logit import fit_of, village


@pytest.fixture
def files(sociallearn, survey):
    graph, people = village()
    survey.to_csv("survey.csv", index=False)
    people.to_csv("people.csv", index_label="id")
    nx.to_pandas_edgelist(graph).to_csv("ties.csv", index=False)


def test_fit_reads_an_untidy_survey(sociallearn, survey):
    untidy = survey.map({1: " Yes", -1: "no "}.get).assign(age=np.resize([20, 31, 45], 600))
    untidy.to_csv("untidy.csv", sep=";", index_label="Respondent ID")
    document = json.loads(sociallearn("fit", "untidy.csv", "--exclude", "AGE", "--json").out)
    pd.testing.assert_frame_equal(pd.DataFrame(document["edges"]), sl.fit_ising(survey).edges)
    assert document["rows_used"] == 600
    refusal = sociallearn("fit", "untidy.csv")
    assert refusal.status == 1
    assert "untidy.csv: Column 'age' is not binary" in refusal.err


def test_fit_prints_tables_with_labels_as_text(sociallearn, survey):
    survey.rename(columns={"sad": "[red]$x^$"}).to_csv("marked.csv", index=False)
    shown = sociallearn("fit", "marked.csv", "--method", "logistic", "--top", 3, "--figure", "fit.png")
    assert shown.status == 0
    assert all(text in shown.out for text in ("[red]$x^$", "Rows used: 600 of 600", "hessian_min", "low"))
    assert "12 weaker edges" in shown.err
    assert Path("fit.png").read_bytes().startswith(b"\x89PNG")


def test_the_bootstrap_lines_up_with_the_edges(sociallearn, files, survey):
    document = json.loads(sociallearn("fit", "survey.csv", "--bootstrap", 30, "--seed", 4, "--json").out)
    expected = sl.fit_ising(survey).bootstrap(30, rng=4).edges.query("coupling != 0")
    pd.testing.assert_frame_equal(pd.DataFrame(document["edges"])[expected.columns], expected)
    assert document["bootstrap"]["failed"] == 0


def test_a_fit_on_disk_can_be_sampled(sociallearn, files, survey):
    assert sociallearn("fit", "survey.csv", "-o", "edges.csv", "--nodes-out", "nodes.csv").status == 0
    sociallearn("sample", "edges.csv", "--nodes", "nodes.csv", "--field", "field", "--draws", 20_000, "--seed", 0)
    draws = pd.read_csv("draws.csv")[survey.columns]
    np.testing.assert_allclose(
        draws.T @ draws / 20_000, sl.fit_ising(survey).distribution.exact().correlations, atol=0.03
    )
    np.testing.assert_allclose(draws.mean(), survey.mean(), atol=0.05)


def test_regress_counts_rows_without_edges_as_isolated_nodes(sociallearn, files):
    arguments = ("regress", "ties.csv", "people.csv", "--outcome", "Adopts", "--feature", "age", "--feature", "job")
    document = json.loads(sociallearn(*arguments, "--json", "--figure", "terms.svg").out)
    pd.testing.assert_frame_equal(pd.DataFrame(document["terms"]), fit_of(*village()).to_dataframe().reset_index())
    assert document["nodes_used"] == 400
    assert "job[shop]" in sociallearn(*arguments).out


def test_regress_takes_the_graphs_own_attributes(sociallearn, files):
    shown = sociallearn("regress", "ties.csv", "--nodes", "people.csv", "--outcome", "adopts", "--json")
    graph, people = village()
    expected = sl.fit_network_logit(graph, people["adopts"]).params
    assert [term["estimate"] for term in json.loads(shown.out)["terms"]] == pytest.approx(expected.tolist())


def test_sign_works_with_and_without_the_graph(sociallearn, files):
    arguments = ("sign", "people.csv", "--column", "adopts", "--graph", "ties.csv", "--no-adjust", "--json")
    known = json.loads(sociallearn(*arguments).out)
    graph, people = village()
    agreement = sum(w * people["adopts"][u] * people["adopts"][v] for u, v, w in graph.edges(data="weight"))
    assert (known["sign"], known["statistic"]) == (1, pytest.approx(agreement))
    pd.DataFrame([[1, -1] * 20]).add_prefix("n").to_csv("row.csv", index=False)
    assert "inconclusive" in sociallearn("sign", "row.csv", "--assume", "no-field").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("fit survey.csv -o survey.csv", "is an input"),
        ("fit survey.csv -o a.csv --nodes-out a.csv", "a file of their own"),
        ("fit survey.csv -o a.csv --figure a.docx", "Unknown figure format"),
        ("fit survey.csv -o a.csv --column sadd --column numb", "Did you mean 'sad'"),
        ("sign people.csv --assume strong", "--column"),
        ("sign people.csv --column adopts", "only under an assumption"),
        ("regress ties.csv survey.csv --outcome sad", "no column of ids"),
        ("regress ties.csv --outcome adopts", "no node attributes"),
        ("regress ties.csv people.csv --outcome age -o a.csv", "not binary"),
        ("regress ties.csv people.csv --outcome adopts -o people.csv", "is an input"),
    ],
)
def test_a_refusal_is_one_message_and_writes_nothing(sociallearn, files, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refusal = sociallearn(*arguments.split())
    assert (refusal.status, refusal.out) == (1, "")
    assert message in refusal.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


def test_figures_show_the_estimates(survey):
    fit, (network, intervals, terms) = sl.fit_ising(survey), Figure().subplots(1, 3)
    assert len(fit.plot(network).collections[0].get_segments()) == len(fit.edges)
    resampled, regression = fit.bootstrap(20, rng=0), fit_of(*village())
    for ax, table in ((resampled.plot(intervals), resampled.edges), (regression.plot(terms), regression.conf_int())):
        np.testing.assert_allclose(np.array(ax.collections[0].get_segments())[:, :, 0], table[["low", "high"]])

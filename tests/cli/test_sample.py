import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl
from tests.ising.answers import assert_mean, brute_force, fit_p_value, state_numbers

EDGES = "source,target,weight\nann,bob,0.8\nbob,ann,0.8\nbob,cy,-0.5\n"


def test_a_graph_file_and_a_table_of_fields_give_the_right_draws(sociallearn):
    Path("edges.csv").write_text(EDGES)
    Path("nodes.csv").write_text("id,bias\ncy,0.6\nann,-0.3\nbob,0\n")
    options = ("--nodes", "nodes.csv", "--field", "bias", "--temperature", 2, "--draws", 20_000, "--seed", 0, "--json")
    outcome = sociallearn("sample", "edges.csv", "-o", "out.csv", *options)
    spins = pd.read_csv("out.csv")[["ann", "bob", "cy"]].to_numpy()
    coupling = np.array([[0, 0.8, 0], [0.8, 0, -0.5], [0, -0.5, 0]])
    assert fit_p_value(state_numbers(spins), brute_force(coupling, [-0.3, 0, 0.6], 2)[1]) > 1e-4
    assert json.loads(outcome.out)["effective_size"] == len(spins) == 20_000


def test_clamps_one_coupling_and_binary_output(sociallearn):
    Path("edges.txt").write_text("1 2\n2 2\n")
    options = ("--coupling", 0.5, "--clamp", "1=-1", "--binary", "--seed", 0)
    assert "--drop-self-loops" in sociallearn("sample", "edges.txt", *options).err
    assert "1,000 draws" in sociallearn("sample", "edges.txt", *options, "--drop-self-loops").out
    draws = pd.read_csv("draws.csv")
    assert (draws["1"] == 0).all()
    assert_mean(draws["2"].to_numpy(), 1 / (1 + np.e))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["-o", "edges.csv"], "is an input"),
        (["--clamp", "anne=1"], "Did you mean 'ann'"),
        (["--clamp", "ann=0"], "NODE=1 or NODE=-1"),
        (["--field", "bias"], "--field takes a number"),
        (["--coupling", "nan"], "finite number"),
        (["--coupling", 20, "--method", "glauber", "--budget", 1e-4], "did not converge"),
    ],
)
def test_a_refusal_is_one_message_and_loses_nothing(sociallearn, options, message):
    Path("edges.csv").write_text(EDGES)
    Path("draws.csv").write_text("earlier")
    outcome = sociallearn("sample", "edges.csv", *options)
    assert (outcome.status, outcome.out) == (1, "")
    assert message in outcome.err
    assert (Path("edges.csv").read_text(), Path("draws.csv").read_text()) == (EDGES, "earlier")


def test_a_real_signed_network_satisfies_callens_identity(reference):
    # E x_i = E tanh(local field of i) holds under the right distribution.
    graph = sl.read_graph(reference / "graphs/soc-sign-bitcoinotc.csv", direction="listens")
    distribution = sl.IsingDistribution(graph.adjacency + graph.adjacency.T, field=10.0, temperature=400)
    spins = distribution.sample(300, rng=0)
    assert_mean((spins - np.tanh(distribution.local_fields(spins) / 400)).mean(axis=1), 0)

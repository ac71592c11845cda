"""Files through the command line, as a user would give them."""

import csv
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl
from tests.tables.helpers import workbook

# Nodes, records, and sending components when read rightly and in reverse, from the reference folder's README.
PUBLIC_GRAPHS = {
    "Wiki-Vote.txt": (7115, 103_689, 1005, 4734),
    "polblogs.mtx": (1490, 19_025, 427, 507),
    "polblogs.gml": (1490, 19_089, 428, 507),
    "out.moreno_highschool_highschool": (70, 366, 1, 3),
    "Sociogram1.csv": (35, 67, 1, 18),
    "soc-sign-bitcoinotc.csv": (5881, 35_592, 1082, 27),
}
LABELS = ["=1+1", "[red]x[/]", r"$\nope{$", "\x1b[31my"]
GRAPH = ("graph.csv", "--direction", "both", "--nodes", "nodes.csv")
WRITING_COMMANDS = {
    "predict": ("predict", *GRAPH, "--out"),
    "run": ("run", *GRAPH, "--steps", 5, "--no-figure", "--out"),
    "sample": ("sample", *GRAPH, "--draws", 5, "--out"),
    "fit": ("fit", "data.csv", "--out"),
    "fit nodes": ("fit", "data.csv", "--nodes-out"),
    "regress": ("regress", *GRAPH, "--outcome", "y", "--feature", LABELS[0], "--out"),
}


@pytest.mark.parametrize("name", PUBLIC_GRAPHS)
def test_public_graphs_give_their_known_counts(reference, sociallearn, name):
    path, (nodes, records, senders, reversed_senders) = reference / "graphs" / name, PUBLIC_GRAPHS[name]
    graph = sl.read_graph(path, "listens")
    assert (len(graph), len(sl.structure(graph).senders)) == (nodes, senders)
    assert len(sl.structure(sl.read_graph(path, "influences")).senders) == reversed_senders
    outcome = sociallearn("predict", path, "--direction", "listens", "--unweighted", "--json")
    document = json.loads(outcome.out)
    assert (len(document["agents"]), len(document["senders"])) == (nodes, senders)
    assert all(fact in outcome.err for fact in (f"{nodes:,} nodes", f"{records:,} records", "u listens to v"))


def test_negative_weights_are_refused_for_learning_only(sociallearn, write):
    path = write("1 2 -0.5\n2 3 0.5\n3 4 -0.25\n1 4 0.1\n2 4 0.3\n")
    refused = sociallearn("predict", path, "--direction", "listens")
    assert refused.status == 1
    assert all(fact in refused.err.split("Error")[1] for fact in ("2 ", "negative", "--drop-negative"))
    assert sociallearn("predict", path, "--direction", "listens", "--drop-negative").status == 0
    assert sociallearn("sample", path, "--draws", 5).status == 0


def answers(names):
    rng = np.random.default_rng(0)
    return pd.DataFrame((rng.normal(size=(200, len(names))) + rng.normal(size=(200, 1)) > 0) * 1, columns=names)


def test_a_messy_survey_gives_the_clean_ones_fit(sociallearn, write):
    clean = answers(["fumé", "drinks", "runs"])
    words = np.random.default_rng(1).choice([["no", "yes"], ["NO", " Yes"], ["No ", "YES"]], size=200)
    messy = clean.apply(lambda column: words[np.arange(200), column]).rename(columns=lambda name: f" {name} ")
    messy.insert(0, "Respondent ID", range(1001, 1201))
    text = "Health survey;;;\r\n;;;\r\n" + messy.to_csv(sep=";", index=False, lineterminator="\r\n") + ";;;\r\n"
    sheet = workbook(Answers=[["Health survey"], [], list(messy), *messy.astype(object).to_numpy().tolist()])
    contents = (clean.to_csv(index=False), text.encode("cp1252"), sheet)
    expected, *others = (json.loads(sociallearn("fit", write(content), "--json").out)["edges"] for content in contents)
    assert len(expected) == 3
    assert others == [expected, expected]


@pytest.fixture
def inputs(tmp_path):
    """A ring with awkward labels, its node table, and a table of samples."""
    rng = np.random.default_rng(2)
    nodes = [*LABELS, *(f"n{n}" for n in range(16))]
    ring = pd.DataFrame({"source": nodes, "target": np.roll(nodes, 1), "weight": 0.3})
    table = pd.DataFrame({"id": nodes, "y": rng.integers(2, size=20), LABELS[0]: rng.normal(size=20)})
    for name, frame in (("graph.csv", ring), ("nodes.csv", table), ("data.csv", answers(LABELS))):
        frame.to_csv(tmp_path / name, index=False)
    return {path.name: path.read_bytes() for path in tmp_path.iterdir()}


def files_here():
    return {path.name: path.read_bytes() for path in Path().iterdir()}


@pytest.mark.parametrize("command", WRITING_COMMANDS)
def test_labels_stay_text_on_the_terminal_and_in_csv(sociallearn, inputs, command):
    outcome = sociallearn(*WRITING_COMMANDS[command], "out.csv")
    assert outcome.status == 0
    assert "\x1b" not in outcome.out + outcome.err
    assert command in ("sample", "regress") or LABELS[1] in outcome.out
    with open("out.csv", newline="", encoding="utf-8") as stream:
        cells = {cell for row in csv.reader(stream) for cell in row}
    assert "'=1+1" in cells
    assert not any(cell.startswith("=") for cell in cells)


@pytest.mark.parametrize("command", [("run", *GRAPH, "--steps", 5, "--figure"), ("fit", "data.csv", "--figure")])
def test_labels_stay_text_in_figures(sociallearn, inputs, command):
    assert sociallearn(*command, "out.svg").status == 0
    assert "nope{" in Path("out.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("command", WRITING_COMMANDS)
def test_no_command_overwrites_its_input(sociallearn, inputs, command):
    for name in inputs.keys() & set(WRITING_COMMANDS[command]):
        outcome = sociallearn(*WRITING_COMMANDS[command], Path(name).resolve())
        assert (outcome.status, "is an input" in outcome.err) == (1, True)
    assert files_here() == inputs


@pytest.mark.parametrize("command", WRITING_COMMANDS)
def test_a_failed_write_leaves_the_old_output_and_no_draft(sociallearn, inputs, monkeypatch, command):
    def fill_the_disk(frame, path, **options):
        Path(path).write_text("half")
        raise OSError("No space left on device")

    Path("out.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    assert sociallearn(*WRITING_COMMANDS[command], "out.csv").status == 1
    assert files_here() == {**inputs, "out.csv": b"old"}


def test_a_refusal_names_the_flag_of_the_command_at_hand(sociallearn, write):
    graph = write("V1,V2\n" + "".join(f"V{n},V{n + 2}\n" for n in range(1, 9)), "graph.csv")
    spins = write("id,spin\n" + "".join(f"V{n},{n % 2}\n" for n in range(1, 11)), "spins.csv")
    assert "Pass --header or --no-header." in sociallearn("predict", graph, "--direction", "both").err
    assert "Pass --graph-header or --no-graph-header." in sociallearn("sign", spins, "--graph", graph).err
    assert "8 edges" in sociallearn("sign", spins, "--graph", graph, "--graph-header").err


def test_each_door_spells_the_same_advice_in_its_own_way(sociallearn, write):
    graph = write("from,to,phone calls\n1,2,3\n", "graph.csv")
    with pytest.raises(ValueError, match=r"Pass weight='phone calls' or weight=False\."):
        sl.read_graph(graph, "both")
    assert "Pass --weight-column 'phone calls' or --unweighted." in sociallearn("sample", graph).err
    text = 'model = "ising"\n[graph]\nfile = "graph.csv"\ndirection = "both"\n'
    refused = sociallearn("run", write(text, "calls.toml"), "--no-figure")
    assert 'Pass options.weight = "phone calls" or options.weight = false.' in refused.err
    mended = write(text + 'options.weight = "phone calls"\n', "calls.toml")
    assert sociallearn("run", mended, "--steps", 1, "--no-figure").status == 0


def test_a_users_text_that_looks_like_a_flag_is_left_alone(sociallearn, write):
    graph, spins = write("from,to,n (--skip)\n1,2,3\n", "graph.csv"), write("id,spin\n1,0\n2,1\n", "spins.csv")
    assert "The numbers in 'n (--skip)' may" in sociallearn("sign", spins, "--graph", graph).err


def test_a_node_table_says_which_advice_it_cannot_take(write):
    graph = write("1 2\n", "graph.txt")
    with pytest.raises(ValueError, match=r"repeats the id.*does not take that option"):
        sl.read_graph(graph, "both", nodes=write("id,age\n1,5\n1,6\n", "nodes.csv"))
    with pytest.raises(ValueError, match=r"'--skip' more than once\. Give each column its own name\.$"):
        sl.read_graph(graph, "both", nodes=write("id,--skip,--skip\n1,5,5\n2,6,6\n", "nodes.csv"))


def test_drawn_samples_are_read_back_under_their_nodes(sociallearn, write):
    assert sociallearn("sample", write("3 1 0.5\n1 20 0.5\n"), "--draws", 30, "--binary", "--seed", 0).status == 0
    frame = sl.read_table("draws.csv")
    assert (frame.columns.tolist(), len(frame)) == ([1, 3, 20], 30)


def test_recorded_observations_are_matched_to_nodes_by_name(write):
    graph, likelihood = sl.read_graph(write("1 2\n2 3\n"), "influences"), sl.Gaussian(mean=[0, 1], sd=1)
    recorded = sl.read_table(write("step;3;1;2\n1;0,5;1,5;-1\n2;2;0;0,25\n"))
    models = [
        sl.SocialLearningModel(graph, likelihood, observations=observations)
        for observations in (recorded, np.array([[1.5, -1, 0.5], [0, 0.25, 2]]))
    ]
    for model in models:
        model.run(2)
    np.testing.assert_array_equal(models[0].log_beliefs, models[1].log_beliefs)


SCENARIO = 'steps = 2\nobservations = "seen.csv"\nlikelihood.mean = [-1, 1]\n[graph]\ndirection = "both"\n'


@pytest.mark.parametrize("cell", ["(0.5)", "50%", "high"])
def test_a_scenarios_observations_must_be_numbers(sociallearn, write, cell):
    write(f"step,ann,bob\n1,0.5,{cell}\n2,0.25,{cell}\n", "seen.csv")
    refused = sociallearn("run", write(SCENARIO + 'edges = [["ann", "bob"]]\n', "s.toml"), "--no-figure")
    assert f"Line 2 has {cell!r} in column 'bob'" in refused.err


def test_a_scenarios_own_edges_say_which_advice_they_cannot_take(sociallearn, write):
    refused = sociallearn("predict", write(SCENARIO + 'edges = [["a", "b", 1], ["b", "a", 2]]\n', "s.toml"))
    assert "Here, give each pair one weight." in refused.err


def test_advised_flags_work_as_they_are_printed(sociallearn, write):
    path = write("1 2 3\n2 1 5\n2 3 1\n3 NA 1\n")
    assert "pass --missing-value NA;" in sociallearn("predict", path, "--direction", "both").err
    options = ("--direction", "both", "--missing-value", "NA")
    assert "with --combine sum," in sociallearn("predict", path, *options).err
    assert "3 nodes, 2 edges" in sociallearn("predict", path, *options, "--combine", "sum").err


def test_a_threshold_cuts_a_labelled_scale_at_the_files_own_codes(sociallearn, write):
    rng = np.random.default_rng(0)
    scores = pd.DataFrame(np.digitize(rng.normal(size=(300, 3)) + rng.normal(size=(300, 1)), [-1, 0, 1]) + 1.0)
    scores = scores.add_prefix("q").mask(rng.random((300, 3)) < 0.02)
    labels = {name: {1: "never", 2: "rarely", 3: "often", 4: "always", 9: "refused"} for name in scores}
    about = {"variable_value_labels": labels, "missing_ranges": {name: [9] for name in scores}}
    pytest.importorskip("pyreadstat").write_sav(scores.fillna(9), "survey.sav", **about)
    clean = write(((scores >= 3) * 1).mask(scores.isna()).to_csv(index=False))
    expected, found = (sociallearn("fit", *given, "--json") for given in ([clean], ["survey.sav", "--threshold", 3]))
    assert json.loads(found.out)["edges"] == json.loads(expected.out)["edges"] != []


@pytest.mark.parametrize(
    ("edge", "family", "command", "name", "key"),
    [
        ("2 3 -1", "learning", "predict", "drop_negative", "drop_negative"),
        ("2 2 1", "ising", "sample", "drop_self_loops", "options.drop_self_loops"),
    ],
)
def test_a_models_advice_on_its_graph_works_at_each_door(sociallearn, write, edge, family, command, name, key):
    path, flag = write(f"1 2 0.5\n{edge}\n", "graph.txt"), f"--{name.replace('_', '-')}"
    build = sl.IsingDistribution if family == "ising" else sl.combination_matrix
    with pytest.raises(ValueError, match=f"read its file with {name}=True"):
        build(sl.read_graph(path, "both"))
    build(sl.read_graph(path, "both", **{name: True}))
    with pytest.raises(ValueError, match=r"Remove [^=]*$"):
        build(sl.read_graph(path, "both").to_networkx())

    assert f"read its file with {flag}." in sociallearn(command, path, "--direction", "both").err
    assert sociallearn(command, path, "--direction", "both", flag).status == 0

    about = 'model = "ising"' if family == "ising" else "likelihood.mean = [0, 1]\ntruth = 0"
    text, run = f'{about}\n[graph]\nfile = "graph.txt"\ndirection = "both"\n', ("--steps", 1, "--no-figure")
    assert f"read its file with {key} = true." in sociallearn("run", write(text, "s.toml"), *run).err
    assert sociallearn("run", write(f"{text}{key} = true\n", "s.toml"), *run).status == 0


def test_a_table_is_not_joined_to_a_graph_in_another_code_page(sociallearn):
    Path("ties.csv").write_text("from,to\nPaweł,Ann\nAnn,Bo\nBo,Cy\n", encoding="cp1250")
    Path("votes.csv").write_text("id,vote\nAnn,1\nBo,0\nCy,0\nPaweł,1\n", encoding="utf-8")
    arguments = ("ties.csv", "votes.csv", "--outcome", "vote")
    assert "Save both as UTF-8" in sociallearn("regress", *arguments).err

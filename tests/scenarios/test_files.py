import codecs

import networkx as nx
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import mesa_sociallearn as sl

TOWN = """\
description = "Café rumours"
hypotheses = ["naïve", "wise"]
truth = { "café" = "wise", others = "naïve" }

[likelihood]
mean = [0, 1]

[graph]
senders = { "café" = 2 }
receivers = { town = 3 }
links = { "café".town = 0.5 }
"""
CHAIN = '[graph]\ndirection = "influences"\nedges = [[1, 2], [2, 3, 2.0], [4, 3]]\ngroups = { ends = [1, 4] }\n'
LIKELIHOOD = "likelihood = { mean = [0, 1] }\n"


@pytest.fixture
def load(tmp_path):
    def read(text):
        (tmp_path / "s.toml").write_bytes(text if isinstance(text, bytes) else text.encode())
        return sl.get_scenario(tmp_path / "s.toml")

    return read


@pytest.mark.parametrize(
    "saved",
    [
        TOWN.encode(),
        codecs.BOM_UTF8 + TOWN.replace("\n", "\r\n").encode(),
        TOWN.replace("\n", "\r\n").encode("cp1252"),
        TOWN.replace("\n", "\r\n").encode("utf-16"),
        TOWN.replace("\n", "\r").encode(),
        TOWN.replace("é", "e\u0301", 2).encode(),
    ],
    ids=["utf-8", "bom-crlf", "cp1252", "utf-16", "cr", "decomposed"],
)
def test_a_file_reads_the_same_however_it_was_saved(load, saved):
    model = load(saved).build()
    assert list(model.graph.groups) == ["café", "town"]
    assert list(model.true_hypotheses) == ["wise"] * 2 + ["naïve"] * 3


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("hypotheses", "hypothesis", "Unknown key 'hypothesis'. Did you mean 'hypotheses'"),
        ("receivers", "recievers", "in graph: Unknown key 'recievers'. Did you mean 'receivers'"),
        ("mean =", "means =", "in likelihood: Unknown key 'means'. Did you mean 'mean'"),
        ("[0, 1]", '[0, "1"]', r"likelihood.mean\[1\] should be a number"),
        ("[0, 1]", "1", "one value for each hypothesis"),
        ("[0, 1]", "[0, nan]", "finite"),
        ("mean =", 'family = "poisson"\nmean =', "'poisson' takes the keys 'rate'"),
        ("mean =", 'family = "gausian"\nmean =', "Did you mean 'gaussian'"),
        ("town = 3", "town = 2.5", "graph.receivers.town should be a whole number, not 2.5"),
        ("= 0.5", "= 1.5", "graph.links.café.town should be less than or equal to 1"),
        (".town", ".towns", "Did you mean 'town'"),
        ('= "wise"', '= "wize"', "in truth: Unknown hypothesis 'wize'. Did you mean 'wise'"),
        ('{ "café" = "wise"', '{ cafe = "wise"', "Unknown node or group 'cafe'. Did you mean 'café'"),
        (', others = "naïve"', "", "Nothing is given for 2, 3, 4"),
        ("truth =", "# truth =", "truth is missing"),
        ("[likelihood]\nmean = [0, 1]", "", "likelihood is missing"),
        ("[likelihood]", 'observations = "x.csv"\n[likelihood]', "only one of 'truth', 'observations'"),
        ("[likelihood]", "[adaptive]\ndelta = 0.2\n[likelihood]", 'unless the file also says rule = "adaptive"'),
        ("[likelihood]", "temperature = 2\n[likelihood]", 'add model = "ising"'),
        ("[graph]", '[graph]\nfile = "g.csv"', "only one of 'file', 'senders'"),
        ("[graph]", "[graph]\nsize = 3", "'size' goes with 'topology'"),
        ("[graph]", '[parameters]\nw = { key = "graph.lynks" }\n[graph]', "Did you mean 'links'"),
        ('"Café rumours"', "“Café rumours”", "(?s)line 1.*straight quotes"),
        ("[graph]", '[graph]\nfile = "C:\\Users\\g.csv"', "(?s)line 9.*single quotes"),
        ("= 0.5", "= 0,5", "(?s)line 11.*decimals take a point"),
    ],
)
def test_a_mistake_names_the_file_the_key_and_the_remedy(load, old, new, message):
    with pytest.raises(ValueError, match=message) as error:
        load(TOWN.replace(old, new, 1)).build()
    assert "s.toml" in str(error.value)


def test_nothing_in_a_file_is_evaluated(load):
    with pytest.raises(ValueError, match="should be a number"):
        load(TOWN.replace("= 0.5", '= "1 / 2"'))


@given(st.integers(0, len(TOWN)), st.integers(0, 12), st.sampled_from(["", "[", "=", "0", "\n", '"', "{}", "[]", "-1"]))
def test_a_mangled_file_gives_a_model_or_a_value_error(tmp_path_factory, start, length, text):
    path = tmp_path_factory.getbasetemp() / "mangled.toml"
    path.write_text(TOWN[:start] + text + TOWN[start + length :], encoding="utf-8")
    try:
        outcome = sl.get_scenario(path).build()
    except ValueError as error:
        outcome = str(error)
    assert isinstance(outcome, sl.SocialLearningModel) or "mangled.toml" in outcome


def test_a_file_gives_the_model_that_python_does(load):
    keys = """
        seed = 3
        hypotheses = ["a", "b"]
        rule = "adaptive"
        adaptive = { delta = 0.2, gain = 0.5 }
        likelihood = { ends = { mean = [0, 1], sd = 2 }, others = { family = "laplace", loc = [0, 2] } }
        truth = { ends = "b", 4 = { mean = 0.3 }, receivers = "a" }
        prior = { 2 = [0.9, 0.1] }
        stubborn = [1]
        forged = { 3 = { family = "laplace", loc = [2, 0] } }
        self_weight = 0.3
        link_loss = 0.1
    """
    graph = nx.DiGraph([(1, 2), (2, 3, {"weight": 2.0}), (4, 3)])
    gaussian, laplace = sl.Gaussian([0, 1], 2), sl.Laplace([0, 2])
    expected = sl.SocialLearningModel(
        graph,
        {1: gaussian, 2: laplace, 3: laplace, 4: gaussian},
        truth={1: "b", 2: "a", 3: "a", 4: sl.Gaussian(0.3)},
        hypotheses=["a", "b"],
        rule=sl.Adaptive(0.2, 0.5),
        prior=[[0.5, 0.5], [0.9, 0.1], [0.5, 0.5], [0.5, 0.5]],
        stubborn=[1],
        forged={3: sl.Laplace([2, 0])},
        self_weight=0.3,
        link_loss=0.1,
        rng=3,
    )
    model = load(keys + CHAIN).build()
    model.run(20)
    expected.run(20)
    np.testing.assert_allclose(model.log_beliefs, expected.log_beliefs)


def test_a_file_gives_trust_gossip_and_numbers_by_agent(load):
    keys = """
        rule = "adaptive"
        adaptive.delta = { ends = 0.2, others = 0.4 }
        likelihood.mean = [0, 1]
        truth = 1
        self_weight = { 2 = 0.7, others = 0.3 }
        activity = { ends = 0.5 }
        gossip = true
        bounded_confidence.radius = 0.1
    """
    expected = sl.SocialLearningModel(
        nx.DiGraph([(1, 2), (2, 3, {"weight": 2.0}), (4, 3)]),
        sl.Gaussian([0, 1]),
        truth=1,
        rule=sl.Adaptive([0.2, 0.4, 0.4, 0.2]),
        self_weight=[0.3, 0.7, 0.3, 0.3],
        activity=[0.5, 1, 1, 0.5],
        gossip=True,
        trust=sl.BoundedConfidence(0.1),
        rng=0,
    )
    model = load(keys + CHAIN).build()
    model.run(20)
    expected.run(20)
    np.testing.assert_allclose(model.log_beliefs, expected.log_beliefs)


def test_an_ising_file_gives_the_distribution_that_it_describes(load):
    keys = 'model = "ising"\ntemperature = 2\nfield = { ends = 0.5 }\nclamped = { 2 = -1 }\nstart = "up"\n'
    model = load(keys + CHAIN.replace("influences", "both")).build()
    assert model.spins.tolist() == [1, -1, 1, 1]
    assert model.distribution.field.tolist() == [0.5, 0, 0, 0.5]
    assert model.temperature == 2
    assert model.energy == pytest.approx(-(-1 - 2 + 1) - 1)


def test_files_are_found_beside_the_scenario_and_attributes_give_truths(load, tmp_path, monkeypatch):
    (tmp_path / "follows.csv").write_text("source,target\n3,1\n3,2\n")
    (tmp_path / "people.csv").write_text("id,side,view\n1,1,x\n2,2,y\n3,2,\n")
    monkeypatch.chdir("/")
    graph = '[graph]\nfile = "follows.csv"\nnodes = "people.csv"\ndirection = "listens"\n'
    start = LIKELIHOOD + 'hypotheses = ["x", "y"]\n'
    by_group = load(start + 'truth = { 1 = "y", 2 = "x" }\n' + graph + 'group_by = "side"').build()
    assert list(by_group.true_hypotheses) == ["y", "x", "x"]
    assert sl.structure(by_group.graph).receivers == [3]
    by_attribute = load(start + 'truth_attribute = "view"\ntruth.others = "x"\n' + graph).build()
    assert list(by_attribute.true_hypotheses) == ["x", "y", "x"]


def test_a_graph_file_that_changes_is_read_again(load, tmp_path):
    (tmp_path / "g.txt").write_text("1 2\n")
    scenario = load(LIKELIHOOD + 'truth = 0\n[graph]\nfile = "g.txt"\ndirection = "listens"')
    assert scenario.build().nodes == [1, 2]
    (tmp_path / "g.txt").write_text("1 2\n2 3\n")
    assert scenario.build().nodes == [1, 2, 3]


def test_recorded_observations_are_used(load, tmp_path):
    (tmp_path / "seen.csv").write_text("step,1,2,3,4\n1,2.0,0,0,0\n2,1.5,0,0,0\n")
    model = load(LIKELIHOOD + 'observations = "seen.csv"\n' + CHAIN).build()
    model.run(2)
    assert model.log_beliefs[0, 1] - model.log_beliefs[0, 0] == pytest.approx((2.0 - 0.5) + (1.5 - 0.5))


def test_any_key_can_be_set_and_the_newest_name_for_it_wins():
    scenario = sl.get_scenario("belief-collapse").with_values({"noise": 3}).with_values({"likelihood.sd": 20})
    assert scenario.parameters["noise"].default == 20
    assert scenario.build().predict().rate[0] == pytest.approx(1 / (2 * 20**2))
    assert scenario.build(noise=1).predict().rate[0] == pytest.approx(1 / 2)

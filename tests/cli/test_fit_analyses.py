import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")
GROUPS = {"sad": "low", "tired": "low", "alone": "low", "tense": "high", "numb": "high", "angry": "high"}


@pytest.fixture(autouse=True)
def files(sociallearn, survey):
    survey.to_csv("survey.csv", index_label="id")
    survey.assign(arm=np.resize(["drug", "placebo"], 600)).to_csv("trial.csv", index=False)
    Path("groups.csv").write_text("".join(f"{node.title()};{name}\n" for node, name in GROUPS.items())[:-5] + "HIGH")
    Path("labels.csv").write_text("node,community,label\nsad,1,Feels low all day\n")


def test_every_analysis_is_that_of_the_library(sociallearn, survey):
    arguments = (
        "--communities groups.csv --labels labels.csv --stability 20 --bootstrap 20 --differences bridge_strength"
    )
    shown = sociallearn(
        "fit", "survey.csv", *arguments.split(), "--recovery", 80, "--tables", "out", "--json", "--figure", "f.pdf"
    )
    document, fit = json.loads(shown.out), sl.fit_ising(survey)
    expected = {
        "centrality": fit.centrality(GROUPS).join(fit.predictability()["predictability"]).reset_index(names="node"),
        "stability": fit.stability(20, communities=GROUPS, rng=0).coefficients.reset_index(),
        "differences_bridge_strength": fit.bootstrap(20, rng=0).differences("bridge_strength", communities=GROUPS),
        "recovery": fit.recovery(80, rng=0).table.reset_index(),
    }
    for name, table in expected.items():
        pd.testing.assert_frame_equal(pd.DataFrame(document[name]), table, check_dtype=False)
        pd.testing.assert_frame_equal(pd.read_csv(f"out/{name}.csv"), table, check_dtype=False)
    assert [len(pd.read_csv(f"out/{name}.csv")) for name in ("bootstrap", "subsamples", "studies")] == [20, 20, 100]


def test_groups_are_compared_by_a_column_or_with_a_file(sociallearn, survey):
    arguments = ("fit", "trial.csv", "--group", "ARM", "--permutations", 19)
    document = json.loads(sociallearn(*arguments, "--json").out)
    expected = sl.compare_ising(survey[::2], survey[1::2], 19, rng=0)
    pd.testing.assert_frame_equal(pd.DataFrame(document["comparison_edges"]), expected.edges)
    assert document["comparison"]["p_strength"] == expected.p_strength
    assert "Group b is 'arm = placebo'" in sociallearn(*arguments, "--labels", "labels.csv", "--figure", "f.svg").out
    assert Path("f.svg").read_text().count("Feels low all day") == 3
    survey[::-1].to_csv("later.csv", index_label="id")
    sociallearn("fit", "survey.csv", "--compare", "later.csv", "--paired", "--permutations", 3, "--tables", ".")
    assert pd.read_csv("permutations.csv").to_numpy().tolist() == [[0, 0]] * 3


def test_one_flag_keeps_a_far_value_in_the_reader_and_the_fit(sociallearn, survey):
    scores = survey + 1 + np.random.default_rng(0).integers(0, 2, survey.shape)
    scores.loc[0, "sad"] = 999
    scores.to_csv("s.csv", index=False)
    assert "--missing-value 999; if it is a value, --no-codes" in sociallearn("fit", "s.csv", "--threshold", 2).err
    assert "from 0 to 999" in sociallearn("fit", "s.csv", "--threshold", 2, "--no-codes").out


def test_a_refusal_names_the_flags_that_settle_it(sociallearn, survey):
    scores = survey + 1 + np.random.default_rng(0).integers(0, 2, survey.shape)
    scores.loc[:1, "sad"] = 7, 9
    scores.assign(numb=scores["numb"].where(scores[["tired", "tense"]].max(axis=1) > 1)).to_csv("s.csv", index=False)
    arguments = ["fit", "s.csv", "--threshold", 2]
    for advice in ("--missing-value 7 --missing-value 9", "--missing impute"):
        assert advice in sociallearn(*arguments).err
        arguments += advice.split()
    assert "Rows used: 600 of 600" in sociallearn(*arguments).out
    assert "from 0 to 9" in sociallearn(*arguments[:4], "--no-codes", "--missing", "drop").out


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--differences strength", "needs --bootstrap"),
        ("--differences strenght --bootstrap 9", "Did you mean 'strength'"),
        ("--paired", "needs --compare"),
        ("--group id", "Unknown column"),
        ("--tables out", "none is asked for"),
        ("--centrality --tables trial.csv", "is a file"),
        ("--communities labels.csv --tables out", "no entry for 'tired'"),
        ("--communities trial.csv", "first column of nodes"),
        ("--communities groups.csv -o groups.csv", "is an input"),
        ("--compare trial.csv", "only one has 'arm'"),
    ],
)
def test_a_refused_analysis_writes_nothing(sociallearn, arguments, message):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    refusal = sociallearn("fit", "survey.csv", *arguments.split())
    assert (refusal.status, refusal.out) == (1, "")
    assert message in refusal.err
    assert {path: path.read_bytes() for path in Path().iterdir()} == before

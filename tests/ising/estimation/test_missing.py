"""Skipped questions, codes for no answer, ordered categories, rare columns and a model's history."""

import networkx as nx
import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl
from tests.ising.estimation.literal import draw
from tests.ising.estimation.test_coding import same

NAMES = ["sad", "joyless", "tired", "sleepless", "impaired"]
COUPLING = np.zeros((5, 5))
COUPLING[[0, 2, 1, 0], [1, 3, 4, 4]] = 0.3, 0.4, 0.3, 0.25
COUPLING += COUPLING.T


def interview(rows, rng):
    """Return full answers, and the same with "impaired" asked only of people who have another symptom."""
    full = pd.DataFrame(draw(COUPLING, np.full(5, -0.35), rows, rng), columns=NAMES)
    return full, full.assign(impaired=full["impaired"].where((full[NAMES[:4]] > 0).any(axis=1)))


def test_a_skip_pattern_is_refused_with_the_column_and_the_choices():
    with pytest.raises(ValueError, match=r"differ from.*want of 'impaired'.*missing='impute'.*missing='drop'"):
        sl.fit_ising(interview(300, 0)[1])


def test_imputation_recovers_the_edge_that_dropping_erases():
    skipped = interview(8000, 0)[1]
    with pytest.warns(UserWarning, match="complete rows"):
        dropped = sl.fit_ising(skipped, missing="drop")
    assert dropped.coupling.loc["sad", "joyless"] < 0.1
    imputed = sl.fit_ising(skipped, missing="impute")
    np.testing.assert_allclose(imputed.coupling, COUPLING, atol=0.08)
    assert (imputed.rows_used, imputed.rows_dropped) == (8000, 0)
    assert f"Imputed: {skipped['impaired'].isna().sum():,} answers" in imputed.describe()[2]


@pytest.mark.filterwarnings("ignore:Only")
def test_imputation_is_unbiased_when_many_columns_have_gaps():
    full, generator = interview(20_000, 1)[0], np.random.default_rng(2)
    chance = np.where(full[["sad"]] > 0, 0.5, 0.15) * [0, 1, 1, 1, 1]
    fit = sl.fit_ising(full.mask(generator.random(full.shape) < chance), "logistic", missing="impute")
    # About three standard errors.
    np.testing.assert_allclose(fit.coupling, COUPLING, atol=0.05)
    np.testing.assert_allclose(fit.means, full.mean(), atol=0.012)


def test_imputed_answers_are_no_evidence():
    false_edges = 0
    for seed in range(20):
        full = interview(1500, seed)[0]
        noise = pd.Series(np.random.default_rng([seed, 1]).choice([-1, 1], 150))
        fit = sl.fit_ising(full.assign(noise=noise), missing="impute")
        false_edges += np.count_nonzero(fit.coupling["noise"])
    # Of 100 pairs. Counting every row as seen gives about 40.
    assert false_edges <= 4
    fit = sl.fit_ising(full.assign(noise=noise), "logistic", missing="impute")
    with pytest.raises(ValueError, match=r"imputed.*bootstrap"):
        fit.conf_int()
    spread = fit.bootstrap(40, rng=0).couplings.std()
    assert spread["sad", "noise"] > 2 * spread["sad", "tired"]


def test_a_pair_that_the_data_cannot_tell_of_is_named():
    full = interview(3000, 0)[0]
    with pytest.warns(UserWarning, match="'tired' never varies in the rows that answer 'impaired'"):
        fit = sl.fit_ising(full.assign(impaired=full["impaired"].where(full["tired"] > 0)), missing="impute")
    assert fit.coupling.loc["tired", "impaired"] == 0
    assert fit.coupling.loc["tired", "sleepless"] == pytest.approx(0.4, abs=0.08)


@pytest.mark.parametrize("rows", [60, 600, 20_000])
@pytest.mark.filterwarnings("ignore:Separation", "ignore:Left out")
def test_gaps_that_fall_at_random_are_dropped(rows):
    for seed in range(5):
        holed = interview(rows, seed)[0].mask(np.random.default_rng([seed, 1]).random((rows, 5)) < 0.05)
        assert sl.fit_ising(holed).rows_used == len(holed.dropna())


@pytest.fixture
def scores(survey):
    """The survey on a scale of 0 to 3, on which 2 and 3 are +1."""
    return survey + 1 + np.random.default_rng(0).integers(0, 2, survey.shape)


@pytest.mark.parametrize("codes", [[7, 9], [9], [99], [-99], [-9, -8], [-99, 999], [77, 88, 99], [100]])
def test_codes_apart_from_the_scale_are_refused_until_declared(survey, scores, codes):
    scores.loc[: len(codes) - 1, ["sad", "numb"]] = np.array(codes)[:, None]
    with pytest.raises(ValueError, match=rf"'sad' holds {codes[0]}.*So does 'numb'.*missing_values=\[-?\d"):
        sl.fit_ising(scores, threshold=2)
    same(sl.fit_ising(scores, threshold=2, missing_values=codes), sl.fit_ising(survey[len(codes) :]))
    with pytest.raises(ValueError, match="'numb' holds"):
        sl.fit_ising(scores, threshold=2, missing_values={"sad": codes})
    assert sl.fit_ising(scores, threshold=2, missing_values=[]).rows_used == 600


def test_codes_are_refused_however_the_scale_is_cut(scores):
    scores.loc[:1, "sad"] = 7, 9
    for options in ({"positive": [2, 3]}, {"threshold": 2, "missing_values": 7}):
        with pytest.raises(ValueError, match=r"missing_values=\[7, 9\]"):
            sl.fit_ising(scores, **options)
    with pytest.raises(ValueError, match="holds 7, 9"):
        sl.sign_test(scores["sad"], nx.path_graph(600), threshold=2)


@pytest.mark.parametrize(
    "scale", [[1, 2, 4, 5], [0, 25, 50, 75, 100], [-2, -1, 1, 2], [-3, -1, 1, 3], range(1, 10), [1, 3, 5, 7, 9], [0, 9]]
)
def test_a_scale_with_gaps_of_its_own_is_not_refused(survey, scale):
    column = np.random.default_rng(0).choice(scale, 600)
    assert sl.fit_ising(survey.assign(sad=column), threshold={"sad": scale[-1]}).rows_used == 600


def test_the_thin_tail_of_a_count_is_not_refused(survey):
    counts = np.repeat([0, 1, 2, 3, 4, 5, 7, 9], [200, 200, 120, 50, 22, 5, 2, 1])
    assert sl.fit_ising(survey.assign(sad=counts), threshold={"sad": 2}).rows_used == 600


def test_ordered_categories_are_cut_at_a_level(survey, scores):
    levels = ["Never", "Rarely", "Often", "Always", "Refused"]
    scores.iloc[0, 0] = 4
    words = scores.apply(pd.Categorical.from_codes, categories=levels, ordered=True)
    with pytest.raises(ValueError, match=r"'sad' holds 'refused'.*missing_values"):
        sl.fit_ising(words, threshold="often")
    fit = sl.fit_ising(words, threshold="often", missing_values="Refused")
    same(fit, sl.fit_ising(survey[1:]))
    assert fit.coding["sad"] == "+1 is 'often', 'always', −1 is 'never', 'rarely'"
    with pytest.raises(ValueError, match=r"'never', 'rarely'.*2 is not one of them"):
        sl.fit_ising(words[1:], threshold=2)
    # The numbers that an SPSS or Stata file gives its labels.
    words.attrs["value_labels"] = {name: dict(zip([1, 2, 3, 4, 9], levels, strict=True)) for name in words}
    same(sl.fit_ising(words, threshold=3, missing_values=9), fit)


def worded(scores, last):
    """Return the scores as ordered words, with this one after the scale in the first row."""
    scores.iloc[0, 0] = 4
    return scores.apply(
        pd.Categorical.from_codes, categories=["Never", "Rarely", "Often", "Always", last], ordered=True
    )


@pytest.mark.parametrize("options", [{"threshold": "often"}, {"threshold": 3}, {"positive": ["often", "always"]}])
def test_a_label_in_any_language_is_a_code_if_its_number_is(survey, scores, options):
    words = worded(scores, "Keine Angabe")
    labels = dict(zip([1, 2, 3, 4, 9], words["sad"].cat.categories, strict=True))
    words.attrs["value_labels"] = dict.fromkeys(words, labels)
    with pytest.raises(ValueError, match=r"'sad' holds 'keine angabe'"):
        sl.fit_ising(words, **options)
    for code in (9, "keine angabe"):
        same(sl.fit_ising(words, **options, missing_values=[code]), sl.fit_ising(survey[1:]))


@pytest.mark.parametrize("word", ["DK", "Don't know / Refused", "Refused to answer", "Skipped", "Not sure"])
def test_words_for_no_answer_do_not_count_as_the_top_of_a_scale(scores, word):
    with pytest.raises(ValueError, match="set apart from its scale"):
        sl.fit_ising(worded(scores, word), threshold="often")


def test_doubt_may_be_the_middle_of_a_scale(survey, scores):
    words = scores.apply(pd.Categorical.from_codes, categories=["Never", "Not sure", "Often", "Always"], ordered=True)
    same(sl.fit_ising(words, threshold="often"), sl.fit_ising(survey))


@pytest.mark.parametrize(("answer", "code", "threshold"), [(0, 9, None), (0, -99, None), (1, 99, 2)])
def test_a_code_is_refused_where_every_answer_is_the_same(survey, answer, code, threshold):
    data = survey.assign(sad=np.where(np.arange(600) < 8, code, answer))
    with pytest.raises(ValueError, match=f"'sad' holds {code}, set apart"):
        sl.fit_ising(data, threshold={"sad": threshold})
    assert sl.fit_ising(data, threshold={"sad": threshold}, missing_values=[]).rows_used == 600


@pytest.mark.parametrize("method", ["lasso", "logistic"])
def test_a_column_whose_rarer_value_occurs_once_is_left_out(survey, method):
    with pytest.warns(UserWarning, match="Left out 'rare', whose rarer value occurs only once"):
        fit = sl.fit_ising(survey.assign(rare=np.arange(600) != 3), method)
    same(fit, sl.fit_ising(survey, method))


@pytest.mark.parametrize("nodes", [[3, 1, 0, 2], ["d", "b", "a", "c"], [(1, 0), (0, 0), (0, 1), (1, 1)]])
def test_a_models_history_keeps_its_nodes(nodes):
    truth = sl.IsingDistribution(nx.path_graph(nodes), coupling=0.4)
    model = sl.SpinModel(truth, collect_every=5, rng=0)
    model.run(10_000)
    history = model.datacollector.to_xarray()
    for data in (model, history, history["spin"], history["spin"].T, model.datacollector.get_agent_vars_dataframe()):
        fit = sl.fit_ising(data)
        assert (fit.nodes, fit.notes) == (nodes, [])
        np.testing.assert_allclose(fit.coupling, truth.coupling.toarray(), atol=0.1)


def test_a_history_that_is_no_sample_of_the_nodes_says_so():
    model = sl.SpinModel(sl.IsingDistribution(nx.cycle_graph(4), coupling=0.6), rng=0)
    model.run(500)
    with pytest.warns(UserWarning, match="AgentID|collect_every|Separation"):
        notes = sl.fit_ising(model.datacollector.get_agent_vars_dataframe()["spin"].unstack()).notes
    assert "AgentID" in notes[0]
    assert "Raise collect_every" in notes[1]

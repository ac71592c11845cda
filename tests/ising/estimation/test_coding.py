import numpy as np
import pandas as pd
import pytest

import mesa_sociallearn as sl


def same(fit, expected):
    pd.testing.assert_frame_equal(fit.coupling, expected.coupling, atol=1e-9)
    pd.testing.assert_series_equal(fit.field, expected.field, atol=1e-9)


@pytest.mark.parametrize(
    ("down", "up", "positive", "coding"),
    [
        (0, 1, None, "+1 is 1, −1 is 0"),
        (1, 2, None, "+1 is 2, −1 is 1"),
        (False, True, None, "+1 is True, −1 is False"),
        ("no", "yes", None, "+1 is 'yes', −1 is 'no'"),
        ("N", "Y", None, "+1 is 'y', −1 is 'n'"),
        (" 9", "10 ", None, "+1 is 10, −1 is 9"),
        ("well", "Ill", "ill", "+1 is 'ill', −1 is 'well'"),
        (2, 1, 1, "+1 is 1, −1 is 2"),
        ("yes", "no", "No", "+1 is 'no', −1 is 'yes'"),
    ],
)
def test_every_coding_gives_the_same_fit_and_is_reported(survey, down, up, positive, coding):
    fit = sl.fit_ising(survey.map({-1: down, 1: up}.get), positive=positive)
    same(fit, sl.fit_ising(survey))
    assert fit.coding["sad"] == coding
    assert coding in fit.summary()


@pytest.mark.parametrize("dtype", ["Int64", "boolean", "category", "uint8", "float32", "string", "object"])
def test_pandas_types_are_read_alike(survey, dtype):
    same(sl.fit_ising(((survey + 1) // 2).astype(dtype)), sl.fit_ising(survey))


def test_case_and_stray_spaces_do_not_matter(survey):
    generator = np.random.default_rng(0)
    spellings = {1: ["yes", "Yes", " YES ", "y", "yes\u00a0"], -1: ["no", "No ", "NO", "n"]}
    same(sl.fit_ising(survey.map(lambda spin: str(generator.choice(spellings[spin])))), sl.fit_ising(survey))


@pytest.mark.parametrize("name", ["ID", "subject_id", "Unnamed: 0", "code"])
@pytest.mark.parametrize("text", [False, True])
def test_an_id_column_is_set_aside_even_under_a_threshold(survey, name, text):
    labelled = survey.copy()
    labelled.insert(0, name, [f"p{row}" if text else row for row in range(len(survey))])
    fit = sl.fit_ising(labelled, threshold=1)
    same(fit, sl.fit_ising(survey))
    assert f"Set aside as row labels: {name!r}" in fit.summary()


def test_a_binary_column_with_an_id_like_name_is_a_node(survey):
    assert "case" in sl.fit_ising(survey.rename(columns={"sad": "case"})).nodes


def test_a_threshold_cuts_scores_at_and_above_it(survey):
    scores = survey.where(survey < 0, 3) + np.random.default_rng(0).integers(0, 3, survey.shape)
    same(sl.fit_ising(scores, threshold=3), sl.fit_ising(survey))
    same(sl.fit_ising(survey.assign(sad=scores["sad"]), threshold={"sad": 3}), sl.fit_ising(survey))


def test_several_words_can_mean_plus_one(survey):
    words = np.where(survey["sad"] > 0, np.resize(["often", "always"], 600), np.resize(["never", "rarely"], 600))
    same(sl.fit_ising(survey.assign(sad=words), positive={"sad": ["often", "always"]}), sl.fit_ising(survey))


@pytest.mark.parametrize("gap", [np.nan, None, pd.NA, "", " NA "])
def test_incomplete_rows_are_dropped_and_counted(survey, gap):
    holed = survey.astype(object)
    holed.iloc[[0, 1], [2]] = gap
    holed.iloc[[1, 2], [4]] = gap
    fit = sl.fit_ising(holed, threshold=0)
    same(fit, sl.fit_ising(survey[3:]))
    assert (fit.rows_used, fit.rows_dropped) == (597, 3)
    assert "597 of 600 (3 dropped" in fit.summary()
    with pytest.raises(ValueError, match=r"3 of 600 rows have missing values.*'tense', 'angry'"):
        sl.fit_ising(holed, missing="error")


def test_losing_most_rows_is_a_warning(survey):
    with pytest.warns(UserWarning, match="Only 200 of 600 rows"):
        sl.fit_ising(survey.assign(sad=survey["sad"][:200]))


@pytest.mark.parametrize("method", ["lasso", "logistic", "sparsitron"])
@pytest.mark.parametrize(
    ("column", "message"),
    [
        (lambda data: 1, r"Constant.*'extra'.*Leave it out"),
        (lambda data: "no", r"Constant.*'extra'"),
        (lambda data: np.nan, "'extra' is empty"),
        (lambda data: data["sad"], "'sad' and 'extra' are duplicates"),
        (lambda data: -data["sad"], "'sad' and 'extra' are exact opposites"),
        (lambda data: np.resize([0, 1, 9], 600), "'extra' is not binary: it holds 0, 1, 9.*threshold"),
        (lambda data: np.resize(["yes", "no", "maybe"], 600), "'extra' is not binary.*'maybe'"),
        (lambda data: np.resize(["cat", "dog"], 600), "'extra' holds 'cat', 'dog'.*positive"),
        (lambda data: np.resize([0, np.inf], 600), "'extra' holds an infinite value"),
    ],
)
def test_a_bad_column_is_named(survey, method, column, message):
    with pytest.raises(ValueError, match=message):
        sl.fit_ising(survey.assign(extra=column), method)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"method": "laso"}, "Did you mean 'lasso'"),
        ({"penalty": "l2"}, "penalty is an option of the method 'logistic'"),
        ({"method": "logistic", "strength": 1}, "needs a penalty"),
        ({"method": "logistic", "penalty": "l1", "strength": -1}, "strength must be"),
        ({"gamma": float("nan")}, "gamma must be"),
        ({"rule": "xor"}, "Unknown rule"),
        ({"positive": "ill"}, "'ill', which the data do not hold"),
        ({"threshold": {"sadd": 1}}, "Did you mean 'sad'"),
        ({"threshold": "high"}, "threshold must be"),
        ({"missing": "guess"}, "Unknown policy"),
    ],
)
def test_bad_options_are_refused(survey, options, message):
    with pytest.raises(ValueError, match=message):
        sl.fit_ising(survey, **options)


@pytest.mark.parametrize("data", [[1, -1, 1], "survey.csv", [[1], [-1]], np.empty((0, 3)), pd.DataFrame(), None])
def test_what_is_not_a_table_of_samples_is_refused(data):
    with pytest.raises(ValueError, match=r"2-D array|at least two"):
        sl.fit_ising(data)

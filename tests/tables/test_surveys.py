"""Exports of survey tools and statistics packages."""

import io
import re
import sys
import zipfile
from functools import partial

import numpy as np
import pandas as pd
import pytest

from mesa_sociallearn import read_graph, read_table
from tests.tables.advice import follow
from tests.tables.helpers import workbook

pytestmark = pytest.mark.filterwarnings("error")
SCALE = {1: "never", 2: "rarely", 3: "often", 4: "always"}
ANSWERS = pd.DataFrame({"id": [11.0, 12, 13, 14], "sad": [3.0, 1, 9, 3], "age": [0, 41.5, 30, 28], "zip": ["007"] * 4})
SAD = pd.Categorical(["often", "never", None, "often"], list(SCALE.values()), ordered=True)
QUALTRICS = [
    ["StartDate", "ResponseId", "Q1", "Q2"],
    ["Start Date", "Response ID", 'Do you "worry",\nat night?', "Tired?"],
    [
        '{"ImportId":"startDate","timeZone":"Z"}',
        '{"ImportId":"_recordId"}',
        '{"ImportId":"QID1"}',
        '{"ImportId":"QID2"}',
    ],
]


@pytest.fixture
def pyreadstat():
    return pytest.importorskip("pyreadstat")


@pytest.mark.parametrize("rows", [1, 2, 30])
@pytest.mark.parametrize("form", ["csv", "tsv", "xlsx"])
def test_qualtrics_questions_are_no_answers(write, rows, form):
    answers = [["2024-01-01 10:00:00", f"R_{row}", 1 + row % 2, 2] for row in range(rows)]
    text = pd.DataFrame(QUALTRICS + answers).to_csv(sep="\t" if form == "tsv" else ",", header=False, index=False)
    frame = read_table(
        write({"csv": text, "tsv": text.encode("utf-16"), "xlsx": workbook(A=QUALTRICS[:2] + answers)}[form])
    )
    assert frame[["Q1", "Q2"]].reset_index().to_numpy().tolist() == [row[1:] for row in answers]


def check_survey(frame):
    assert (frame.index.tolist(), frame["age"].tolist(), set(frame["zip"])) == (
        [11, 12, 13, 14],
        [0, 41.5, 30, 28],
        {"007"},
    )
    pd.testing.assert_extension_array_equal(frame["sad"].array, SAD)


@pytest.mark.parametrize("missing", [[9], [{"lo": 7, "hi": 9}]])
def test_spss_labels_and_declared_codes(tmp_path, write, pyreadstat, missing):
    labels = {"sad": {9: "refused", **SCALE}, "age": {0: "under one"}}
    pyreadstat.write_sav(ANSWERS, path := tmp_path / "a", variable_value_labels=labels, missing_ranges={"sad": missing})
    check_survey(frame := read_table(path))
    assert frame.attrs["value_labels"] == {"sad": SCALE}
    graph = read_graph(write("11 12\n"), "both", nodes=path)
    assert graph.attributes["sad"] == ["often", "never", None, "often"]


def test_stata_labels_and_lettered_codes(tmp_path, pyreadstat):
    answers = ANSWERS.assign(sad=pd.Series([3, 1, "a", 3], dtype=object))
    about = {"variable_value_labels": {"sad": {**SCALE, "a": "refused"}}, "missing_user_values": {"sad": ["a"]}}
    pyreadstat.write_dta(answers, tmp_path / "a", **about)
    check_survey(read_table(tmp_path / "a"))


@pytest.mark.parametrize("version", [114, 118])
@pytest.mark.parametrize("missing", [9, "Refused"])
def test_an_undeclared_code_is_named_by_its_number_or_its_label(tmp_path, pyreadstat, version, missing):
    labels = {"sad": {**SCALE, 9: "refused"}}
    ANSWERS.astype({"sad": int}).to_stata(tmp_path / "a", write_index=False, value_labels=labels, version=version)
    check_survey(read_table(tmp_path / "a", missing=[missing]))


def test_sas_transport_keeps_its_zeros(tmp_path, pyreadstat):
    pyreadstat.write_xport(ANSWERS.replace({9: np.nan}), tmp_path / "a", file_format_version=5)
    np.testing.assert_array_equal(read_table(tmp_path / "a")[["sad", "age"]].T, [[3, 1, np.nan, 3], [0, 41.5, 30, 28]])


def test_parquet_keeps_its_index_and_ordered_categories(write):
    check_survey(read_table(write(ANSWERS.assign(sad=SAD).set_index("id").to_parquet())))


def test_a_missing_extra_is_named(write, monkeypatch):
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(ValueError, match=r"pip install \"mesa-sociallearn\[surveys\]\""):
        read_table(write(b"$FL2@(#) IBM SPSS STATISTICS"))


@pytest.mark.parametrize(
    ("text", "cause", "choice", "expected"),
    [
        ("a\n16\n-99\n90\n", "Line 3 has -99 in column 'a'", {"missing": ["-99"]}, [16, np.nan, 90]),
        ("a;b\n0,5;1\n-99,0;1\n-1,5;0\n", "Line 3 has -99", {"missing": ["-99"]}, [0.5, np.nan, -1.5]),
        ("a\n16\n999\n90\n", "999", {"missing": [""]}, [16, 999, 90]),
    ],
)
def test_a_code_for_no_answer_is_not_taken_for_a_number(write, text, cause, choice, expected):
    np.testing.assert_array_equal(follow(partial(read_table, write(text)), cause, choice)["a"], expected)


def test_declaring_one_code_does_not_let_another_pass(write):
    read = partial(read_table, write("a,b\n1,999\n-99,2\n3,4\n"), missing=[-99])
    assert follow(read, "999", {"missing": ["-99", "999"]}).sum().tolist() == [4, 6]


def test_qualtrics_column_names_are_never_a_title(write):
    text = pd.DataFrame([["ANSWER", "Q1", "Q2"], *(row[1:] for row in QUALTRICS[1:]), ["R_1", 1, 2]])
    assert read_table(write(text.to_csv(header=False, index=False))).to_dict("list")["Q1"] == [1]


@pytest.mark.parametrize(
    "values", [[1000, 1001, 999], [299, 399, 999], [9990, 9991, 9999], [-60, -62, -99], [-1013, -1010, -999]]
)
def test_measurements_that_end_in_nines_are_numbers(write, values):
    assert read_table(write("a\n" + "\n".join(map(str, values))))["a"].tolist() == values


def test_nines_within_a_columns_range_are_numbers(write):
    assert read_table(write("a,b\n999,-99\n700,-80\n20,15\n")).sum().tolist() == [1719, -164]


@pytest.mark.parametrize(
    ("text", "ids", "columns"),
    [
        ("Vertex,Degree,ID\nann,1,3\nbob,2,4\ncy,1,5\n", ["ann", "bob", "cy"], 2),
        ("seat,bio_id,born\n9,,1950\n7,K1,1961\n3,M7,1944\n", [0, 1, 2], 3),
        ("id,a\n1e+05,1\n100001,0\n", [100_000, 100_001], 1),
        ("cost,a\n$5,1\n$6,0\n$7,0\n", [0, 1, 2], 2),
    ],
)
def test_the_column_of_ids(write, text, ids, columns):
    frame = read_table(write(text))
    assert (frame.index.tolist(), frame.shape[1]) == (ids, columns)


@pytest.mark.parametrize(("cells", "options"), [("(0.5) (1.5) (2)", {}), ("5% 6% 7%", {"text": False})])
def test_numbers_in_another_dress_are_named_by_line_and_column(write, cells, options):
    with pytest.raises(ValueError, match=r"Line 2 has .* in column 'a', where a number belongs"):
        read_table(write("a,b\n" + "".join(f"{cell},1\n" for cell in cells.split())), **options)


@pytest.mark.parametrize(("saved", "value"), [("><f>1+1</f><v>2</v>", 2), (' t="str"><f>1+1</f><v></v>', np.nan)])
def test_a_formula_gives_the_value_saved_with_it(write, saved, value):
    def with_value(saved):
        book, content = zipfile.ZipFile(io.BytesIO(workbook(A=[["a", "b"], [1, "=1+1"], [0, 5]]))), io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name in book.namelist():
                archive.writestr(name, re.sub(r"><f>1\+1</f><v ?(/>|></v>)", saved, book.read(name).decode()))
        return write(content.getvalue())

    np.testing.assert_array_equal(read_table(with_value(saved))["b"], [value, 5])
    with pytest.raises(ValueError, match="formula in B2 has no saved value"):
        read_table(with_value("><f>1+1</f><v>0</v>"))


def test_a_large_table_reads_as_a_small_one(write):
    rng = np.random.default_rng(0)
    kinds = {"n": rng.integers(-5, 500, 120_000), "x": rng.normal(size=120_000).round(3)}
    frame = pd.DataFrame(kinds | {"w": rng.choice(["a b", "c,d", "e"], 120_000), "d": rng.integers(2, size=120_000)})
    frame.loc[119_000, ["x", "w"]] = np.nan
    pd.testing.assert_frame_equal(read_table(write(frame.to_csv(index=False))), frame)
    with pytest.raises(ValueError, match="Line 120003 has 'x' in column 'n'"):
        read_table(write(frame.to_csv(index=False) + "# late\nx,1,e,1\n"))


@pytest.mark.parametrize(("last", "values"), [("7,0", [7, 0]), ("12,", [12, np.nan]), ("3,.", [3, np.nan])])
def test_a_table_of_digits_may_end_in_something_else(write, last, values):
    np.testing.assert_array_equal(read_table(write(f"a,b\n1,0\n{last}\n")), [[1, 0], values])


@pytest.mark.parametrize(("index", "ids"), [([30, 10, 20], [30, 10, 20]), ([0, 0, 1], [0, 1, 2]), (list("xyz"),) * 2])
def test_a_parquet_files_index_is_its_ids(tmp_path, index, ids):
    pd.DataFrame({"a": [1, 0, 1]}, index).to_parquet(tmp_path / "votes.parquet")
    assert read_table(tmp_path / "votes.parquet").to_dict() == {"a": dict(zip(ids, [1, 0, 1], strict=True))}

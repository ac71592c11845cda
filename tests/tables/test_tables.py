import numpy as np
import pandas as pd
import pytest

from mesa_sociallearn import read_table
from mesa_sociallearn.core.output import write_csv
from mesa_sociallearn.tables.reader import find_column
from tests.tables.helpers import workbook

CLEAN = "id,smokes,café,age\nr1,yes,1.5,31\nr2,no,,45\nr3,yes,0.25,28\n"
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")
EXPECTED = pd.DataFrame(
    {"smokes": ["yes", "no", "yes"], "café": [1.5, np.nan, 0.25], "age": [31, 45, 28]}, index=["r1", "r2", "r3"]
)
ROWS = [["id", *EXPECTED], ["r1", "Yes", 1.5, 31.0], ["r2", "No", None, "45"], ["r3", "Yes ", 0.25, 28]]
SAME = {
    "clean": CLEAN,
    "excel in europe": EUROPEAN.replace("\n", "\r\n").encode("cp1252"),
    "excel unicode text": CLEAN.replace(",", "\t").encode("utf-16"),
    "spss": EUROPEAN.replace(";;", "; ;").encode("utf-8-sig"),
    "spss through excel": CLEAN.replace(",,", ",#NULL!,"),
    "stata": CLEAN.replace(",,", ",.,"),
    "r table": '"smokes" "café" "age"\n"r1" "yes" 1.5 31\n"r2" "no" NA 45\n"r3" "yes" 0.25 28\n',
    "unnamed ids": CLEAN.removeprefix("id"),
    "row numbers beside ids": "".join(
        f"{n or ''},{line}\n" for n, line in enumerate(CLEAN.replace("id", "name").split())
    ),
    "ids of a form": CLEAN.replace("id", "#"),
    "ids named otherwise": CLEAN.replace("id", "Pupil"),
    "ids last": "smokes,café,age,Respondent ID\nyes,1.5,31,r1\nno,,45,r2\nyes,0.25,28,r3\n",
    "case and spaces": CLEAN.replace("r1,yes", "r1, YES ").replace("no", "No").replace(",age", ", age "),
    "title and comments": "Wave 2, spring\n\n# checked\n" + CLEAN.replace("id", "Pupil") + "\n,,,\n",
    "group names above": ",habits,,about\n" + CLEAN,
    "totals": CLEAN + "Total,,1.75,104\n",
    "separator after rows only": CLEAN.replace("\n", ",\n").replace("age,", "age"),
    "xlsx": workbook(Data=[[], [None, "Survey"], [], *([None, *row] for row in ROWS)]),
}


@pytest.mark.parametrize("form", SAME)
def test_every_form_gives_the_clean_files_table(write, form):
    pd.testing.assert_frame_equal(read_table(write(SAME[form])), EXPECTED, check_names=False)


@pytest.mark.parametrize(
    ("text", "columns", "rows"),
    [
        ("1,0,1\n0,0,1\n", [0, 1, 2], 2),
        ("0.5 1.5\n2.5 1\n", [0, 1], 2),
        ("yes,no\nno,yes\nno,no\n", [0, 1], 3),
        ("no,yes\nyes,yes\nno,no\n", [0, 1], 3),
        ("-,+\n+,+\n-,-\n", [0, 1], 3),
        ("NA,no\nyes,yes\nno,yes\n", [0, 1], 3),
        ("1,-1\n1,1\n-1,-1\n1,1\n", [0, 1], 4),
        ("0,1,2\n1,-1,1\n1,1,1\n-1,1,1\n", [0, 1, 2], 3),
        ("7,3\n0.5,1.5\n0.25,-1.5\n", [7, 3], 2),
        ("step,1,2\n1,4,0\n2,3,1\n", [1, 2], 2),
        ("007,7,x\n1,1,1\n", ["007", "7", "x"], 1),
        ("# a b\n1.5 2.5\n", ["a", "b"], 1),
        ("spin\n1\n-1\n", ["spin"], 2),
        ("a,b\nyes,no\nNA,no\nno,yes\n", ["a", "b"], 3),
        ("My class survey\n\nq1 q2 q3\n1 0 1\n0 0 1\n", ["q1", "q2", "q3"], 2),
    ],
)
def test_the_header_is_told_from_the_data(write, text, columns, rows):
    frame = read_table(write(text))
    assert (frame.columns.tolist(), len(frame)) == (columns, rows)


@pytest.mark.parametrize(
    ("text", "cause", "option", "expected"),
    [
        ("1,2\n4,0\n3,1\n", "header=True", {"header": True}, {1: [4, 3], 2: [0, 1]}),
        ("0,1\n1,1\n0,0\n1,0\n", "header=False", {"header": False}, {0: [0, 1, 0, 1], 1: [1, 1, 0, 0]}),
        ("a;b\n1,250;1\n", "decimal=", {"decimal": ","}, {"a": [1.25], "b": [1]}),
        ("a\n1\n2\nrefused\n", "Line 4.*missing=", {"missing": ["Refused"]}, {"a": [1, 2, np.nan]}),
        ("a\n1\n2\n3b\n", "Line 4.*text=", {"text": ["A"]}, {"a": ["1", "2", "3b"]}),
        ("Q1,Q2\nSmoke?,Drink?\n1,0\n0,0\n", "Line 2.*skip=1", {"skip": 1}, {"Smoke?": [1, 0], "Drink?": [0, 0]}),
        ("id,a\n1,0\n2,0\n3,0\n3,1\n", "Line 5 repeats", {"index": False}, {"id": [1, 2, 3, 3], "a": [0, 0, 0, 1]}),
    ],
)
def test_an_ambiguous_table_is_refused_with_the_option_that_settles_it(write, text, cause, option, expected):
    with pytest.raises(ValueError, match=rf"input\.txt: .*{cause}"):
        read_table(write(text))
    pd.testing.assert_frame_equal(read_table(write(text), **option), pd.DataFrame(expected))


@pytest.mark.parametrize(
    ("text", "cause"), [("a,a\n1,0\n", "'a' more than once"), ("a,b\n", "no rows"), ("a,b\n1,0\n1\n0,1\n", "Line 3")]
)
def test_faults_are_named(write, text, cause):
    with pytest.raises(ValueError, match=rf"input\.txt: .*{cause}"):
        read_table(write(text))


def test_another_column_settles_the_decimal_mark(write):
    assert read_table(write("a;b\n1,250;0,5\n")).loc[0].tolist() == [1.25, 0.5]
    assert read_table(write("a\tb\n1.250\t0,5\n")).loc[0].tolist() == [1250, 0.5]


def test_a_numeric_code_can_be_missing(write):
    assert read_table(write("a,b\n1,-99\n0,1\n"), missing=[-99])["b"].isna().tolist() == [True, False]


def test_ids_are_labelled_as_nodes_are(write):
    assert read_table(write("node,a\n2,1\n1,0\n")).index.tolist() == [2, 1]
    assert read_table(write("node,a\n007,1\nNA,0\n")).index.tolist() == ["007", "NA"]


@pytest.mark.parametrize("encoding", ["utf-8", "cp1251"])
def test_a_short_file_in_another_script_is_not_garbled(write, encoding):
    path = write("Ж,b\n1,0\n".encode(encoding))
    assert read_table(path, encoding=None if encoding == "utf-8" else encoding).columns.tolist() == ["Ж", "b"]


def test_labels_written_for_a_spreadsheet_come_back(tmp_path):
    write_csv(pd.DataFrame({"node": ["=a", "@b"], "+c": [1, 0]}), tmp_path / "out.csv")
    frame = read_table(tmp_path / "out.csv")
    assert (frame.index.tolist(), frame.columns.tolist()) == (["=a", "@b"], ["+c"])


def test_a_column_is_found_in_any_case():
    frame = pd.DataFrame(columns=["Has job", "a", "A", 7])
    assert [find_column(frame, name) for name in (" has_JOB", "A", "7")] == ["Has job", "A", 7]
    with pytest.raises(ValueError, match="Did you mean 'Has job'"):
        find_column(frame, "has jbo")

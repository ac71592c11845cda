"""How results show themselves in a notebook."""

import pickle

import pandas as pd
import pytest

import mesa_sociallearn as sl
from tests.ising.estimation.one_sample.test_adjustments import villages

DATA = pd.DataFrame(sl.IsingDistribution(sl.star(2), 0.5).sample(400, rng=0), columns=["<b>", "$x$", "c"])


def regression():
    links, people = villages(4, 30, 3, 0.05)
    return sl.fit_network_logit(links, people["adopts"], {"<b>": people["x"]})


LABELLED = {
    "fit": lambda: sl.fit_ising(DATA),
    "summary": lambda: pickle.loads(pickle.dumps(sl.fit_ising(DATA).summary(1))),
    "bootstrap": lambda: sl.fit_ising(DATA).bootstrap(4, rng=0),
    "comparison": lambda: sl.compare_ising(DATA[:200], DATA[200:], 4, rng=0),
    "regression": regression,
}


@pytest.mark.parametrize("case", LABELLED)
def test_a_result_is_a_table_in_which_labels_stay_text(case):
    shown = LABELLED[case]()._repr_html_()
    assert "<th>&lt;b&gt;</th>" in shown
    assert "<b>" not in shown


def test_the_other_results_show_their_numbers():
    fit = sl.fit_ising(DATA)
    for result, word in (
        (fit.check(), "largest_gap"),
        (fit.stability(10, rng=0), "closeness"),
        (fit.recovery(100, 2, rng=0), "sensitivity"),
        (regression().counterfactual({"<b>": 1}), "<th>change</th>"),
        (sl.sign_test([1] * 20, assume="no-field"), "Sign of the coupling: positive"),
    ):
        assert word in result._repr_html_()
    assert repr(fit.distribution.exact()) == "<Exact answers over 8 states of 3 nodes>"


def test_showing_a_fit_does_not_work_out_its_fields():
    fit = sl.fit_ising(DATA)
    fit._repr_html_()
    assert fit._matched is None

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from mesa_sociallearn.core import elementary, noise
from mesa_sociallearn.core.compiled import kernel
from mesa_sociallearn.core.output import atomic_path, check_output, write_csv
from mesa_sociallearn.core.threads import parallel_map, thread_count, use_threads


@kernel
def evaluate(x, out):
    for position in range(len(x)):
        out[0, position], out[1, position] = elementary.exp(x[position]), elementary.log(abs(x[position]))


@kernel
def draw(key, words, normals):
    for position in range(len(words)):
        words[position] = noise.bits(key, position)
        normals[position] = noise.normal(words[position])


def test_exp_and_log_agree_with_numpy():
    x = np.concatenate([np.linspace(-707, 708, 10_000), np.logspace(-300, 0, 1000), [0, -800, 800, -np.inf]])
    out = np.empty((2, len(x)))
    evaluate(x, out)
    with np.errstate(all="ignore"):
        assert_allclose(out[0], np.exp(x), rtol=1e-15)
        assert_allclose(out[1, :-1], np.log(np.abs(x[:-1])), rtol=1e-15)


def test_the_generator_is_splitmix64_and_its_normals_are_normal():
    words, normals = np.empty(10**6, np.uint64), np.empty(10**6)
    draw(np.uint64(0), words, normals)
    # The published first outputs for seed 0.
    assert words[:3].tolist() == [0xE220A8397B1DCDAF, 0x6E789E6AA1B965F4, 0x06C45D188009454F]
    edges = np.array([-np.inf, *np.linspace(-4, 4, 81), np.inf])
    assert stats.chisquare(np.histogram(normals, edges)[0], 10**6 * np.diff(stats.norm.cdf(edges))).pvalue > 1e-4


def test_parallel_map_keeps_order_does_not_nest_and_passes_errors_on():
    with use_threads(3):
        assert parallel_map(lambda item: (item, thread_count()), range(50)) == [(item, 1) for item in range(50)]
        with pytest.raises(ZeroDivisionError):
            parallel_map(lambda item: 1 / (item - 7), range(50))


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path):
    target = tmp_path / "out.csv"
    target.write_text("old")

    def fail():
        with atomic_path(target) as draft:
            draft.write_text("half")
            raise OSError("disk full")

    with pytest.raises(OSError, match="disk full"):
        fail()
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]
    with pytest.raises(ValueError, match="is an input"):
        check_output(target, tmp_path / "." / "out.csv")


def test_formulas_in_a_csv_stay_text_and_numbers_stay_numbers(tmp_path):
    write_csv(pd.DataFrame({"=label": ["=1+1", "plain"], "value": [-1.5, 2]}), tmp_path / "out.csv")
    assert (tmp_path / "out.csv").read_text().splitlines() == ["'=label,value", "'=1+1,-1.5", "plain,2.0"]

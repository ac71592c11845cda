"""What ``core/compiled.py`` relies on that Numba does not document. A failure here says what a new Numba changed."""

import re
import runpy
from pathlib import Path
from typing import NamedTuple

import numba
import numpy as np
import pytest
from numba.core import event
from numba.extending import intrinsic

from mesa_sociallearn.core import compiled

PACKAGE = Path(compiled.__file__).parents[1]
CHANGED = f"Numba {numba.__version__} has changed; adapt core/compiled.py: "


def test_no_other_file_uses_numbas_private_names():
    private = re.compile(r"numba\.(core|np|cpython)|\b(_nrt|_cache_file|no_c\w+_wrapper|instance_class|make_array)\b")
    assert [path.name for path in PACKAGE.rglob("*.py") if private.search(path.read_text("utf-8"))] == ["compiled.py"]


def test_every_shared_helper_is_in_the_fingerprint():
    helpers = {path for path in (PACKAGE / "core").glob("*.py") if "from .compiled " in path.read_text("utf-8")}
    assert helpers <= set(compiled.SHARED_SOURCES)


def test_a_cached_kernel_is_compiled_again_only_when_a_file_beside_it_changes(tmp_path):
    source = tmp_path / "doubling.py"
    source.write_text("from mesa_sociallearn.core.compiled import kernel\n@kernel\ndef double(x):\n    return 2 * x\n")

    def compiles():
        compiled._fingerprint.cache_clear()
        with event.install_recorder("numba:compile") as recorder:
            assert runpy.run_path(str(source), run_name=__name__)["double"](2) == 4
        return [happening.data["dispatcher"].py_func.__name__ for _, happening in recorder.buffer[:1]]

    assert compiles() == ["double"], CHANGED + "its compile event no longer names the function."
    assert compiles() == [], CHANGED + "kernels are no longer cached."
    (tmp_path / "helper.py").write_text("FACTOR = 3\n")
    assert compiles() == ["double"], CHANGED + "it ignores our _cache_file, and would run stale code."


def test_a_kernel_without_allocation_has_no_runtime():
    @compiled.kernel_without_allocation
    def tail(values):
        return values[1:]

    # Without reference counts a new array cannot be returned. If it now can, Numba ignores _nrt=False.
    with pytest.raises(numba.NumbaError, match="returning of array"):
        tail(np.zeros(3))


class Scale(NamedTuple):
    factor: int

    def scaled(self, *values):
        return self.factor * values[0]


def scaled(piece, *arguments):
    raise NotImplementedError


@intrinsic
def first_and_length(typing_context, array):
    def generate(context, builder, signature, values):
        data, shape = compiled.array_parts(context, builder, array, values[0])
        return builder.add(builder.load(data), builder.extract_value(shape, 0))

    return numba.int64(array), generate


def test_kernels_reach_a_named_tuples_methods_and_an_arrays_parts():
    compiled.compile_as_method(scaled)
    both = numba.njit(lambda piece, array: scaled(piece, first_and_length(array)))
    assert both(Scale(10), np.array([5, 0, 0])) == 80, CHANGED + "instance_class or make_array."

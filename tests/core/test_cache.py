"""Whatever happens to the cache of compiled kernels, it changes no result and stops no run."""

import itertools
import os
import runpy
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest
from numba.core import config, event

from mesa_sociallearn.core import compiled

SOURCE = """
from mesa_sociallearn.core.compiled import kernel

@kernel
def double(x):
    return 2 * x

@kernel
def third(values):
    return values[2]
"""


@pytest.fixture
def source(tmp_path, monkeypatch):
    monkeypatch.setattr(config, "CACHE_DIR", "")
    (tmp_path / "module.py").write_text(SOURCE)
    return tmp_path / "module.py"


def fresh(source, name="double"):
    """The kernel as a new process finds it."""
    compiled._fingerprint.cache_clear()
    return runpy.run_path(str(source), run_name=__name__)[name]


def cached(source):
    return sorted(source.parent.glob("__pycache__/*.nb?"))


@pytest.mark.parametrize(
    "damage", [lambda data: b"", lambda data: data[:-100], lambda data: data[:900] + bytes(64) + data[964:]]
)
def test_a_damaged_file_is_replaced(source, damage):
    fresh(source)(2)
    for path in cached(source):
        path.write_bytes(damage(path.read_bytes()))
    for compiles in (True, False):
        with event.install_recorder("numba:compile") as recorder:
            assert fresh(source)(2) == 4
        assert bool(recorder.buffer) == compiles


def test_a_file_with_another_versions_code_is_not_run(source):
    fresh(source)(2), fresh(source)(0.25)
    one, other = cached(source)
    one.rename(spare := source.with_name("spare")), other.rename(one), spare.rename(other)
    assert (fresh(source)(2), fresh(source)(0.25)) == (4, 0.5)


def test_a_full_disk_stops_nothing_and_leaves_no_older_code_in_use(source):
    resource = pytest.importorskip("resource")
    fresh(source)(2)
    source.write_text(SOURCE.replace("2 * x", "3 * x"))
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    # There is room for an index, and none for machine code.
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        results = fresh(source)(0.25), fresh(source)(2)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert results == (fresh(source)(0.25), fresh(source)(2)) == (0.75, 6)


def test_a_write_that_another_overtakes_keeps_both_versions(source, monkeypatch):
    replace, calls = os.replace, itertools.count()

    def overtaken(*paths):
        if not next(calls):
            fresh(source)(0.25)
        replace(*paths)

    monkeypatch.setattr(os, "replace", overtaken)
    fresh(source)(2)
    with event.install_recorder("numba:compile") as recorder:
        assert (fresh(source)(2), fresh(source)(0.25)) == (4, 0.5)
    assert not recorder.buffer


def test_kernels_with_and_without_bounds_checks_are_kept_apart(source, monkeypatch):
    two_of_three = np.arange(3)[:2]
    for _ in range(2):
        monkeypatch.setattr(config, "BOUNDSCHECK", 0)
        assert fresh(source, "third")(two_of_three) == 2
        monkeypatch.setattr(config, "BOUNDSCHECK", 1)
        with pytest.raises(IndexError):
            fresh(source, "third")(two_of_three)


def test_two_classes_of_one_name_do_not_share_code(source):
    source.write_text(SOURCE.replace("2 * x", "x.left"))
    for fields, left in ((["left", "right"], 1), (["right", "left"], 2)):
        pair = NamedTuple("Pair", [(field, int) for field in fields])
        assert fresh(source)(pair(1, 2)) == left


@pytest.mark.slow
def test_processes_that_compile_at_once_leave_a_sound_cache(source):
    def start(*values):
        script = f"from module import double; assert all(double(x) == 2 * x for x in {values})"
        path = os.pathsep.join([str(source.parent), *sys.path])
        return subprocess.Popen([sys.executable, "-c", script], env=os.environ | {"PYTHONPATH": path})

    values = (3, 0.25, 1j, True)
    racers = [start(*values[first:], *values[:first]) for first in range(4)]
    assert [racer.wait() for racer in racers] + [start(*values).wait()] == [0] * 5


def test_a_cached_kernel_survives_the_renaming_of_its_arguments_class(source):
    for name in ("Old", "Renamed"):
        holder = f"from typing import NamedTuple\nclass {name}(NamedTuple):\n    value: int\n"
        source.write_text(SOURCE.replace("2 * x", "x.value") + holder + f"assert double({name}(3)) == 3")
        script = f"import sys; sys.path.insert(0, {str(source.parent)!r}); import module"
        subprocess.run([sys.executable, "-c", script], check=True)

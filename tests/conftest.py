import logging
import os
import signal
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import pytest
from hypothesis import settings

from mesa_sociallearn.cli import main
from tests.ising.estimation.literal import draw, random_model

os.environ["MPLBACKEND"] = "agg"
# A shell starts background jobs with Ctrl-C ignored, which the tests of Ctrl-C, and their children, would inherit.
signal.signal(signal.SIGINT, signal.default_int_handler)
# Which test compiles first depends on their order and on the cache, so the notice must reach no test's output.
logging.getLogger("mesa_sociallearn.core.compiled").disabled = True
settings.register_profile("seeded", derandomize=True, database=None, deadline=None, max_examples=30)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def reference():
    """The folder of real data and of other programs' answers, which is not part of the project."""
    if not os.environ.get("SOCIALLEARN_REFERENCE"):
        pytest.skip("SOCIALLEARN_REFERENCE does not name the folder of reference data")
    return Path(os.environ["SOCIALLEARN_REFERENCE"]).resolve()


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def sociallearn(capsys, tmp_path, monkeypatch):
    """Runs the command line in this process, in an empty folder."""
    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        return Outcome(stop.value.code or 0, *capsys.readouterr())

    return call


@pytest.fixture
def write(tmp_path):
    """Writes text or bytes to a file, letter for letter, and returns its path."""

    def to_file(content, name="input.txt"):
        path = tmp_path / name
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return path

    return to_file


@pytest.fixture(scope="session")
def truth():
    return random_model(6, 0.6, seed=1)


@pytest.fixture
def survey(truth):
    """600 answers of ±1 to six questions."""
    return pd.DataFrame(draw(*truth, 600, rng=2), columns=["sad", "tired", "tense", "numb", "angry", "alone"])

import pandas as pd
import pytest

from tests.estimators.literal import draw, random_model


@pytest.fixture(scope="session")
def truth():
    return random_model(6, 0.6, seed=1)


@pytest.fixture
def survey(truth):
    """600 answers of ±1 to six questions."""
    return pd.DataFrame(draw(*truth, 600, rng=2), columns=["sad", "tired", "tense", "numb", "angry", "alone"])

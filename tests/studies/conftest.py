import pytest

import mesa_sociallearn as sl


@pytest.fixture
def study(tmp_path):
    """Runs a study in this process, and returns every run."""

    def run(scenario="truth-in-between", out="out", **options):
        result = sl.run_study(scenario, tmp_path / out, workers=1, **options)
        assert not result.failures
        return sl.load_results(result.folder)

    return run


@pytest.fixture
def no_figure(monkeypatch):
    """Skips the figure, which takes longer than a small study."""
    monkeypatch.setattr("mesa_sociallearn.viz.studies.save_study_figure", lambda *arguments: None)

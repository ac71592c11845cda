"""What can go wrong on Dask. Each test starts its own cluster, on the loopback address."""

import contextlib
import json
import logging
import os
import time
from pathlib import Path

import networkx as nx
import pytest
from pandas.testing import assert_frame_equal

import mesa_sociallearn as sl
from mesa_sociallearn.studies import cluster, store
from tests.studies.factories import Walk

dask = pytest.importorskip("dask")
distributed = pytest.importorskip("distributed")
pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("no_figure")]


@contextlib.contextmanager
def local_client(**options):
    with (
        dask.config.set({"distributed.comm.timeouts.connect": "3s"}),
        distributed.LocalCluster(
            n_workers=1,
            threads_per_worker=2,
            host="127.0.0.1",
            protocol="tcp://",
            dashboard_address=None,
            silence_logs=logging.CRITICAL,
            scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0", "allowed_failures": 0},
            **options,
        ) as local,
        distributed.Client(local) as client,
    ):
        yield client


def test_a_healthy_run_beside_a_crash_is_not_blamed(tmp_path):
    ballast = bytes(10**6)

    def model(rng, dies):
        time.sleep(0.3 if dies else 1 + ballast[0])
        return os._exit(1) if dies else Walk(rng)

    with local_client(env={"PYTHONPATH": str(Path(__file__).parents[2])}) as client:
        result = sl.run_study(model, tmp_path, sweep={"dies": [0, 1]}, steps=1, client=client)
    assert [(failure.parameters, "died" in failure.error) for failure in result.failures] == [({"dies": 1}, True)]
    assert result.computed == 1


def test_workers_versions_are_checked_and_recorded(tmp_path, monkeypatch):
    ours = store.package_versions()
    patched = ours | {"numpy": ours["numpy"].rpartition(".")[0] + ".99"}
    with local_client(processes=False) as client:
        monkeypatch.setattr(cluster, "_versions_here", lambda: patched)
        sl.run_study(Walk, tmp_path / "patch", client=client)
        assert json.loads((tmp_path / "patch" / "manifest.json").read_text())["versions"] == [ours, patched]
        monkeypatch.setattr(cluster, "_versions_here", lambda: ours | {"mesa": "3.0.0"})
        with pytest.raises(ValueError, match=r"worker at tcp://127\.0\.0\.1:\d+ has mesa 3\.0\.0, but this process"):
            sl.run_study(Walk, tmp_path / "other", client=client)
    assert not list(tmp_path.glob("other/runs/*"))


@pytest.mark.parametrize("by_address", [False, True])
def test_a_closed_scheduler_is_named_and_the_study_resumes(tmp_path, by_address):
    options = {"sweep": {"drift": range(12)}, "values": {"pause": 0.05}, "steps": 1}
    with local_client(processes=False) as client, pytest.raises(ValueError, match=r"scheduler at .* has closed"):
        sl.run_study(
            Walk,
            tmp_path,
            client=client.scheduler.address if by_address else client,
            progress=lambda total: lambda done: client.cluster.close(),
            **options,
        )
    resumed = sl.run_study(Walk, tmp_path, workers=1, **options)
    assert 0 < resumed.reused == 12 - resumed.computed


def test_a_large_graph_is_sent_once(tmp_path, study, monkeypatch):
    nx.write_edgelist(nx.cycle_graph(20_000), tmp_path / "g.txt", data=False)
    (file := tmp_path / "s.toml").write_text('model = "ising"\ngraph = { file = "g.txt", direction = "both" }')
    options, pickled, sizes = {"sweep": {"temperature": range(1, 9)}, "steps": 1}, cluster._pickled, []

    def measured(*arguments):
        sizes.append(len(content := pickled(*arguments)))
        return content

    monkeypatch.setattr(cluster, "_pickled", measured)
    with local_client(processes=False) as client:
        sl.run_study(file, tmp_path / "dask", client=client, **options)
    assert sum(sizes) < 1.1 * max(sizes)
    assert_frame_equal(sl.load_results(tmp_path / "dask"), study(file, **options))

"""Studies in other processes: local workers, a killed command, and Dask on the loopback address."""

import contextlib
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
from pandas.testing import assert_frame_equal

import mesa_sociallearn as sl
from mesa_sociallearn.studies import dispatcher
from mesa_sociallearn.studies.cluster import DaskWorkers
from tests.studies.factories import Walk

pytestmark = pytest.mark.usefixtures("no_figure")


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "It never happened."
        time.sleep(0.02)


@pytest.mark.parametrize("most_for_threads", [3, 0], ids=["threads", "processes"])
def test_local_workers_give_the_same_runs(study, tmp_path, monkeypatch, most_for_threads):
    monkeypatch.setattr(dispatcher, "_MOST_POINTS_FOR_THREADS", most_for_threads)
    options = {"sweep": {"weight": [0.2, 0.6, 0.9]}, "replicates": 150, "steps": 20}
    expected = study(**options)
    sl.run_study("truth-in-between", tmp_path / "two", workers=2, **options)
    assert_frame_equal(sl.load_results(tmp_path / "two"), expected, check_exact=True)


@pytest.mark.slow
def test_a_run_that_kills_its_process_fails_alone(tmp_path):
    result = sl.run_study(Walk, tmp_path, sweep={"dies_above": [-1, 1, 2, 3]}, workers=2)
    assert [(failure.parameters, "died" in failure.error) for failure in result.failures] == [
        ({"dies_above": -1}, True)
    ]
    assert result.computed == 3


@pytest.mark.slow
@pytest.mark.parametrize(("name", "points"), [("SIGKILL", 501), ("SIGINT", 501), ("SIGINT", 300)])
def test_a_stopped_command_leaves_no_workers_and_resumes(study, tmp_path, name, points):
    (file := tmp_path / "s.toml").write_text(
        'scenario = "truth-in-between"\nsteps = 500\nreplicates = 64\n'
        f"sweep.weight = {{ start = 0, stop = 1, count = {points} }}"
    )
    command = [sys.executable, "-m", "mesa_sociallearn", "study", file, "--out", tmp_path / "out", "--workers", "2"]
    # A test runner in the background ignores Ctrl-C, and its children would inherit that.
    process = psutil.Popen(
        command, stderr=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    try:
        wait_until(lambda: any(tmp_path.glob("out/runs/[0-9a-f]*.parquet")))
        children = process.children(recursive=True)
        process.send_signal(getattr(signal, name))
        # The pipe closes only when the workers, which share it, have ended too.
        _, err = process.communicate(timeout=60)
    finally:
        with contextlib.suppress(psutil.NoSuchProcess):
            process.kill()
    assert bool(children) == (points > dispatcher._MOST_POINTS_FOR_THREADS)
    assert b"Traceback" not in err
    resumed = sl.run_study(file, tmp_path / "out", workers=1)
    assert resumed.computed > 0
    assert resumed.reused > 0
    assert_frame_equal(sl.load_results(tmp_path / "out"), study(file, "unbroken"), check_exact=True)


@pytest.fixture(scope="module")
def cluster(tmp_path_factory):
    """A scheduler on 127.0.0.1 and two worker processes, which start in a folder of their own."""
    distributed = pytest.importorskip("distributed")
    root = str(Path(__file__).parents[2])
    with distributed.LocalCluster(
        n_workers=0,
        host="127.0.0.1",
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": "127.0.0.1:0"},
    ) as local:
        command = [
            sys.executable,
            "-m",
            "dask",
            "worker",
            local.scheduler_address,
            "--host",
            "127.0.0.1",
            "--nthreads",
            "1",
        ]
        command += ["--no-nanny", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
        folder, environment = tmp_path_factory.mktemp("workers"), os.environ | {"PYTHONPATH": root}
        workers = [subprocess.Popen(command, cwd=folder, env=environment, stderr=subprocess.DEVNULL) for _ in range(2)]
        try:
            with distributed.Client(local) as client:
                client.wait_for_workers(2, timeout=120)
                assert set(client.run(os.getpid).values()) == {worker.pid for worker in workers}
                yield client, workers
        finally:
            for worker in workers:
                worker.kill()
                worker.wait()


@pytest.mark.slow
def test_dask_workers_need_no_access_to_the_input_files(cluster, study, sociallearn, monkeypatch):
    client, _ = cluster
    Path("g.txt").write_text("1 2\n3 2\n")
    Path("on-file.toml").write_text(
        'likelihood.mean = [0, 1]\ntruth = 1\ngraph = { file = "g.txt", direction = "listens" }'
    )
    Path("s.toml").write_text('scenario = "on-file.toml"\nreplicates = 100\nsweep.likelihood.sd = [1, 2]')
    expected, submit = study("s.toml", "local"), DaskWorkers.submit

    def submit_without_the_file(*arguments):
        hidden = Path("g.txt").rename("hidden")
        (future := submit(*arguments)).result()
        hidden.rename("g.txt")
        return future

    monkeypatch.setattr(DaskWorkers, "submit", submit_without_the_file)
    assert sociallearn("study", "s.toml", "--out", "dask", "--scheduler", client.scheduler.address).status == 0
    assert_frame_equal(sl.load_results("dask"), expected, check_exact=True)


@pytest.mark.slow
def test_a_dask_study_survives_a_worker_killed_midway(cluster, study, tmp_path):
    client, workers = cluster
    (notes := tmp_path / "notes").mkdir()
    options = {
        "sweep": {"drift": range(16)},
        "values": {"pause": 0.05, "notes": str(notes)},
        "replicates": 2,
        "steps": 5,
    }

    killed = []

    def kill_a_worker(done):
        # The scheduler may give all the first tasks to either worker, so the victim is one that has had some.
        if not killed:
            killed.append(next(worker for worker in workers if (notes / str(worker.pid)).exists()))
            killed[0].kill()

    result = sl.run_study(Walk, tmp_path / "dask", client=client, progress=lambda total: kill_a_worker, **options)
    assert killed[0].wait() == -signal.SIGKILL
    assert (result.computed, result.failures) == (32, [])
    assert_frame_equal(sl.load_results(result.folder), study(Walk, **options), check_exact=True)

import errno
import hashlib
import json
import shutil
from pathlib import Path

import filelock
import numpy as np
import pytest
from pandas.testing import assert_frame_equal

import mesa_sociallearn as sl

STUDY = 'scenario = "truth-in-between"\nsteps = 20\nreplicates = 4\nseed = 1\n[sweep]\nweight = [0.1, 0.5]\n'
ON_FILE = 'likelihood.mean = [0, 1]\ntruth = 1\n[graph]\nfile = "g.txt"\ndirection = "listens"\n'


@pytest.fixture
def run(sociallearn):
    def call(text=STUDY, *arguments):
        Path("s.toml").write_text(text)
        return sociallearn("study", "s.toml", "--out", "out", "--workers", 1, *arguments)

    return call


def contents(folder="out"):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    "sweep",
    [
        "",
        'rule = ["linear", "adaptive"]\nweight = [0, 1]\ndistance = [1, 2]',
        "likelihood.mean = [[0, 1, 2], [0, 2, 4]]",
    ],
)
def test_the_command_writes_runs_a_summary_and_a_figure(run, sweep):
    status, out, _ = run(STUDY.replace("weight = [0.1, 0.5]", sweep))
    assert status == 0
    assert f"{len(sl.load_results('out'))} runs computed" in out
    assert Path("out/summary.png").read_bytes().startswith(b"\x89PNG")
    assert "predicted_rate" in Path("out/summary.csv").read_text()


@pytest.mark.usefixtures("no_figure")
class TestWithoutFigures:
    def test_only_what_is_new_is_computed(self, run):
        assert "8 runs computed, 0 already there" in run().out
        before = contents("out/runs")
        assert "0 runs computed, 8 already there" in run("# a comment\n" + STUDY).out
        finer = STUDY.replace("[0.1, 0.5]", "{ start = 0.1, stop = 0.9, count = 5 }")
        assert "22 runs computed, 8 already there" in run(finer, "--set", "replicates=6").out
        assert before.items() < contents("out/runs").items()
        assert "0 runs computed" in run().out
        assert len(sl.load_results("out")) == 8

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ("seed = 1", "seed = 2", "seed was 1 and is now 2"),
            ("steps = 20", "steps = 21", "steps was 20 and is now 21"),
            ("[sweep]", "values.distance = 3\n[sweep]", "likelihood.mean was"),
            ("[sweep]", 'measures = ["rate"]\n[sweep]', "measures was not given"),
            ("weight =", "distance =", "parameters was"),
        ],
    )
    def test_a_different_study_is_refused_and_nothing_changes(self, run, old, new, message):
        run()
        before = contents()
        status, _, err = run(STUDY.replace(old, new))
        assert status == 1
        assert "holds a different study" in err
        assert message in err
        assert contents() == before

    def test_the_manifest_has_checksums_and_a_changed_input_is_refused(self, run):
        Path("g.txt").write_bytes(b"1 2\n")
        Path("on-file.toml").write_text(ON_FILE)
        assert run('scenario = "on-file.toml"').status == 0
        manifest = json.loads(Path("out/manifest.json").read_text())
        assert manifest["inputs"] == {"g.txt": hashlib.sha256(b"1 2\n").hexdigest()}
        assert {"mesa", "numba", "mesa-sociallearn"} < manifest["versions"][0].keys()
        Path("g.txt").write_text("2 1\n")
        assert "g.txt has changed" in run('scenario = "on-file.toml"').err

    def test_a_folder_of_other_files_or_in_use_is_refused(self, run):
        Path("out").mkdir()
        with filelock.FileLock("out/.lock"):
            assert "Another process" in run().err
        Path("out/summary.csv").write_text("mine")
        assert "holds other files" in run().err
        assert Path("out/summary.csv").read_text() == "mine"

    @pytest.mark.parametrize("accident", [OSError(errno.ENOSPC, "No space left on device"), KeyboardInterrupt()])
    def test_a_study_resumes_after_a_write_that_broke_off(self, run, monkeypatch, accident):
        write = Path.write_bytes

        def write_one_and_a_half(path, content):
            if any(Path("out/runs").iterdir()):
                write(path, b"PAR1")
                raise accident
            write(path, content)

        with monkeypatch.context() as patch:
            patch.setattr(Path, "write_bytes", write_one_and_a_half)
            status, _, err = run()
        assert status != 0
        assert "Finished runs are kept" in err
        assert "4 runs computed, 4 already there" in run().out
        sl.run_study("s.toml", "unbroken", workers=1)
        assert_frame_equal(sl.load_results("out"), sl.load_results("unbroken"), check_exact=True)
        assert Path("out/summary.csv").read_text() == Path("unbroken/summary.csv").read_text()

    def test_a_truncated_file_is_named_and_then_computed_again(self, run):
        run()
        whole, part = sl.load_results("out"), next(Path("out/runs").iterdir())
        part.write_bytes(part.read_bytes()[:100])
        with pytest.raises(ValueError, match=f"{part.name} is damaged"):
            sl.load_results("out")
        assert "4 runs computed" in run().out
        assert_frame_equal(sl.load_results("out"), whole)

    def test_no_flipped_bit_goes_unseen(self, run):
        run()
        whole, part = sl.load_results("out"), next(Path("out/runs").iterdir())
        sound = part.read_bytes()
        for bit in np.random.default_rng(0).integers(8 * len(sound), size=100).tolist():
            part.write_bytes((int.from_bytes(sound) ^ 1 << bit).to_bytes(len(sound)))
            with pytest.raises(ValueError, match="is damaged"):
                sl.load_results("out")
        _, out, err = run()
        assert "4 runs computed, 4 already there" in out
        assert "1 damaged file" in err
        assert_frame_equal(sl.load_results("out"), whole, check_exact=True)

    def test_a_file_under_another_points_name_and_a_changed_point_are_damage(self, run):
        run()
        whole, manifest = sl.load_results("out"), Path("out/manifest.json")
        shutil.copy(*Path("out/runs").iterdir())
        with pytest.raises(ValueError, match="is damaged"):
            sl.load_results("out")
        manifest.write_text(manifest.read_text().replace('"weight": 0.1', '"weight": 0.3'))
        with pytest.raises(ValueError, match="are damaged"):
            sl.load_results("out")
        assert "4 runs computed" in run().out
        assert_frame_equal(sl.load_results("out"), whole, check_exact=True)

    def test_the_old_summary_stays_until_the_new_one_is_ready(self, run, monkeypatch):
        def no_room(store):
            raise OSError(errno.ENOSPC, "No space left on device")

        run()
        old = Path("out/summary.csv").read_text()
        monkeypatch.setattr("mesa_sociallearn.studies.results.summarise", no_room)
        assert run(STUDY, "--set", "replicates=5").status == 1
        assert Path("out/summary.csv").read_text() == old

    @pytest.mark.parametrize("sweep", [{"steps": [1, 2, 3]}, {"graph.direction": ["listens", "both", "influences"]}])
    def test_an_input_that_is_edited_midway_never_reaches_the_folder(self, tmp_path, study, sweep):
        (file := tmp_path / "on-file.toml").write_text(ON_FILE)
        (edges := tmp_path / "g.txt").write_text("1 2\n")
        expected = study(file, "fresh", sweep=sweep)

        def edit(done):
            edges.write_text("1 2\n3 2\n2 4\n")

        result = sl.run_study(file, tmp_path / "out", sweep=sweep, workers=1, progress=lambda total: edit)
        # Only a study that must read the file again is held up.
        assert ["g.txt has changed" in failure.error for failure in result.failures] == [True] * 2 * (
            "steps" not in sweep
        )
        edges.write_text("1 2\n")
        assert_frame_equal(study(file, sweep=sweep), expected)

    def test_a_bad_point_fails_alone_and_sets_the_status(self, run):
        status, out, err = run(STUDY.replace("0.5]", "1.5]"))
        assert status == 1
        assert "Failed at weight = 1.5" in err
        assert "4 runs computed, 0 already there, 4 failed" in out
        assert run().status == 0
        assert not Path("out/failures.csv").exists()

    @pytest.mark.parametrize(
        ("old", "new", "message"),
        [
            ("replicates", "replicate", "Did you mean 'replicates'"),
            ("weight", "wieght", "Did you mean 'weight'"),
            ("truth-in", "truth-an", "Did you mean 'truth-in-between'"),
            ("[0.1, 0.5]", "0.1", "in sweep.weight: Give a list"),
            ("[0.1, 0.5]", "[]", "empty"),
            ("[0.1, 0.5]", "{ start = 0, stop = 1, cuont = 3 }", "Did you mean 'count'"),
            ("[0.1, 0.5]", "{ start = 0, stop = 1, count = 1000000000000 }", "limits"),
            ("replicates = 4", "replicates = 0", "replicates should be greater"),
            ("replicates = 4", "replicates = 1000000000000", "limits"),
            ("weight = [0.1, 0.5]", "seed = [1, 2]", "Raise replicates"),
            ("[sweep]", 'measures = ["rat"]\n[sweep]', "Did you mean 'rate'"),
            ("[sweep]", "values.weight = 0.2\n[sweep]", "more than one of"),
        ],
    )
    def test_a_mistake_is_named_before_any_folder_is_made(self, run, old, new, message):
        status, _, err = run(STUDY.replace(old, new))
        assert status == 1
        assert message in err
        assert not Path("out").exists()

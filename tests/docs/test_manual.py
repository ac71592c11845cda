"""Everything that users copy runs, in an empty folder, and everything that the manual names exists."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import mesa_sociallearn as sl

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
WITH_CODE = [page for page in PAGES if re.search(r"^```(python|sh)$", page.read_text("utf-8"), re.MULTILINE)]


def python(*arguments, folder):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    return subprocess.run([sys.executable, *arguments], cwd=folder, env=environment, capture_output=True, text=True)


@pytest.mark.slow
@pytest.mark.parametrize("page", WITH_CODE, ids=lambda path: path.name)
def test_a_page_can_be_followed(page, tmp_path):
    done = python(Path(__file__).with_name("page.py"), page, folder=tmp_path)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("script", [ROOT / "run.py", *sorted(ROOT.glob("models/*.py"))], ids=lambda path: path.name)
def test_a_script_runs(script, tmp_path):
    done = python(script, folder=tmp_path)
    assert done.returncode == 0, done.stderr


def test_the_tests_that_the_manual_cites_exist():
    cited = set(re.findall(r"`(test_\w+)`", (ROOT / "docs/papers.md").read_text("utf-8")))
    written = {
        name for path in ROOT.glob("tests/**/*.py") for name in re.findall(r"def (\w+)", path.read_text("utf-8"))
    }
    assert cited
    assert cited - written == set()


def test_the_reference_has_every_public_name():
    documented = {
        name.rpartition(".")[2] for name in re.findall(r"::: (\S+)", (ROOT / "docs/api.md").read_text("utf-8"))
    }
    assert {*sl.__all__, *sl.viz.__all__} - documented == {"viz"}

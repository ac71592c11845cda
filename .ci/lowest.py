"""Print the lowest version that pyproject.toml allows of each dependency, as constraints for pip."""

import re
import tomllib
from pathlib import Path

project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
extras = [requirement for extra in project["optional-dependencies"].values() for requirement in extra]
pins = set()
for requirement in [*project["dependencies"], *extras]:
    if bound := re.match(r"([\w.-]+)[^;]*>= *([\w.]+)", requirement):
        pins.add("==".join(bound.groups()))
    elif requirement in project["dependencies"]:
        raise SystemExit(f"Give {requirement} a lower bound in pyproject.toml.")
print(*sorted(pins), sep="\n")

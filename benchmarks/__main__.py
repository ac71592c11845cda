"""Run every suite, or the named ones, and print Markdown tables.

A suite is a module here whose ``bench_*`` functions yield ``Row``s. ``learning`` runs one suite, and
``learning:rules`` one of its functions.
"""

import importlib
import inspect
import pkgutil
import subprocess
import sys
from pathlib import Path


def chosen(names: list[str]) -> list[str]:
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    return [
        f"{suite}:{title.removeprefix('bench_')}"
        for suite, _, only in (name.partition(":") for name in names or modules)
        for title in vars(importlib.import_module(f"benchmarks.{suite}"))
        if title.startswith("bench_") and only in ("", title.removeprefix("bench_"))
    ]


def report(name: str) -> None:
    suite, _, title = name.partition(":")
    bench = getattr(importlib.import_module(f"benchmarks.{suite}"), f"bench_{title}")
    print(f"\n### {name}\n\n{inspect.getdoc(bench)}\n")
    print("| Case | Ours | Baseline | Unit | Baseline is | Ratio | Target |\n|---|--:|--:|---|---|--:|---|")
    for row in bench():
        print(row, flush=True)


def main(names: list[str]) -> None:
    if not (benches := chosen(names)):
        sys.exit(f"There is no benchmark {names[0]}.")
    if benches == names and len(names) == 1:
        report(names[0])
        return
    # A process for each keeps one's memory and threads out of the next one's figures.
    for name in benches:
        subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)


if __name__ == "__main__":
    main(sys.argv[1:])

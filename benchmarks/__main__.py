"""Run every suite, or the named ones, and print Markdown tables.

A suite is a module here whose ``bench_*`` functions yield ``Row``s. ``learning`` runs one suite, and
``learning:rules`` one of its functions.
"""

import importlib
import pkgutil
import sys
from pathlib import Path


def main(names: list[str]) -> None:
    modules = [module.name for module in pkgutil.iter_modules([str(Path(__file__).parent)])]
    for name in names or [module for module in modules if module != "__main__"]:
        suite, _, only = name.partition(":")
        for title, bench in vars(importlib.import_module(f"benchmarks.{suite}")).items():
            if title.startswith("bench_") and only in ("", title.removeprefix("bench_")):
                print(f"\n### {suite}:{title.removeprefix('bench_')}\n\n{bench.__doc__}\n")
                print("| Case | Ours | Baseline | Unit | Baseline is | Ratio | Target |\n|---|--:|--:|---|---|--:|---|")
                for row in bench():
                    print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])

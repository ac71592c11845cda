"""The Ising transition on G(n, p): magnetisation against coupling, beside the predicted critical coupling."""

import math
from pathlib import Path

import mesa_sociallearn as sl

result = sl.run_study(Path(__file__).with_name("ising_transition.toml"), "ising-transition")
print(result.summary[["coupling", "absolute_magnetisation", "branching"]].to_string(index=False))
print(f"Theory puts the transition at {math.atanh(1 / 4):.3f}; see {result.folder / 'summary.png'}")

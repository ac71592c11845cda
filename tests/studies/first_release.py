"""The studies in ``first_release.zip``. To write them again, run this module's ``write`` with version 0.1.0."""

import mesa_sociallearn as sl
from tests.studies.factories import Market, Walk, history, ring

SOUND = {
    "built-in": ("truth-in-between", {"sweep": {"weight": [0.1, 0.5]}, "by_agent": True}),
    "spins": ("ising-lattice", {"values": {"side": 4}, "sweep": {"temperature": [2, 3]}}),
    "function": (ring, {"sweep": {"gap": [0.5, 1]}, "measures": {"rate": None, "step": lambda model: model.steps}}),
    "own-agents": (Market, {"measures": ["confidence"]}),
    "mesa": (Walk, {"sweep": {"drift": [0, 1]}}),
}
#: These hold step 0's records, or ran on after the model had stopped. Only one run of the last one stops.
WRONG = {
    "reporter": (Market, {"measures": ["buyers", "mean_belief_good"]}),
    "history": (ring, {"measures": {"peak": lambda model: history(model).max()}}),
    "stopping": (Market, {"values": {"stops": 0.02, "gap": 2}, "measures": ["confidence"], "replicates": 60}),
}


def run(name, folder, **changes):
    scenario, options = (SOUND | WRONG)[name]
    return sl.run_study(scenario, folder, **{"steps": 12, "replicates": 3, "workers": 1} | options | changes)


def write(folder):
    for name in SOUND | WRONG:
        assert not run(name, folder / name).failures
        (folder / name / "summary.png").unlink()
        sl.load_results(folder / name).to_csv(folder / f"{name}.csv", index=False)

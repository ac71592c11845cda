"""One of ConIII's solvers on ±1 data: ``python coniii_peer.py METHOD SPINS.npy``.

ConIII 3.0.1 needs SciPy below 1.12, so this runs in an environment of its own. It prints a line as it starts.
"""

import sys

import numpy as np


def main(method: str, spins: np.ndarray) -> None:
    import coniii

    if method != "MCH":
        solver, options = getattr(coniii, method)(spins, iprint=False), {}
    else:
        # Its sampler gives int8, which its own compiled helpers refuse.
        _, observables, histogram = coniii.utils.define_ising_helper_functions()
        solver = coniii.MCH(
            spins,
            sample_size=4000,
            iprint=False,
            calc_observables=lambda draws: observables(draws.astype(int)),
            mch_approximation=lambda draws, change: histogram(draws.astype(int), change),
        )
        nodes = spins.shape[1]
        start = np.append(np.arctanh(spins.mean(axis=0)), np.zeros(nodes * (nodes - 1) // 2))
        steps = {"maxdlamda": 0.02, "eta": 0.02}
        options = {"initial_guess": start, "n_iters": nodes, "maxiter": 10, "tol": 0.005, "learn_params_kwargs": steps}
    print("Solving", flush=True)
    solver.solve(**options)


if __name__ == "__main__":
    main(sys.argv[1], np.load(sys.argv[2]).astype(int))

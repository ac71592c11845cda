import subprocess
import sys

SCRIPT = """
import numpy
from threadpoolctl import threadpool_info, threadpool_limits
from mesa_sociallearn.core.threads import one_blas_thread

def counts():
    return {library["num_threads"] for library in threadpool_info() if library["user_api"] == "blas"}

with one_blas_thread():
    pass
import scipy.linalg

threadpool_limits(2)
before = counts()
first, second = one_blas_thread(), one_blas_thread()
first.__enter__()
second.__enter__()
first.__exit__(None, None, None)
assert counts() <= {1}, counts()
second.__exit__(None, None, None)
assert counts() == before, counts()
"""


def test_the_limit_reaches_a_library_loaded_later_and_lasts_until_its_last_holder_leaves():
    subprocess.run([sys.executable, "-c", SCRIPT], check=True)

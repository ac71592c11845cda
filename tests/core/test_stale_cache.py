import subprocess
import sys

MODULE = """
from typing import NamedTuple
from mesa_sociallearn.core.compiled import kernel

class {name}(NamedTuple):
    value: int

@kernel
def read(holder):
    return holder.value

assert read({name}(3)) == 3
"""


def test_a_cached_kernel_survives_the_renaming_of_its_arguments_class(tmp_path):
    for name in ("Old", "Renamed"):
        (tmp_path / "module.py").write_text(MODULE.format(name=name))
        script = f"import sys; sys.path.insert(0, {str(tmp_path)!r}); import module"
        subprocess.run([sys.executable, "-c", script], check=True)

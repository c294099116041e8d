"""What a computing rank imports and writes before it works."""

import sys

from support import COMMAND, MPIRUN, SMALL_STUDY, run_command, write_study

LIST_MODULES = """import sys
from gms_hpc.cli import main
assert main(sys.argv[1:]) == 0
print(*sys.modules)
"""
UNUSED_MODULES = {
    "h5py",
    "tqdm",
    "pandas",
    "networkx",
    "scipy.stats",
    "gms_hpc.workflows.coordinator",
    "gms_hpc.data_analysis",
    "gms_hpc.plugins",
    "gms_hpc.tabular.readers",
    "gms_hpc.models.generators.cordoba",
    "gms_hpc.selection.procedures.lassos",
}
CALL_KERNEL = """import sys
from gms_hpc.core.jit import kernel
@kernel("f8(f8)")
def double_value(value):
    return 2 * value
import numba
def report_write(event, arguments):
    if event in ("os.mkdir", "tempfile.mkstemp"):
        print(event)
sys.addaudithook(report_write)
print(double_value(2.0), "numba.np.linalg" in sys.modules)
"""
LOOK_UP_COMPONENTS = """import gms_hpc.study.schema
from gms_hpc.core.component import Component
from gms_hpc.models.base import Family, Generator
class Replacement(Family):
    name = "band"
assert Family.find_class("band") is Replacement
assert Generator.find_class("fitted")
assert "metric" in Component.plugin_adapters
def list_names():
    return {kind: list(classes) for kind, classes in Component.registry.items()}
actual = list_names()
import importlib, pkgutil
for package in ("metrics", "models", "selection", "data_analysis.pilot"):
    module = importlib.import_module(f"gms_hpc.{package}")
    for entry in pkgutil.walk_packages(module.__path__, f"{module.__name__}."):
        importlib.import_module(entry.name)
assert actual == list_names()
"""


def test_a_computing_rank_imports_only_what_the_study_needs(tmp_path):
    arguments = ["run", write_study(tmp_path, SMALL_STUDY | {"models": 20}), "-o", "r.h5"]
    worker_command = [sys.executable, "-c", LIST_MODULES, *arguments]
    result = run_command([*MPIRUN, "-n", "1", *COMMAND, *arguments, ":", "-n", "1", *worker_command], cwd=tmp_path)
    assert result.returncode == 0, result.stderr
    modules = set(result.stdout.split())
    assert "numba" in modules, "rank 1 computed nothing"
    assert not modules & UNUSED_MODULES


def test_a_cached_kernel_is_loaded_without_a_write_or_the_compiler_and_a_damaged_one_is_rebuilt(tmp_path):
    def run_script():
        return run_command([sys.executable, "script.py"], cwd=tmp_path).stdout

    (tmp_path / "script.py").write_text(CALL_KERNEL)
    assert "os.mkdir" in run_script()
    for pattern in ("*.nbi", "*.nbc"):
        (cache_path,) = tmp_path.rglob(pattern)
        assert cache_path.stat().st_size
        cache_path.write_bytes(b"")
        assert run_script().endswith("4.0 True\n")
        assert all(path.stat().st_size for path in tmp_path.rglob("*.nb?"))
    assert run_script() == "4.0 False\n"


def test_a_lookup_in_a_new_process_finds_every_component_and_keeps_a_users_class():
    result = run_command([sys.executable, "-c", LOOK_UP_COMPONENTS])
    assert result.returncode == 0, result.stderr


def test_the_thread_limit_covers_a_library_that_is_loaded_after_its_first_use():
    script = (
        "import numpy; from gms_hpc.core.threads import limit_threads; from threadpoolctl import threadpool_info\n"
        "with limit_threads(): import scipy.linalg\n"
        "with limit_threads(): print([pool['num_threads'] for pool in threadpool_info()])"
    )
    assert run_command([sys.executable, "-c", script], {"OPENBLAS_NUM_THREADS": "2"}).stdout == "[1, 1]\n"

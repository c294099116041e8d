"""The package, installed in a clean environment outside the checkout.

GMS_HPC_TEST_PYTHON names another interpreter than this one. The install from git takes the last commit.
"""

import functools
import os
import shutil
import sys

import pytest
from support import ENVIRONMENT, ROOT, list_system_calls, run_command

pytestmark = [pytest.mark.package, pytest.mark.timeout(900)]
PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()


def run_in_environment(directory, *command):
    path = {"PATH": f"{directory}/venv/bin:{ENVIRONMENT['PATH']}"}
    result = run_command(list(map(str, command)), path, timeout=600, cwd=directory)
    assert result.returncode == 0, result.stderr
    return result.stdout


@pytest.mark.skipif(not shutil.which("micromamba"), reason="micromamba is not installed")
def test_conda_forges_python_runs_a_study_on_two_ranks(tmp_path):
    call = functools.partial(run_in_environment, tmp_path)
    call(
        "micromamba",
        "create",
        "--yes",
        "--prefix",
        tmp_path / "venv",
        "-c",
        "conda-forge",
        f"python={PYTHON_VERSION}",
        "pip",
    )
    call("python", "-m", "pip", "install", ROOT)
    call("mpirun", "-n", 2, "gms-hpc", "run", ROOT / "jobs/quick.yaml", "-o", "results.h5")
    assert "100 of 100 tasks done" in call("gms-hpc", "status", "results.h5")
    call("python", "-c", "; ".join(f"import {name.partition('.')[0]}; {name}" for name in list_system_calls()))


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_install_runs_a_study_and_reports_on_it(tmp_path, source):
    call = functools.partial(run_in_environment, tmp_path)
    call(os.environ.get("GMS_HPC_TEST_PYTHON", sys.executable), "-m", "venv", "venv")
    if source == "wheel":
        call(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT)
    call("pip", "install", next(tmp_path.glob("*.whl")) if source == "wheel" else f"git+file://{ROOT}")
    assert list(tmp_path.glob("venv/lib/*/site-packages/gms_hpc/py.typed"))
    call("gms-hpc", "init")
    assert f"{tmp_path}/venv/bin/python" in (tmp_path / "job.slurm").read_text()
    call("mpirun", "-n", 4, "gms-hpc", "run", "study.yaml", "-o", "results.h5")
    call("gms-hpc", "report", "results.h5", "-o", "report.html")
    assert "250 of 250 tasks done" in call("gms-hpc", "status", "results.h5")
    assert "<h1>How well 20 methods find the edges" in (tmp_path / "report.html").read_text()
    assert "16 figures" in call("gms-hpc", "plot", "results.h5", "-o", "figures")

"""The Makefile finds the required Python, whichever is the default. The interpreters here are mocks."""

import shutil
import sys
import tomllib

import pytest
from packaging.specifiers import SpecifierSet
from support import ROOT, run_command

PYTHON_VERSION = (ROOT / ".python-version").read_text().strip()
REQUIRED_PYTHON = f'[ "$1" = -c ] && exec {sys.executable} "$@"; echo "$0 $*" >> calls.log'
OTHER_PYTHON = "exit 1"
CONDA = 'echo "$0 $*" >> calls.log'


def run_make(directory, programs):
    """Run the target `environment` with only these programs and the shell's tools on the PATH."""
    for name in ("Makefile", ".python-version"):
        shutil.copy(ROOT / name, directory)
    tools = {name: f'exec {shutil.which(name)} "$@"' for name in ("cat", "rm")}
    for name, script in (tools | programs).items():
        path = directory / "bin" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{script}\n")
        path.chmod(0o755)
    environment = {"PATH": str(directory / "bin"), "MAKEFLAGS": ""}
    return run_command([shutil.which("make"), "environment"], environment, cwd=directory)


@pytest.mark.parametrize(
    ("programs", "expected_call"),
    [
        ({"python3": OTHER_PYTHON, f"python{PYTHON_VERSION}": REQUIRED_PYTHON}, f"python{PYTHON_VERSION} -m venv"),
        ({"python3": REQUIRED_PYTHON, "conda": CONDA}, "python3 -m venv"),
        ({"python3": REQUIRED_PYTHON, "../.venv/bin/python": OTHER_PYTHON}, "python3 -m venv --clear"),
        ({"python3": OTHER_PYTHON, "mamba": CONDA}, f"conda-forge python={PYTHON_VERSION} pip"),
    ],
)
def test_the_required_python_makes_the_environment(tmp_path, programs, expected_call):
    assert run_make(tmp_path, programs).returncode == 0
    (call,) = (tmp_path / "calls.log").read_text().splitlines()
    assert expected_call in call


@pytest.mark.parametrize("has_old_environment", [False, True])
def test_without_it_one_line_says_how_to_get_it(tmp_path, has_old_environment):
    old_environment = {"../.venv/bin/python": OTHER_PYTHON} if has_old_environment else {}
    result = run_make(tmp_path, {"python3": OTHER_PYTHON} | old_environment)
    assert (tmp_path / ".venv").exists() == has_old_environment
    assert result.returncode
    assert result.stderr.startswith(f"gms-hpc needs Python {PYTHON_VERSION}. Install it")


def test_the_package_requires_that_python_alone():
    supported = SpecifierSet(tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["requires-python"])
    assert [f"3.{minor}" for minor in range(9, 20) if f"3.{minor}" in supported] == [PYTHON_VERSION]

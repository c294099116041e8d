"""Runs inside mpirun. Each test asserts only after its last collective call, so that a failure cannot hang."""

import sys
from pathlib import Path

import pytest

import gms_hpc
from gms_hpc.parallel.communicator import MPI

pytestmark = pytest.mark.mpi

STUDY = {"variables": 5, "density": 0.3, "models": 9, "sample_size": 20, "replicates": 5}


@pytest.fixture
def output(tmp_path):
    """The same path on every rank."""
    return Path(MPI.COMM_WORLD.bcast(str(tmp_path / "r.h5")))


def test_run_is_collective_and_loads_no_analysis_library(output):
    result_path = gms_hpc.run(STUDY, output)
    assert not {"pandas", "xarray", "matplotlib"} & sys.modules.keys()
    assert gms_hpc.load(result_path).done.all()


def test_every_rank_gets_the_error_and_can_run_again(output):
    with pytest.raises(gms_hpc.InputError, match="models"):
        gms_hpc.run(STUDY | {"models": 0}, output)
    assert gms_hpc.run(STUDY, output) == output

"""Filling, copying and verifying a file of several hyperslabs on real ranks."""

import sys

import pytest
from support import MPIRUN, SMALL_STUDY, files_are_identical, list_error_lines, run_command, run_study, write_study

from gms_hpc.core.executor import SerialExecutor
from gms_hpc.parallel.pickling import pickle_by_value
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.writer import create_result_file

STUDY = SMALL_STUDY | {"network": "pearson", "procedure": "BH", "replicates": 3, "standard_error": 0.02}
EXTENDED_STUDY = STUDY | {"procedure": ["BH", "H"], "density": [0.2, 0.4, 0.6], "models": 60}
# The command, with small hyperslabs. `statement` runs on rank 1 only.
SCRIPT = """import os, signal, sys
from gms_hpc.cli import main
from gms_hpc.parallel.launcher import get_launcher_size_and_rank
from gms_hpc.storage import header, writer
header.BLOCK_BYTES = 5000
def write_rows(*arguments, original=writer._RowFiller._write_rows):
    if get_launcher_size_and_rank()[1] == 1:
        {statement}
    original(*arguments)
writer._RowFiller._write_rows = write_rows
sys.exit(main(sys.argv[1:]))
"""


def extend_on_ranks(path, rank_count, statement):
    study_path = write_study(path.parent, EXTENDED_STUDY)
    command = [*MPIRUN, "-n", str(rank_count), sys.executable, "-c", SCRIPT.format(statement=statement)]
    return run_command([*command, "run", study_path, "-o", path], cwd=path.parent)


def record_pickled_loops(path, source_file):
    """Copy `source_file` to `path`, and return the pickled list of the functions that every rank would receive."""
    functions = []

    class RecordingExecutor(SerialExecutor):
        def map_range(self, function, item_count):
            functions.append(function)
            return super().map_range(function, item_count)

    create_result_file(path, source_file.header, [source_file], RecordingExecutor())
    return pickle_by_value(functions)


@pytest.mark.soak
def test_a_file_that_the_ranks_extend_together_has_the_same_bytes(tmp_path):
    path = run_study(tmp_path, STUDY)
    process = extend_on_ranks(path, 2, "open('rank_1_has_written', 'w').close()")
    assert process.returncode == 0, process.stderr
    assert "do not read back" not in process.stderr
    assert (tmp_path / "rank_1_has_written").exists()
    assert files_are_identical(path, run_study(tmp_path, EXTENDED_STUDY, "expected.h5"))


def test_a_rank_without_an_item_does_not_import_h5py(tmp_path):
    with ResultFile(run_study(tmp_path, STUDY)) as file:
        (tmp_path / "loops.pickle").write_bytes(record_pickled_loops(tmp_path / "copy.h5", file))
    script = "import pickle, sys; print(len(pickle.load(open('loops.pickle', 'rb'))), 'h5py' in sys.modules)"
    assert run_command([sys.executable, "-c", script], cwd=tmp_path).stdout == "2 False\n"


@pytest.mark.soak
@pytest.mark.parametrize(
    ("statement", "expected"),
    [
        ("raise OSError(122, 'Disk quota exceeded')", "MB: Disk quota exceeded."),
        ("os.kill(os.getpid(), signal.SIGTERM)", "stopped by SIGTERM"),
    ],
)
def test_a_quota_or_a_signal_on_another_rank_leaves_the_file_unchanged(tmp_path, statement, expected):
    path = run_study(tmp_path, STUDY)
    old_bytes = path.read_bytes()
    (message,) = list_error_lines(extend_on_ranks(path, 3, statement).stderr)
    assert expected in message
    assert path.read_bytes() == old_bytes
    assert sorted(path.name for path in tmp_path.iterdir()) == ["results.h5", "study.yaml"]

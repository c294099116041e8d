"""Filling, copying and verifying a result file on several ranks, which these tests emulate in one process."""

import contextlib
import io
import pickle
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest
from support import SMALL_STUDY, files_are_identical, run_study

from gms_hpc.core.task_context import TaskCancelled
from gms_hpc.errors import GmsError
from gms_hpc.storage import shared_file, writer
from gms_hpc.storage.checksum import UNFINISHED
from gms_hpc.storage.header_union import build_union_header
from gms_hpc.storage.hyperslabs import group_hyperslabs
from gms_hpc.storage.reader import FileReference, ResultFile
from gms_hpc.storage.sparse_buffer import SparseBuffer
from gms_hpc.storage.status import read_progress

STUDY = SMALL_STUDY | {"network": "pearson", "procedure": "BH", "replicates": 3}


class PicklingExecutor:
    """Gives each of `process_count` ranks a pickled copy of the function, and its items as `MpiExecutor` does."""

    def __init__(self, process_count):
        self.process_count = process_count

    def map_range(self, function, item_count):
        parts = [range(rank, item_count, self.process_count) for rank in range(min(self.process_count, item_count))]
        return [pickle.loads(pickle.dumps(function))(items) for items in parts]


@pytest.fixture(scope="module")
def source_paths(tmp_path_factory):
    """Two files whose union has complete tasks, unfinished ones, and partial ones with two coverages."""
    directory = tmp_path_factory.mktemp("sources")
    other_study = STUDY | {"procedure": "H", "density": [0.4, 0.6], "models": 3}
    return [run_study(directory, STUDY, "first.h5"), run_study(directory, other_study, "second.h5")]


@pytest.fixture(autouse=True)
def use_one_task_per_hyperslab(monkeypatch):
    monkeypatch.setattr("gms_hpc.storage.header.BLOCK_BYTES", 1)


def copy_files(path, source_paths, rank_count):
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(ResultFile(source_path)) for source_path in source_paths]
        header = build_union_header(files, path.parent)
        return writer.create_result_file(path, header, files, PicklingExecutor(rank_count))


def corrupt_written_rows(monkeypatch, call_count):
    """Make the first `call_count` writes of a block store zeros."""
    write_rows = writer._RowFiller._write_rows
    calls = iter(range(call_count))

    def write_zeros(self, file, block):
        if next(calls, None) is not None:
            block = block._replace(rows={name: np.zeros_like(rows) for name, rows in block.rows.items()})
        write_rows(self, file, block)

    monkeypatch.setattr(writer._RowFiller, "_write_rows", write_zeros)


@pytest.mark.parametrize("rank_count", [2, 3])
def test_a_copy_has_the_same_bytes_on_any_number_of_ranks(tmp_path, source_paths, rank_count):
    copy_files(tmp_path / "expected.h5", source_paths, 1)
    progress = copy_files(tmp_path / "actual.h5", source_paths, rank_count)
    assert (tmp_path / "actual.h5").read_bytes() == (tmp_path / "expected.h5").read_bytes()
    assert (progress.complete_count, progress.partial_count, progress.damaged_count) == (3, 8, 0)


def test_the_status_of_a_new_file_needs_no_verification(tmp_path, source_paths):
    with ResultFile(source_paths[0]) as source:
        actual = writer.create_result_file(tmp_path / "r.h5", source.header, executor=PicklingExecutor(3))
    with ResultFile(tmp_path / "r.h5") as file:
        np.testing.assert_equal(vars(actual), vars(read_progress(file)))
    with h5py.File(tmp_path / "r.h5") as file:
        assert np.isnan(file["metrics"][:]).all()
        assert (file["checksum"][:] == UNFINISHED).all()


def test_the_moments_do_not_depend_on_the_number_of_ranks(tmp_path, monkeypatch):
    monkeypatch.setattr("gms_hpc.storage.status.MAX_GROUP_COUNT", 7)
    path = run_study(tmp_path, STUDY | {"models": 30, "standard_error": 0.01})
    with ResultFile(path) as file:
        serial, shared = (read_progress(file, PicklingExecutor(rank_count)) for rank_count in (1, 3))
    variances = shared.precision_monitor._moments.variance
    np.testing.assert_array_equal(variances, serial.precision_monitor._moments.variance)
    with h5py.File(path) as file:
        np.testing.assert_allclose(variances.ravel(), file["metrics"][:].var(axis=0, ddof=1).ravel(), atol=1e-12)


def test_rank_0_repeats_a_copy_that_the_ranks_have_corrupted(tmp_path, monkeypatch, source_paths):
    copy_files(tmp_path / "expected.h5", source_paths, 1)
    corrupt_written_rows(monkeypatch, call_count=1)
    copy_files(tmp_path / "actual.h5", source_paths, 2)
    assert files_are_identical(tmp_path / "actual.h5", tmp_path / "expected.h5")


@pytest.mark.parametrize("is_stopped", [False, True])
def test_a_corrupt_or_stopped_copy_replaces_nothing(tmp_path, monkeypatch, source_paths, is_stopped):
    def cancel_task():
        raise TaskCancelled

    path = Path(shutil.copy(source_paths[0], tmp_path))
    if is_stopped:
        monkeypatch.setattr("gms_hpc.storage.status.check_cancelled", cancel_task)
    else:
        corrupt_written_rows(monkeypatch, call_count=1000)
    with pytest.raises(TaskCancelled) if is_stopped else pytest.raises(GmsError, match="do not read back"):
        copy_files(path, [path, source_paths[1]], 2)
    assert path.read_bytes() == source_paths[0].read_bytes()
    assert list(tmp_path.iterdir()) == [path]


def test_only_the_temporary_files_of_a_killed_run_are_deleted(tmp_path, source_paths):
    for name in (".r[1].h5.partial", ".r[1].h5.partial-0123abcd", ".r1.h5.partial-0123abcd"):
        (tmp_path / name).touch()
    copy_files(tmp_path / "r[1].h5", source_paths, 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == [".r1.h5.partial-0123abcd", "r[1].h5"]


@pytest.mark.parametrize("has_stale_file", [False, True])
def test_a_rank_reads_no_other_file_than_that_of_rank_0(tmp_path, monkeypatch, source_paths, has_stale_file):
    """The stale file has the same size and header. Listing the directory refreshes an NFS client's cache."""
    path = Path(shutil.copy(source_paths[0], tmp_path))
    with ResultFile(path) as file:
        reference = pickle.loads(pickle.dumps(FileReference(file)))
    path.unlink()
    if has_stale_file:
        writer.create_result_file(path, file.header)
    with monkeypatch.context() as patch:
        patch.setattr(shared_file, "OPEN_TIMEOUT_SECONDS", 0.1)
        with pytest.raises(GmsError, match="may not share a file system"), reference.open_file():
            pass
    monkeypatch.setattr(Path, "iterdir", lambda _: iter([shutil.copy(source_paths[0], path)]))
    with reference.open_file() as file:
        assert file.count_complete_tasks() == 8


@pytest.mark.parametrize(("hyperslab_count", "expected_lengths"), [(1, [1]), (3, [1, 1, 1]), (8, [2, 3, 3])])
def test_groups_hold_each_hyperslab_once(hyperslab_count, expected_lengths):
    hyperslabs = [(slice(index, index + 1),) for index in range(hyperslab_count)]
    groups = group_hyperslabs(hyperslabs, 3)
    assert list(map(len, groups)) == expected_lengths
    assert [hyperslab for group in groups for hyperslab in group] == hyperslabs


def test_a_sparse_buffer_copies_only_what_was_written():
    buffer = SparseBuffer()
    for offset, data in [(1, b"abc"), (3, b"de")]:
        buffer.seek(offset)
        buffer.write(data)
    buffer.truncate(6)
    buffer.seek(2)
    assert buffer.read(4) == b"bde\0"
    file = io.BytesIO(b"........")
    buffer.copy_to(file)
    assert file.getvalue() == b".abde."

"""Creating a result file. Its metadata never changes afterwards, so it opens during a run and after a kill."""

import contextlib
import errno
import glob
import json
import os
import secrets
import shutil
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO, NamedTuple

import h5py
import numpy as np

from gms_hpc.core.arrays import Bools, Ints
from gms_hpc.core.executor import Executor, SerialExecutor
from gms_hpc.core.log import get_logger
from gms_hpc.core.task_context import check_cancelled
from gms_hpc.errors import GmsError
from gms_hpc.storage.checkpoint import write_checkpoint
from gms_hpc.storage.checksum import PARTIAL, UNFINISHED, Checksums, compute_checksums, get_states, replace_states
from gms_hpc.storage.coverage import encode_coverage
from gms_hpc.storage.header import Header
from gms_hpc.storage.hyperslabs import MAX_GROUP_COUNT, Hyperslab, group_hyperslabs
from gms_hpc.storage.reader import FileReference, ResultFile, TaskBlock
from gms_hpc.storage.row_transfer import RowTransfer
from gms_hpc.storage.shared_file import LazilyUnpickled, iterate_open_attempts
from gms_hpc.storage.sparse_buffer import SparseBuffer
from gms_hpc.storage.status import FileProgress, read_progress
from gms_hpc.version import FORMAT

logger = get_logger(__name__)

_TOKEN_BYTES = 4


def create_result_file(
    path: Path, header: Header, source_files: Sequence[ResultFile] = (), executor: Executor | None = None
) -> FileProgress:
    """Write a file with `header` and the results of `source_files`, and return what it holds.

    The ranks of `executor` share the work. `path` is replaced atomically, once every copied task has been verified.
    """
    executor = executor or SerialExecutor()
    with _convert_write_errors(path, header), _create_temporary_file(path, header.file_bytes) as temporary_path:
        checksums = _write_contents(path, temporary_path, header, source_files, executor)
        if source_files:
            progress = _verify_copy(temporary_path, checksums, executor)
        else:
            progress = FileProgress.from_header(header)
        if progress:
            check_cancelled()
            temporary_path.replace(path)
            return progress
    if executor.process_count == 1:
        raise GmsError(f"cannot create {path}: the copied results do not read back. No existing file has changed.")
    # Some network file systems lose data when several nodes write to one block.
    logger.warning(f"{path}: the results that the ranks copied do not read back, so rank 0 copies them alone.")
    return create_result_file(path, header, source_files)


@contextlib.contextmanager
def _convert_write_errors(path: Path, header: Header) -> Iterator[None]:
    """Raise the block's I/O errors as a `GmsError` that names the file `path` and its size by `header`."""
    try:
        yield
    except (OSError, RuntimeError) as error:
        reason = getattr(error, "strerror", None) or error
        raise GmsError(f"cannot create {path}, which needs {header.file_bytes / 1e6:,.1f} MB: {reason}.") from None


@contextlib.contextmanager
def _create_temporary_file(path: Path, byte_count: int) -> Iterator[Path]:
    """Yield an empty file beside `path`, with its permissions, if `byte_count` bytes are free. Delete it afterwards.

    Its name is new, so no node can have cached another file under it. The caller holds the lock of `path`, so any
    other such file was left by a kill, and is deleted.
    """
    prefix = f".{path.name}.partial"
    for suffix_pattern in ("", "-" + "[0-9a-f]" * 2 * _TOKEN_BYTES):
        for orphan_path in path.parent.glob(glob.escape(prefix) + suffix_pattern):
            orphan_path.unlink(missing_ok=True)
    free_bytes = shutil.disk_usage(path.parent).free
    if byte_count > free_bytes:
        raise OSError(errno.ENOSPC, f"the disk is full, with {free_bytes / 1e6:,.1f} MB free")
    temporary_path = path.with_name(f"{prefix}-{secrets.token_hex(_TOKEN_BYTES)}")
    try:
        temporary_path.touch()
        if path.exists():
            shutil.copymode(path, temporary_path)
        yield temporary_path
    finally:
        temporary_path.unlink(missing_ok=True)


def _write_contents(
    path: Path, temporary_path: Path, header: Header, source_files: Sequence[ResultFile], executor: Executor
) -> Checksums:
    """Write all of the file `path` to `temporary_path`, and return its checksums.

    Every row is written, even without results: unlike a query of the free space, that also detects a quota.
    """
    metadata = SparseBuffer()
    # An aligned checksum cannot span two pages, between which a kill could interrupt its write.
    with h5py.File(metadata, "w", alignment_threshold=1, alignment_interval=8) as file:
        _create_layout(file, header)
        arrays = {name: file[name] for name in header.dimensions}
        offsets = {name: array.id.get_offset() for name, array in arrays.items()}
        # With the full size from the start, the ranks do not compete to extend the file.
        os.truncate(temporary_path, max(offset + arrays[name].nbytes for name, offset in offsets.items()))
        groups = group_hyperslabs(list(header.iter_hyperslabs()), MAX_GROUP_COUNT)
        filler = _RowFiller(path, temporary_path, header, offsets, list(map(FileReference, source_files)), groups)
        checksums, coverages = _merge_checksums(executor.map_range(LazilyUnpickled(filler.write_groups), len(groups)))
        file["checksum"][:] = checksums.reshape(file["checksum"].shape)
        documents = {"arrays": list(header.dimensions), "coverages": coverages}
        file.attrs.update(header.attributes | {name: json.dumps(document) for name, document in documents.items()})
        file.attrs.update(format="gms-hpc", format_version=FORMAT)
    with _open_durably(temporary_path) as temporary_file:
        metadata.copy_to(temporary_file)
    if source_files:
        write_checkpoint(temporary_path, RowTransfer(header, source_files).list_checkpoint_ranges())
    return checksums


class _WrittenRows(NamedTuple):
    """The `tasks` that one rank has written. The states in their `checksums` refer to its own `coverages`."""

    tasks: Ints
    checksums: Checksums
    coverages: list[Bools]


@dataclass
class _RowFiller:
    """What a rank needs to write rows from `sources` at the arrays' `offsets` in the future file `path`."""

    path: Path
    temporary_path: Path
    header: Header
    offsets: dict[str, int]
    sources: list[FileReference]
    groups: list[Sequence[Hyperslab]]

    def write_groups(self, group_indices: range) -> _WrittenRows:
        """Write the rows of the groups at `group_indices`, and wait until they are on the disk."""
        tasks, checksums = [], []
        with _convert_write_errors(self.path, self.header), contextlib.ExitStack() as stack:
            file = stack.enter_context(_open_durably(self.temporary_path))
            transfer = RowTransfer(self.header, [stack.enter_context(source.open_file()) for source in self.sources])
            for index in group_indices:
                for hyperslab in self.groups[index]:
                    check_cancelled()
                    block = transfer.get_block(hyperslab)
                    self._write_rows(file, block)
                    tasks.append(block.tasks)
                    checksums.append(_compute_block_checksums(block))
        return _WrittenRows(np.concatenate(tasks), np.concatenate(checksums), transfer.coverages)

    def _write_rows(self, file: BinaryIO, block: TaskBlock) -> None:
        """Write the rows of `block`. A hyperslab of a whole file has consecutive tasks, so an array takes one write."""
        for name, rows in block.rows.items():
            file.seek(self.offsets[name] + int(block.tasks[0]) * rows[0].nbytes)
            file.write(np.ascontiguousarray(rows, "<f8").data)


@contextlib.contextmanager
def _open_durably(path: Path) -> Iterator[BinaryIO]:
    """Open `path` for update as soon as this node sees it. After the block, wait until the writes are on the disk."""
    for _ in iterate_open_attempts(path):
        if path.exists():
            break
    with path.open("r+b") as file:
        yield file
        file.flush()
        os.fsync(file.fileno())


def _compute_block_checksums(block: TaskBlock) -> Checksums:
    """Return the checksum of each task in `block`. That of an unfinished task is 0."""
    has_results = block.states != UNFINISHED
    rows_with_results = {name: rows[has_results] for name, rows in block.rows.items()}
    checksums = np.zeros(len(block.tasks), "<u8")
    checksums[has_results] = compute_checksums(block.tasks[has_results], rows_with_results, block.states[has_results])
    return checksums


def _merge_checksums(parts: Sequence[_WrittenRows]) -> tuple[Checksums, list[str]]:
    """Return the checksums of all the `parts`, and the encoded coverages that their states now refer to.

    The coverages are sorted, so the states do not depend on the number of ranks.
    """
    coverages_by_part = [list(map(encode_coverage, part.coverages)) for part in parts]
    coverages = sorted(set().union(*coverages_by_part))
    states_by_coverage = {coverage: state for state, coverage in enumerate(coverages, PARTIAL)}
    checksums = np.zeros(sum(len(part.tasks) for part in parts), "<u8")
    for part, part_coverages in zip(parts, coverages_by_part, strict=True):
        new_states = np.array([*range(PARTIAL), *(states_by_coverage[coverage] for coverage in part_coverages)])
        checksums[part.tasks] = replace_states(part.checksums, new_states[get_states(part.checksums)])
    return checksums, coverages


def _verify_copy(path: Path, expected_checksums: Checksums, executor: Executor) -> FileProgress | None:
    """Return what the file `path` holds, or None unless it has the `expected_checksums` and all their rows."""
    with ResultFile(path) as file:
        if not np.array_equal(file.read_checksums(), expected_checksums):
            return None
        progress = read_progress(file, executor)
    return None if progress.damaged_count else progress


def _create_layout(file: h5py.File, header: Header) -> None:
    """Write the coordinates and planned model counts of `header` to `file`, and allocate the other arrays."""
    scales = {}
    for axis, values in header.coordinates.items():
        data = values.astype(h5py.string_dtype()) if values.dtype.kind == "U" else values
        scales[axis] = file.create_dataset(axis, data=data)
        scales[axis].make_scale(axis)

    def create_array(name: str, axes: tuple[str, ...], dtype: str, fill_value: float) -> h5py.Dataset:
        # Only a contiguous dataset that is allocated at once has an offset at which the ranks can write.
        properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
        properties.set_alloc_time(h5py.h5d.ALLOC_TIME_EARLY)
        shape = header.get_shape(axes)
        array = file.create_dataset(name, shape, dtype, dcpl=properties, fillvalue=fill_value, fill_time="never")
        for dimension, axis in enumerate(axes):
            h5py.h5ds.set_label(array.id, dimension, axis.encode())
            h5py.h5ds.attach_scale(array.id, scales[axis].id, dimension)
        return array

    model_counts = header.model_count_grid
    create_array("defined", header.point_axes, "u1", 0)[:] = (model_counts > 0).astype(np.uint8)
    create_array("planned", header.point_axes, "<i8", 0)[:] = model_counts
    for name, axes in header.dimensions.items():
        create_array(name, axes, "<f8", np.nan)
    create_array("checksum", header.task_axes, "<u8", 0)

"""Reading a result file in blocks of tasks. Only rows with a valid checksum are returned."""

import contextlib
import itertools
import json
import zlib
from collections.abc import Iterator
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple, Self

import h5py
import numpy as np

from gms_hpc.core.arrays import Floats, Ints
from gms_hpc.errors import InputError
from gms_hpc.storage.checksum import COMPLETE, UNFINISHED, Checksums, get_states, verify_checksums
from gms_hpc.storage.coverage import decode_coverage
from gms_hpc.storage.header import AxisIndices, Header
from gms_hpc.storage.hyperslabs import Hyperslab, get_hyperslab_shape
from gms_hpc.storage.legacy_formats import upgrade_attributes
from gms_hpc.storage.shared_file import iterate_open_attempts
from gms_hpc.version import FORMAT


class TaskBlock(NamedTuple):
    """The tasks in one hyperslab of a file, with their flat indices and their verified states."""

    hyperslab: Hyperslab
    tasks: Ints
    # Arrays (task, column), with NaN for all that is unfinished or damaged.
    rows: dict[str, Floats]
    states: Ints
    damaged_count: int


class SelectionBlock(NamedTuple):
    """Some tasks of a selection. `hyperslab` indexes the selection, and `arrays` have all their dimensions."""

    hyperslab: Hyperslab
    states: Ints
    arrays: dict[str, Floats]


class ResultFile:
    """The result file at `path`, open for reading. Open it again to see the progress of a run.

    `header` is in the current format, whatever the file's own. `coverages` are those of its partial tasks.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).expanduser()
        _check_readable_hdf5(self.path)
        try:
            self._file = _open_hdf5(self.path)
            attributes = dict(self._file.attrs)
            self._check_format(attributes)
            self._arrays = {name: self._file[name] for name in json.loads(attributes["arrays"])}
            self._checksums = self._file["checksum"]
            encoded_coverages = json.loads(attributes.pop("coverages", "[]"))
            self.header = self._read_header(attributes)
            metric_count = len(self.header.coordinates.get("metric", ()))
            self.coverages = [decode_coverage(text, metric_count) for text in encoded_coverages]
        except InputError:
            self._file.close()
            raise
        except (OSError, KeyError, RuntimeError, ValueError, zlib.error) as error:
            raise InputError(f"{self.path} is truncated or damaged. HDF5 reports: {error}") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._file.close()

    def get_offsets(self) -> dict[str, int]:
        """Return the byte offset in the file of each array, and of `checksum`."""
        return {name: array.id.get_offset() for name, array in {**self._arrays, "checksum": self._checksums}.items()}

    def count_complete_tasks(self) -> int:
        """Count the tasks whose recorded state is COMPLETE, without reading or verifying their rows."""
        return int(np.count_nonzero(get_states(self.read_checksums()) == COMPLETE))

    def read_checksums(self) -> Checksums:
        """Return the recorded checksum of each flat task index."""
        return self._checksums[:].ravel()

    def compute_digest(self) -> int:
        """Return a CRC-32 of the study, the planned tasks and the checksums, which identifies the contents."""
        digest = zlib.crc32(self.header.attributes["study"].encode())
        digest = zlib.crc32(self.header.planned_model_counts.tobytes(), digest)
        return zlib.crc32(self.read_checksums().tobytes(), digest)

    def read_blocks(self, selection: AxisIndices | None = None) -> Iterator[TaskBlock]:
        """Yield each task in `selection`, or in the file, once. Its rows are verified, and have all their columns."""
        for hyperslab in self.header.iter_hyperslabs(selection):
            yield self.read_block(hyperslab)

    def read_block(self, hyperslab: Hyperslab) -> TaskBlock:
        """Return the verified tasks in `hyperslab`."""
        tasks = self.header.get_task_indices(hyperslab)
        # A checksum is written last and read first, so a row that is being written counts as unfinished.
        checksums = self._checksums[hyperslab].ravel()
        rows = {name: array[hyperslab].reshape(len(tasks), -1) for name, array in self._arrays.items()}
        states = verify_checksums(tasks, rows, checksums, self.coverages)
        damaged_count = int(np.count_nonzero(checksums[states == UNFINISHED]))
        return TaskBlock(hyperslab, tasks, rows, states, damaged_count)

    def read_selection(self, selection: AxisIndices) -> Iterator[SelectionBlock]:
        """Yield in blocks the arrays that `header.select_indices(selection)` describes."""
        header = self.header
        for block in self.read_blocks(selection):
            slices = dict(zip(header.task_axes, block.hyperslab, strict=True))
            for axis in slices.keys() & selection.keys():
                slices[axis] = slice(*np.searchsorted(selection[axis], [slices[axis].start, slices[axis].stop]))
            hyperslab = tuple(slices.values())
            shape = get_hyperslab_shape(hyperslab)
            arrays = {name: header.select_rows(name, rows, shape, selection) for name, rows in block.rows.items()}
            yield SelectionBlock(hyperslab, block.states.reshape(shape), arrays)

    def _check_format(self, attributes: dict[str, Any]) -> None:
        if attributes.get("format") != "gms-hpc":
            raise InputError(f"{self.path} is an HDF5 file, but not a gms-hpc result file.")
        if attributes["format_version"] > FORMAT:
            raise InputError(
                f"{self.path} has format {attributes['format_version']}, and this version reads formats up to "
                f"{FORMAT}. Install a newer gms-hpc to read it."
            )

    def _read_header(self, attributes: dict[str, Any]) -> Header:
        dimensions = {name: tuple(array.attrs["DIMENSION_LABELS"]) for name, array in self._arrays.items()}
        axes = dict.fromkeys(itertools.chain(*dimensions.values()))
        coordinates = {axis: _read_coordinate(self._file, axis) for axis in axes}
        if attributes["format_version"] == 1:
            model_counts = self._file["defined"][:].astype(np.int64) * len(coordinates["model"])
        else:
            model_counts = self._file["planned"][:]
        if attributes["format_version"] < FORMAT:
            attributes = upgrade_attributes(attributes, list(map(str, coordinates.get("metric", ()))))
        return Header(coordinates, dimensions, model_counts.ravel(), attributes)


class FileReference:
    """A reference to the open `file` that can be pickled for other ranks, while no process writes to the file."""

    def __init__(self, file: ResultFile) -> None:
        self._file: ResultFile | None = file
        self._path = file.path.absolute()
        self._digest = file.compute_digest()

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_file": None}

    @contextlib.contextmanager
    def open_file(self) -> Iterator[ResultFile]:
        """Yield the file. Another rank opens it, and retries while its node sees none, or an older one."""
        if self._file:
            yield self._file
            return
        for _ in iterate_open_attempts(self._path):
            try:
                file = ResultFile(self._path)
            except InputError:
                continue
            with file:
                if file.compute_digest() == self._digest:
                    yield file
                    return


def _check_readable_hdf5(path: Path) -> None:
    try:
        path.open("rb").close()
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}.") from None
    if not h5py.is_hdf5(path):
        raise InputError(f"{path} is not a gms-hpc result file.")


def _open_hdf5(path: Path) -> h5py.File:
    try:
        # HDF5's own lock protects nothing here, and some cluster file systems refuse it.
        return h5py.File(path, "r", locking=False)
    except OSError:
        # This process may already have the file open with the lock, and HDF5 requires the two settings to match.
        return h5py.File(path, "r")


def _read_coordinate(file: h5py.File, axis: str) -> np.ndarray:
    """Return the values or labels of `axis`. For these small arrays, h5py's low-level interface takes half the time."""
    scale = h5py.h5d.open(file.id, axis.encode())
    values = np.empty(scale.shape, scale.dtype)
    scale.read(h5py.h5s.ALL, h5py.h5s.ALL, values)
    return np.array([label.decode() for label in values], str) if values.dtype == object else values

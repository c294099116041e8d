"""The part of laying out, verifying and growing a result file that rank 0 cannot share."""

import pickle
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from timing import PAPER_STUDY_PATH, TEMPORARY_DIRECTORY, print_table

from gms_hpc.storage.checksum import compute_checksums
from gms_hpc.storage.header import Header
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.resume import resize_result_file
from gms_hpc.storage.status import read_progress
from gms_hpc.storage.writer import create_result_file
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import read_study
from gms_hpc.workflows.header_builder import build_header

MODEL_COUNT = 5000


class TimingExecutor:
    """Runs each item as a rank of its own would, and times it. Pickling for the ranks counts as rank 0's work."""

    process_count = 256

    def __init__(self) -> None:
        self.shared_seconds = np.zeros(2)
        self.item_count = 0

    def map_range[Result](self, function: Callable[[range], Result], item_count: int) -> list[Result]:
        self.item_count = item_count
        pickled_function = pickle.dumps(function)
        start = _read_clocks()
        results = [pickle.dumps(pickle.loads(pickled_function)(range(item, item + 1))) for item in range(item_count)]
        self.shared_seconds += _read_clocks() - start
        return list(map(pickle.loads, results))


def benchmark_file_phases() -> None:
    """time on the file of the paper's study with 100,000 tasks: in total, and that which only rank 0 spends"""
    path = TEMPORARY_DIRECTORY / "phases.h5"
    try:
        for settings in ([], ["standard_error=0.001"]):
            grid = Grid(read_study(PAPER_STUDY_PATH, [f"models={MODEL_COUNT}", *settings]))
            print(*settings or ["fixed number of models"])
            print_table(_time_phases(path, build_header(grid, {}, path)))
            path.unlink()
    finally:
        path.unlink(missing_ok=True)


def _time_phases(path: Path, header: Header) -> list[dict[str, Any]]:
    def verify_file(executor: TimingExecutor) -> None:
        with ResultFile(path) as file:
            read_progress(file, executor)

    rows = [_time_phase("layout", lambda executor: create_result_file(path, header, executor=executor))]
    _fill_with_random_rows(path, header)
    rows.append(_time_phase("verification on resuming", lambda executor: resize_result_file(path, header, executor)))
    rows.append(_time_phase("final verification", verify_file))
    larger_header = header.replace_model_counts(header.planned_model_counts * 13 // 10)
    rows.append(_time_phase("growth by 30%", lambda executor: resize_result_file(path, larger_header, executor)))
    return rows


def _time_phase(name: str, run_phase: Callable[[TimingExecutor], object]) -> dict[str, Any]:
    executor = TimingExecutor()
    start = _read_clocks()
    run_phase(executor)
    total_seconds = _read_clocks() - start
    serial_seconds = total_seconds - executor.shared_seconds
    columns = ("total wall s", "total CPU s", "only rank 0, wall s", "only rank 0, CPU s")
    times = dict(zip(columns, (*total_seconds, *serial_seconds), strict=True))
    return {"phase": name, "items": executor.item_count} | times


def _read_clocks() -> np.ndarray:
    """Return the wall time and the CPU time, in seconds."""
    return np.array([time.perf_counter(), time.process_time()])


def _fill_with_random_rows(path: Path, header: Header) -> None:
    """Complete every task of the file `path`, without the cost of the study."""
    rng = np.random.default_rng(0)
    with h5py.File(path, "r+") as file:
        for hyperslab in header.iter_hyperslabs():
            tasks = header.get_task_indices(hyperslab)
            task_shape = file["checksum"][hyperslab].shape
            rows = {name: rng.random((len(tasks), length)) for name, length in header.row_lengths.items()}
            for name, values in rows.items():
                file[name][hyperslab] = values.reshape(task_shape + file[name].shape[len(task_shape) :])
            file["checksum"][hyperslab] = compute_checksums(tasks, rows).reshape(task_shape)

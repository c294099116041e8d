"""Computing the study of the command `power` into power.h5 on all ranks, as `run` does."""

import numpy as np

from gms_hpc.core.arrays import Floats
from gms_hpc.errors import InputError
from gms_hpc.parallel.communicator import Communicator
from gms_hpc.parallel.signals import StopSignalHandler
from gms_hpc.storage.header import Header
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.resume import read_resumable_header
from gms_hpc.study.grid import Grid
from gms_hpc.study.random_fingerprint import compute_random_fingerprint
from gms_hpc.workflows.header_builder import build_header
from gms_hpc.workflows.power.output import PowerFiles
from gms_hpc.workflows.power.simulation import PowerPlan
from gms_hpc.workflows.run import run_on_ranks


class FileRunner:
    """Rank 0's `StudyRunner` for `plan`. It resumes the result file of `files` if it can, and else replaces it.

    Before each run it broadcasts the file's path, with which the other ranks must call `run_on_ranks`. The caller has
    checked that the `files` may be replaced. With `overwrite`, no earlier result is kept.
    """

    def __init__(
        self,
        communicator: Communicator,
        signals: StopSignalHandler,
        plan: PowerPlan,
        files: PowerFiles,
        overwrite: bool,
    ) -> None:
        self._communicator = communicator
        self._signals = signals
        self._plan = plan
        self._files = files
        self._overwrite = overwrite

    def compute_metrics(self, grid: Grid) -> Floats:
        """Compute what the file lacks of `grid`, and return the metrics of `grid`."""
        resumable_grid = None if self._overwrite else self._find_resumable_grid(grid)
        self._run_grid(resumable_grid or grid, overwrite=resumable_grid is None)
        self._overwrite = False  # The second pass grows the file of the first.
        return self._read_metrics(grid)

    def _find_resumable_grid(self, grid: Grid) -> Grid | None:
        """Return `grid` or the grid of the second pass, whichever first keeps all the file's results, or None."""
        if self._is_resumable(grid):
            return grid
        extended_grid = self._plan.build_extended_grid()
        return extended_grid if extended_grid and self._is_resumable(extended_grid) else None

    def _is_resumable(self, grid: Grid) -> bool:
        try:
            read_resumable_header(self._files.results_path, self._build_header(grid), overwrite=False)
        except InputError:
            return False
        return True

    def _build_header(self, grid: Grid) -> Header:
        return build_header(grid, compute_random_fingerprint(grid.study), self._files.results_path)

    def _run_grid(self, grid: Grid, overwrite: bool) -> None:
        path = self._files.results_path
        # An interruption between the broadcast and the run would leave the other ranks waiting.
        with self._signals.set_interruptible(False), self._files.record_run(grid.study, self._build_header(grid)):
            self._communicator.broadcast(path)
            run_on_ranks(self._communicator, self._signals, grid, path, overwrite=overwrite, quiet=False)

    def _read_metrics(self, grid: Grid) -> Floats:
        """Return the file's metrics at the sample sizes of `grid`, with one row for each planned task."""
        with ResultFile(self._files.results_path) as file:
            header = file.header
            rows = np.concatenate([block.rows["metrics"] for block in file.read_blocks()])
        rows = rows[header.get_planned_mask().ravel()]
        size_indices = np.flatnonzero(np.isin(header.coordinates["sample_size"], grid.study.sample_size))
        return header.select_rows("metrics", rows, (len(rows),), {"sample_size": size_indices})

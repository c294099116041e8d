"""Rank 0's part of a run: read the study, prepare the result file, dispatch rounds, and verify."""

import contextlib
import shutil
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from gms_hpc.core.file_output import check_not_an_input
from gms_hpc.core.formatting import format_count
from gms_hpc.core.log import get_logger
from gms_hpc.core.task_context import activate_task_context
from gms_hpc.core.threads import limit_threads
from gms_hpc.errors import GmsError, Infeasible, InputError
from gms_hpc.parallel.communicator import Communicator, is_isolated_rank
from gms_hpc.parallel.cost_model import CostModel
from gms_hpc.parallel.dispatcher import Dispatcher
from gms_hpc.parallel.executor import MpiExecutor
from gms_hpc.parallel.messages import WorkAssignment
from gms_hpc.parallel.progress import ProgressReporter
from gms_hpc.parallel.rank_context import RankContext
from gms_hpc.parallel.signals import StopSignalHandler
from gms_hpc.parallel.watchdog import CrashWatchdog
from gms_hpc.storage.checkpoint import get_hdf5_size
from gms_hpc.storage.compatibility import describe_invalidated_sweeps
from gms_hpc.storage.header import Header
from gms_hpc.storage.lock import lock_result_file
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.resume import get_staging_path, list_additions, read_resumable_header, resize_result_file
from gms_hpc.storage.status import FileProgress, read_progress
from gms_hpc.storage.stopping_rule import apply_initial_model_counts
from gms_hpc.storage.writer import create_result_file
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import StudySource, read_study
from gms_hpc.study.random_fingerprint import compute_random_fingerprint
from gms_hpc.workflows.header_builder import build_header
from gms_hpc.workflows.preflight import run_preflight

logger = get_logger(__name__)


class Coordinator:
    """Runs one study into the file `output`."""

    def __init__(
        self, communicator: Communicator, signals: StopSignalHandler, watchdog: CrashWatchdog, output: Path
    ) -> None:
        self._communicator = communicator
        self._signals = signals
        self._watchdog = watchdog
        self._executor = MpiExecutor(communicator, signals)
        self._progress = ProgressReporter(communicator.rank_count)
        self._output = output
        self._final_path = output.expanduser().resolve()
        # The file being written. It is a staging file while the output holds results that the study will replace.
        self._path = self._final_path

    @property
    def display_name(self) -> str:
        """The file being written, as the user would name it."""
        return str(self._output if self._path == self._final_path else self._path)

    def run_study(self, study: StudySource | Grid, settings: Sequence[str], overwrite: bool) -> None:
        """Compute what the output lacks of `study` with its `settings`. With `overwrite`, that is everything."""
        start_time = time.monotonic()
        grid = study if isinstance(study, Grid) else Grid(read_study(study, settings))
        check_not_an_input([study, *grid.study.list_input_files()], self._output.expanduser())
        _log_study_warnings(grid)
        with limit_threads(), lock_result_file(self._path) as lock, self._watchdog.enable_reports():
            context = RankContext(self._signals, self._watchdog, lock)
            with activate_task_context(context):
                header = apply_initial_model_counts(
                    build_header(grid, compute_random_fingerprint(grid.study), self._path)
                )
                stored_header = read_resumable_header(self._path, header, overwrite)
                run_preflight(grid, stored_header, self._executor, _list_replay_arguments(study, settings))
                initial_status = self._prepare_file(header, stored_header)
                costs = CostModel.from_grid(grid)
                for status in self._verify_until_complete(header, initial_status):
                    if status.complete_count == status.task_count:
                        continue
                    assignment = self._build_assignment(grid, status)
                    with self._progress.track_round(status, costs), self._signals.set_interruptible(False):
                        self._communicator.broadcast(assignment)
                        Dispatcher(
                            self._communicator, context, assignment, status.pending_mask, costs, self._progress
                        ).run_round()
            if self._path != self._final_path:
                with contextlib.suppress(FileNotFoundError):
                    shutil.copymode(self._final_path, self._path)
                self._path.replace(self._final_path)
        self._report_outcome(grid, status, time.monotonic() - start_time)

    def _prepare_file(self, header: Header, stored_header: Header | None) -> FileProgress:
        """Create the file for `header`, or resize the one that has `stored_header`. Return the file's status."""
        if stored_header is None:
            status = create_result_file(self._path, header, executor=self._executor)
            get_staging_path(self._path).unlink(missing_ok=True)
            return status
        added = "; ".join(list_additions(stored_header, header))
        if outdated := describe_invalidated_sweeps(stored_header, header):
            self._path = get_staging_path(self._final_path)
            logger.info(
                f"{self._output}: adding {added or 'nothing'}. A sweep's values rank the pairs together, so {outdated} "
                f"must be computed again. The file stays as it is until {self._path.name} is complete, and takes its "
                "place."
            )
            sources = [self._final_path]
            with contextlib.suppress(InputError):  # A staging file of another study is replaced.
                if read_resumable_header(self._path, header, overwrite=False):
                    sources.append(self._path)
            return resize_result_file(self._path, header, self._executor, sources)
        if added:
            logger.info(f"{self._output}: keeping all its results, and adding {added}")
        return resize_result_file(self._path, header, self._executor)

    def _verify_until_complete(self, header: Header, status: FileProgress) -> Iterator[FileProgress]:
        """Yield the `status` of the file for `header`, and verify it after each round, until it needs no more work.

        With a `standard_error`, a complete file is resized for more models until each point is precise enough.
        """
        ranks = format_count(self._communicator.rank_count, "rank")
        logger.info(f"{self._output}: {status.format_progress()}, on {ranks}")
        while True:
            if status.damaged_count:
                logger.info(f"{status.damaged_count:,} damaged tasks will be computed again")
            yield status
            if status.complete_count < status.task_count:
                previous_count = status.complete_count
                with ResultFile(self._path) as file:
                    status = read_progress(file, self._executor)
                if status.complete_count <= previous_count:
                    raise GmsError(
                        f"what is written to {self._output} does not read back. Do all ranks share its file system?"
                    )
                continue
            self._check_feasible(status)
            if not status.precision_monitor:
                return
            planned_counts = status.precision_monitor.compute_next_model_counts()
            growing_count = np.count_nonzero(planned_counts > status.precision_monitor.header.planned_model_counts)
            if not growing_count:
                return
            self._progress.log_throttled(
                f"{growing_count:,} of {np.count_nonzero(planned_counts):,} points need more models"
            )
            status = resize_result_file(self._path, header.replace_model_counts(planned_counts), self._executor)

    def _build_assignment(self, grid: Grid, status: FileProgress) -> WorkAssignment:
        """Return the round of `grid` that completes the file with `status`."""
        with ResultFile(self._path) as file:
            return WorkAssignment(
                grid,
                self._path,
                self.display_name,
                get_hdf5_size(self._path),
                file.get_offsets(),
                file.header.row_lengths,
                file.coverages if status.partial_count else [],
            )

    def _check_feasible(self, status: FileProgress) -> None:
        """Delete a file that has no matrix, because it would only block the corrected study."""
        if status.infeasible_count == status.matrix_count:
            self._path.unlink()
            message = next(iter(self._progress.failure_messages.values()), "infeasible")
            raise Infeasible(f"every matrix was {message.partition('. To see it again')[0]}.")

    def _report_outcome(self, grid: Grid, status: FileProgress, seconds: float) -> None:
        """Log what the complete file lacks, or raise an error if it has no score at all."""
        if not status.has_scores:
            raise GmsError(
                f"all {status.failure_count:,} identifications failed, so {self._output} holds only their counts."
            )
        for line in status.list_exclusions():
            logger.warning(line)
        if not grid.study.sample_size:
            logger.info("The study has no sample_size, so it drew models and ran no method on them.")
        logger.info(f"{self._output}: complete and verified in {seconds:.1f} s")


def _list_replay_arguments(study: StudySource | Grid, settings: Sequence[str]) -> list[str]:
    """Return the arguments that give `gms-hpc replay` the study itself, before there is a result file."""
    name = "STUDY" if isinstance(study, Mapping | Grid) else str(study)
    return [name, *(f"--set={setting}" for setting in settings)]


def _log_study_warnings(grid: Grid) -> None:
    if is_isolated_rank():
        logger.info("This task runs its study alone. For tasks that share one study, use srun --mpi=pmi2.")
    for reason in grid.undefined_reasons:
        logger.warning(f"undefined, and left out: {reason}")
    for warning in grid.study.list_warnings():
        logger.warning(warning)

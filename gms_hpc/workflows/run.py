"""`gms_hpc.run`: rank 0 coordinates, and all ranks compute rounds of tasks until the result file verifies."""

import contextlib
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

import scipy.linalg  # noqa: F401 - its BLAS must be loaded before the threads are limited

from gms_hpc.core.log import suppress_progress
from gms_hpc.core.task_context import TaskCancelled, activate_task_context
from gms_hpc.core.threads import limit_threads
from gms_hpc.errors import GmsError, Stopped, convert_to_gms_error
from gms_hpc.parallel.communicator import Communicator, check_launcher
from gms_hpc.parallel.executor import MpiExecutor, SharedLoop
from gms_hpc.parallel.messages import WorkAssignment
from gms_hpc.parallel.rank_context import RankContext
from gms_hpc.parallel.signals import StopSignalHandler
from gms_hpc.parallel.watchdog import CrashWatchdog
from gms_hpc.parallel.worker import Worker
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import StudySource


def run(study: StudySource, output: str | PathLike[str], *, overwrite: bool = False, quiet: bool = False) -> Path:
    """Run a study, or compute what a result file lacks of it. Under mpirun, every rank must call this.

    Parameters
    ----------
    study
        A study file, or its keys as a mapping. Rank 0's is the one that counts.
    output
        The result file.
    overwrite
        Replace the file, whatever it holds.
    quiet
        Print no progress, but only failures and what is left out.

    Returns
    -------
    pathlib.Path
        The result file, complete and verified.

    Raises
    ------
    InputError, Stopped, GmsError
        The same error on every rank.

    Examples
    --------
    >>> study = {"variables": 8, "density": [0.2, 0.4], "models": 5, "sample_size": 100, "procedure": "BH"}
    >>> gms_hpc.run(study, "example.h5", quiet=True).name
    'example.h5'
    """
    check_launcher()
    with StopSignalHandler() as signals, Communicator() as communicator:
        return run_on_ranks(communicator, signals, study, Path(output), overwrite=overwrite, quiet=quiet)


def run_on_ranks(
    communicator: Communicator,
    signals: StopSignalHandler,
    study: StudySource | Grid,
    output: Path,
    settings: Sequence[str] = (),
    *,
    overwrite: bool,
    quiet: bool,
) -> Path:
    """Do this rank's part of `run`, with `KEY=VALUE` `settings` applied to `study`. All ranks get one outcome."""
    signals.install_handlers()  # Starting MPI can replace the handler of USR1.
    outcome: Path | GmsError
    with CrashWatchdog(communicator.rank, communicator.rank_count, output.expanduser().resolve()) as watchdog:
        if communicator.rank:
            outcome = _serve_rounds(communicator, RankContext(signals, watchdog))
        else:
            from gms_hpc.workflows.coordinator import Coordinator  # The other ranks need none of its imports.

            coordinator = Coordinator(communicator, signals, watchdog, output)
            try:
                with (
                    suppress_progress() if quiet else contextlib.nullcontext(),
                    signals.set_interruptible(allowed=True),
                ):
                    coordinator.run_study(study, settings, overwrite)
                outcome = output
            except (TaskCancelled, Stopped) as stop:
                outcome = Stopped(
                    f"stopped by {stop}. The finished work is in {coordinator.display_name}: run again to go on."
                )
            except BaseException as error:
                outcome = convert_to_gms_error(error, 0)
            communicator.broadcast(outcome)
    if isinstance(outcome, GmsError):
        raise outcome
    return outcome


def _serve_rounds(communicator: Communicator, context: RankContext) -> Path | GmsError:
    """Work on each round and shared loop that rank 0 broadcasts. Return the outcome that it broadcasts last."""
    executor = MpiExecutor(communicator, context.signals)
    try:
        with limit_threads(), activate_task_context(context):
            while isinstance(message := communicator.broadcast(), WorkAssignment | SharedLoop):
                if isinstance(message, WorkAssignment):
                    Worker(communicator, context).run_round(message)
                else:
                    executor.run_part(message)
    except BaseException as error:  # Outside a task there is no orderly way to tell rank 0.
        context.watchdog.disable_reports()
        communicator.abort(convert_to_gms_error(error, communicator.rank))
    return message

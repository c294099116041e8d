"""The command `power`, which simulates on all ranks and saves its study, results and figure."""

import contextlib
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from gms_hpc.cli.select_command import parse_analysis_options, print_headline
from gms_hpc.cli.study_commands import validate_launcher
from gms_hpc.core.task_context import TaskCancelled
from gms_hpc.errors import GmsError, Stopped
from gms_hpc.parallel.executor import open_command_communicator
from gms_hpc.parallel.launcher import disable_thread_pools
from gms_hpc.parallel.signals import StopSignalHandler

if TYPE_CHECKING:
    from gms_hpc.parallel.communicator import Communicator
    from gms_hpc.workflows.power.result import Power, SampleSizeEstimate
    from gms_hpc.workflows.power.simulation import PowerPlan


def handle_power(arguments: Namespace) -> None:
    """Estimate the sample size that reaches the target TPR. Every rank of a launcher calls this."""
    disable_thread_pools()
    with StopSignalHandler(restore=False) as signals:
        if not validate_launcher():
            return
        with open_command_communicator() as communicator:
            signals.install_handlers()  # Starting MPI can replace the handler of USR1.
            if communicator.rank:
                _serve_runs(communicator, signals)
                return
            try:
                with signals.set_interruptible(True):
                    _run_power(arguments, communicator, signals)
            except TaskCancelled as stop:
                raise Stopped(f"stopped by {stop}. Run the same command again to go on.") from None
            finally:
                communicator.broadcast(None)


def _serve_runs(communicator: Communicator, signals: StopSignalHandler) -> None:
    """Take part in the run of each result file that rank 0 broadcasts, until it broadcasts None."""
    from gms_hpc.workflows.run import run_on_ranks

    while results_path := communicator.broadcast():
        with contextlib.suppress(GmsError):  # Rank 0 gets the same error, and reports it.
            run_on_ranks(communicator, signals, {}, results_path, overwrite=False, quiet=True)


def _run_power(arguments: Namespace, communicator: Communicator, signals: StopSignalHandler) -> None:
    from gms_hpc.data_analysis.figures.power_curve import draw_power_curve
    from gms_hpc.data_analysis.options import SelectOptions
    from gms_hpc.study.yaml_dialect import parse_yaml
    from gms_hpc.workflows.power.file_runner import FileRunner
    from gms_hpc.workflows.power.output import PowerFiles
    from gms_hpc.workflows.power.simulation import PowerPlan, refuse_comparison

    refuse_comparison(arguments.compare)
    options = parse_analysis_options(arguments, SelectOptions)
    plan = PowerPlan(
        arguments.data,
        arguments.model,
        options,
        arguments.target,
        arguments.at_least,
        arguments.sample_size,
        arguments.seed,
        parse_yaml(arguments.distribution),
    )
    source_path = arguments.data or arguments.model
    files = PowerFiles(arguments.output or Path(f"{source_path.stem}_power"))
    files.check_replaceable(source_path, arguments.overwrite)

    result = plan.solve(FileRunner(communicator, signals, plan, files, arguments.overwrite))
    estimates = _collect_estimates(result, plan)
    draw_power_curve(result.full_curve, estimates, plan.target, files.figure_path)
    _print_curve_and_estimates(result, estimates, plan.target)
    print(f"The curve is {files.figure_path}")


def _collect_estimates(result: Power, plan: PowerPlan) -> dict[str, tuple[str, SampleSizeEstimate]]:
    """Return the description and the estimate of each set of edges, by the prefix of its columns in the curve."""
    from gms_hpc.workflows.power.result import SampleSizeEstimate

    description = "the selected edges" if result.selection else "the model's edges"
    estimates = {"": (description, SampleSizeEstimate(result.sample_size, result.low, result.high))}
    if result.at_least:
        estimates["at_least_"] = (f"all edges of at least {plan.at_least:g}", result.at_least)
    return estimates


def _print_curve_and_estimates(
    result: Power, estimates: dict[str, tuple[str, SampleSizeEstimate]], target_tpr: float
) -> None:
    """Print the curve of `result`, and the `estimates` for `target_tpr`, which are keyed by their columns' prefix."""
    if result.selection:
        print_headline(result.selection, [])
    print(result.curve.reset_index().to_string(index=False, float_format="{:.3f}".format), *result.notes, sep="\n")
    for prefix, (description, estimate) in estimates.items():
        # If the smallest sample size reaches the target, there is no estimate, and a note has said so.
        if any(estimate) or result.full_curve[f"{prefix}TPR"].iloc[0] < target_tpr:
            print(_format_estimate(result, description, estimate, target_tpr))


def _format_estimate(result: Power, description: str, estimate: SampleSizeEstimate, target_tpr: float) -> str:
    """Return a sentence with the sample size `estimate` for the edges that `description` names."""
    min_sample_size, max_sample_size = result.full_curve.index[[0, -1]]
    if not any(estimate):
        return f"For {description}, no sample size up to {max_sample_size:,} reaches a TPR of {target_tpr:g}."
    lower = f"under {min_sample_size:,}" if estimate.low is None else f"{estimate.low:,}"
    upper = f"over {max_sample_size:,}" if estimate.high is None else f"{estimate.high:,}"
    basis = "in 90% of the models that the pilot allows" if result.selection else "by the simulation's own error"
    interval = f"{lower} to {upper} {basis}"
    if estimate.sample_size is None:
        return f"A TPR of {target_tpr:g} needs a size within a range for {description}: {interval}."
    return f"A TPR of {target_tpr:g} needs about n = {estimate.sample_size:,} for {description}: {interval}."

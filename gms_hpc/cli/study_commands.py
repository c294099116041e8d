"""The commands that run, check or create a study file: `run`, `slurm`, `plan`, `init` and `list`."""

import shlex
import sys
from argparse import Namespace
from importlib import resources
from typing import TYPE_CHECKING

from gms_hpc.core.file_output import write_atomically
from gms_hpc.core.formatting import format_count, format_value
from gms_hpc.errors import InputError
from gms_hpc.parallel.executor import open_command_communicator
from gms_hpc.parallel.launcher import disable_thread_pools, get_launcher_size_and_rank
from gms_hpc.parallel.signals import StopSignalHandler

if TYPE_CHECKING:
    from pydantic.fields import FieldInfo

    from gms_hpc.study.schema import Study
    from gms_hpc.workflows.cost_estimation import CostEstimate
    from gms_hpc.workflows.precision_pilot import PrecisionCosts

_KIND_DESCRIPTIONS = {
    "graph": "the family that the true graphs are drawn from",
    "generator": "how a graph gets its matrix K",
    "distribution": "the distribution of the rows",
    "network": "the test of each pair of variables",
    "procedure": "how the edges are chosen, from a network's p-values or from the rows themselves",
    "tuning": "how a procedure's sweep becomes one method, by choosing a value for each sample",
    "transform": "a change of the columns before the test",
    "target": "which pairs count as true",
    "metric": "what is measured on each sample",
}


def handle_run(arguments: Namespace) -> None:
    """Run or resume a study. Every rank of a launcher calls this."""
    disable_thread_pools()
    with StopSignalHandler(restore=False) as signals:  # Before the imports, which are slow on a cluster.
        from gms_hpc.workflows.run import run_on_ranks

        if not validate_launcher():
            return
        with open_command_communicator() as communicator:
            options = {"overwrite": arguments.overwrite, "quiet": arguments.quiet}
            run_on_ranks(communicator, signals, arguments.study, arguments.output, arguments.set, **options)


def validate_launcher() -> bool:
    """Return whether the launcher matches the MPI library. If not, its first process raises `InputError` instead."""
    from gms_hpc.parallel.communicator import check_launcher

    try:
        check_launcher()
    except InputError:
        _, rank = get_launcher_size_and_rank()
        if rank:  # The processes are independent copies of one command, so only the first reports the error.
            return False
        raise
    return True


def handle_slurm(arguments: Namespace) -> int:
    """Launch `run` inside a Slurm job, and return its exit code."""
    from gms_hpc.parallel.slurm import run_slurm_job

    settings = [f"--set={setting}" for setting in arguments.set]
    return run_slurm_job([f"--output={arguments.output}", *settings, "--", str(arguments.study)], arguments.output)


def handle_plan(arguments: Namespace) -> None:
    """Validate a study, and print its estimated cost and precision."""
    disable_thread_pools()
    from gms_hpc.study.grid import Grid
    from gms_hpc.study.loader import read_study
    from gms_hpc.workflows.cost_estimation import estimate_cost

    if arguments.ranks < 1:
        raise InputError(f"--ranks must be at least 1, but is {arguments.ranks}.")
    grid = Grid(read_study(arguments.study, arguments.set))
    study = grid.study
    for reason in grid.undefined_reasons:
        print(f"undefined, and left out: {reason}")
    cost = estimate_cost(grid, arguments.ranks)
    _print_cost(cost, study, arguments.ranks)
    if cost.precision:
        _print_precision(cost.precision, study)
    elif study.sample_size:
        print("precision:     unknown, because a pilot would take too long, or found no feasible model")


def _print_cost(cost: CostEstimate, study: Study, rank_count: int) -> None:
    qualifier = ""
    if study.standard_error:  # The stopping rule decides the number of tasks.
        qualifier = "about " if cost.precision else "at most "
    print(f"tasks:         {qualifier}{cost.task_count:,}")
    print(f"core-hours:    {cost.core_seconds / 3600:.3g} ({cost.core_seconds:,.0f} s on one core like this one)")
    print(f"wall time:     {_format_seconds(cost.wall_seconds)} on {format_count(rank_count, 'rank')}, start-up aside")
    if rank_count > cost.max_rank_count:
        unit = "sample" if study.sample_size else "matrix"
        print(f"usable ranks:  at most {cost.max_rank_count:,}, one for each {unit}")
    step = "one matrix and one sample" if study.sample_size else "one matrix"
    print(f"longest step:  {_format_seconds(cost.min_wall_seconds)} for {step}")
    print(f"memory a rank: {cost.rank_bytes / 1e6:,.0f} MB")
    print(f"file size:     {cost.file_bytes / 1e6:,.1f} MB")


def _format_seconds(seconds: float) -> str:
    return f"{seconds:,.0f} s" if seconds >= 10 else f"{seconds:.2g} s"


def _print_precision(costs: PrecisionCosts, study: Study) -> None:
    """Print the largest standard error of `study`, and the cheapest way to reach it and half of it."""
    max_standard_error = study.standard_error
    if not max_standard_error:
        estimate = costs.estimate_max_standard_error(study.models, study.replicates)
        max_standard_error = float(f"{max(estimate, 1e-4):.1g}")  # One significant digit.
        metric = costs.find_noisiest_metric(study.replicates)
        print(f"precision:     the largest standard error will be about {max_standard_error:g}, that of {metric}")
    if study.models == 1:  # The key 'standard_error' draws more models, which a study of one model does not want.
        return
    for standard_error in (max_standard_error, max_standard_error / 2):
        replicate_counts = dict.fromkeys([costs.find_cheapest_replicate_count(standard_error), study.replicates])
        alternatives = [
            f"{costs.estimate_core_seconds(standard_error, replicate_count):,.0f} s with replicates: {replicate_count}"
            for replicate_count in replicate_counts
        ]
        print(f"standard_error: {standard_error:g} is cheapest at about {', against '.join(alternatives)}")


def handle_init(arguments: Namespace) -> None:
    """Write the starter study and Slurm script, unless either file exists."""
    study_path = arguments.directory / "study.yaml"
    script_path = arguments.directory / "job.slurm"
    for path in (study_path, script_path):
        if path.exists():
            raise InputError(f"{path} exists already, and is left as it was. Name another directory.")
    for path in (study_path, script_path):
        template = (resources.files(__package__) / "starter" / path.name).read_text("utf-8")
        with write_atomically(path) as temporary_path:
            temporary_path.write_text(template.replace("@PYTHON@", shlex.quote(sys.executable)), "utf-8")
    print(f"Wrote {study_path} and {script_path}. In that directory, run one of:")
    print("  mpirun -n 4 gms-hpc run study.yaml -o results.h5\n  sbatch job.slurm")


def handle_list(_: Namespace) -> None:
    """Print every registered component with its options, by kind."""
    print("N is the number of variables, n the number of rows, and K a model's matrix.")
    for kind, description in _KIND_DESCRIPTIONS.items():
        print(f"\n{kind}: {description}")
        _print_components(kind)


def _print_components(kind: str) -> None:
    """Print the components of `kind`, the forms of its plug-ins, and last the options that all of them share."""
    from gms_hpc.core.component import Component
    from gms_hpc.study.schema import COMPONENT_BASE_CLASSES

    shared_fields = COMPONENT_BASE_CLASSES[kind].model_fields if kind in COMPONENT_BASE_CLASSES else {}
    for name, component in Component.registry[kind].items():
        print(f"  {name:21}{component.get_class_summary()}")
        _print_options({key: field for key, field in component.model_fields.items() if key not in shared_fields})
    if kind in Component.plugin_adapters:
        parameters = ", ".join(Component.plugin_adapters[kind].positional_parameters)
        print(f"  {'module:function':21}Your own function({parameters}, ...).")
        print(f"  {'file.R:function':21}The same in R. Write package::function for one of a package.")
    if shared_fields:
        print("  Each of them also takes:")
        _print_options(shared_fields)


def _print_options(fields: dict[str, FieldInfo]) -> None:
    for name, field in fields.items():
        print(f"  {'':23}{name}: {field.description} ({_describe_default(field)})")


def _describe_default(field: FieldInfo) -> str:
    if field.is_required():
        return "required"
    if field.default in (None, [], ""):
        return "optional"
    return f"default {format_value(field.default)}"

"""The commands and their arguments."""

import argparse
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NoReturn

from gms_hpc.errors import InputError
from gms_hpc.version import VERSION

if TYPE_CHECKING:
    from pydantic import BaseModel
    from pydantic.fields import FieldInfo

_DATA_HELP = (
    "a text, Excel, SPSS, Stata or Parquet file, with a row for each observation and a column for each variable"
)
# Each command's name, the module that defines its `handle_<name>`, and its summary, in the order of the help.
_COMMANDS = (
    ("run", "study_commands", "run or resume a study, alone or under mpirun"),
    ("plan", "study_commands", "check a study, and estimate its run time, memory, file size and precision"),
    ("status", "result_commands", "verify a result file, and count its done and remaining tasks"),
    ("summarize", "result_commands", "print means and standard errors, or write a table for a paper"),
    ("plot", "result_commands", "draw the figures of a study"),
    ("report", "result_commands", "write a study's findings as one web page that opens offline"),
    ("merge", "result_commands", "join several result files into one"),
    ("replay", "model_commands", "draw one sample of a study again, with its model and the edges found in it"),
    ("select", "select_command", "find the graph of a table of your own"),
    ("power", "power_command", "estimate how many rows it takes to find a fraction of the edges"),
    ("generate", "model_commands", "draw one random graph with its matrix, and a sample from it"),
    ("init", "study_commands", "write a starter study and Slurm script"),
    ("list", "study_commands", "print every name that a study may use, with its options"),
    ("slurm", "study_commands", "in an sbatch script: run a study, and requeue near the time limit"),
)


class _ArgumentParser(argparse.ArgumentParser):
    """Raises InputError for a usage error, where argparse would print the usage and exit."""

    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message}. See '{self.prog} --help'.")


def build_parser(argv: Sequence[str]) -> argparse.ArgumentParser:
    """Return the parser of all commands. The options of `select` and `power` are added only if `argv` needs them.

    The parsed arguments have a `handler`, as "module:function", so that only that command's module is imported.
    """
    parser = _ArgumentParser(
        prog="gms-hpc",
        description="How far to trust the graph that an algorithm finds in data. For a simulation study, start with "
        "init. For a table of your own, start with select.",
        epilog="Exit codes: 0 done, 2 bad input, 75 stopped early and resumable, 1 otherwise.",
    )
    parser.add_argument("--version", action="version", version=f"gms-hpc {VERSION}")
    subparsers = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    commands = {}
    for name, module, summary in _COMMANDS:
        commands[name] = subparsers.add_parser(name, help=summary, description=f"{summary[0].upper()}{summary[1:]}.")
        commands[name].set_defaults(handler=f"gms_hpc.cli.{module}:handle_{name}")

    _add_run_arguments(commands["run"])
    _add_plan_arguments(commands["plan"])
    _add_results_argument(commands["status"])
    _add_summarize_arguments(commands["summarize"])
    _add_plot_arguments(commands["plot"])
    _add_report_arguments(commands["report"])
    _add_merge_arguments(commands["merge"])
    _add_replay_arguments(commands["replay"])
    _add_generate_arguments(commands["generate"])
    _add_init_arguments(commands["init"])
    # slurm has no --overwrite, with which a requeued job would overwrite its own results.
    _add_study_and_output_arguments(commands["slurm"])
    if argv and argv[0] in ("select", "power"):  # Their options are declared in modules that are slow to import.
        _add_select_arguments(commands["select"])
        _add_power_arguments(commands["power"])
    return parser


def _add_study_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", metavar="STUDY", type=Path, help="the study, as a YAML file")
    parser.add_argument(
        "--set",
        metavar="KEY=VALUE",
        action="append",
        default=[],
        help="replace a key of the study, as in models=50; repeatable",
    )


def _add_study_and_output_arguments(parser: argparse.ArgumentParser) -> None:
    _add_study_arguments(parser)
    parser.add_argument("-o", "--output", metavar="FILE.h5", type=Path, required=True, help="the result file")


def _add_run_arguments(parser: argparse.ArgumentParser) -> None:
    _add_study_and_output_arguments(parser)
    parser.add_argument("--overwrite", action="store_true", help="replace the file in place of resuming it")
    parser.add_argument(
        "-q", "--quiet", action="store_true", help="print no progress, but only failures and what is left out"
    )


def _add_plan_arguments(parser: argparse.ArgumentParser) -> None:
    _add_study_arguments(parser)
    parser.add_argument(
        "--ranks", metavar="P", type=int, default=4, help="estimate the wall time on P ranks (default: 4)"
    )


def _add_init_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "directory", metavar="DIR", type=Path, nargs="?", default=Path(), help="where to write them (default: here)"
    )


def _add_results_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="FILE.h5", type=Path, help="a result file, finished or not")


def _add_summary_arguments(parser: argparse.ArgumentParser) -> None:
    _add_results_argument(parser)
    parser.add_argument(
        "--models",
        action="store_true",
        help="describe the random models, such as their edges' strength, in place of the errors",
    )
    _add_where_argument(parser)


def _add_where_argument(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--where",
        metavar="AXIS=VALUE",
        action="append",
        default=[],
        help="keep only this value, as in network=kendall; repeatable",
    )


def _add_merge_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "results", metavar="FILE.h5", type=Path, nargs="+", help="result files with the same seed and replicates"
    )
    parser.add_argument("-o", "--output", metavar="OUT.h5", type=Path, required=True, help="the joined file")
    parser.add_argument("--overwrite", action="store_true", help="replace OUT.h5")


def _add_replay_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("results", metavar="FILE", type=Path, help="a result file or a study; its plug-ins are run")
    _add_where_argument(parser)
    for key in ("model", "matrix", "replicate"):
        parser.add_argument(
            f"--{key}", metavar="K", type=int, default=0, help=f"the number of the {key}, counted from 0"
        )
    parser.add_argument("--set", metavar="KEY=VALUE", action="append", default=[], help="change a key of a study")
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, help="write the tables as CSV")
    parser.add_argument("--overwrite", action="store_true", help="replace tables in DIR that are not a replay's")


def _add_summarize_arguments(parser: argparse.ArgumentParser) -> None:
    _add_summary_arguments(parser)
    parser.add_argument("--brief", action="store_true", help="print a short table of the main metrics")
    for side in ("rows", "columns"):
        parser.add_argument(
            f"--{side}",
            metavar="A,B",
            type=_parse_names,
            action="extend",
            default=[],
            help=f"make a table whose {side} are these axes, such as density, method or metric",
        )
    parser.add_argument(
        "--metrics", metavar="A,B", type=_parse_names, default=[], help="keep only these metrics, as in TPR,FDR"
    )
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, help="write to a .csv, .tex or .md file")


def _add_plot_arguments(parser: argparse.ArgumentParser) -> None:
    _add_summary_arguments(parser)
    parser.add_argument("-o", "--output", metavar="DIR", type=Path, required=True, help="the directory for the figures")
    parser.add_argument(
        "--x",
        metavar="AXIS",
        help="what runs along the bottom: an axis, or an option such as dof (default: density, if it varies)",
    )
    parser.add_argument(
        "--lines",
        metavar="AXIS",
        help="draw a line for each value of this axis, or for each method (default: procedure)",
    )
    parser.add_argument(
        "--metrics",
        metavar="A,B",
        type=_parse_names,
        default=[],
        help="draw these metrics as the panels, in place of the usual figures",
    )
    parser.add_argument(
        "--format", metavar="png,pdf,svg", type=_parse_names, action="extend", help="the file formats (default: png)"
    )


def _add_report_arguments(parser: argparse.ArgumentParser) -> None:
    _add_results_argument(parser)
    parser.add_argument("-o", "--output", metavar="OUT.html", type=Path, required=True, help="the page")
    parser.add_argument(
        "--x", metavar="AXIS", help="the axis or option that the findings follow (default: what the study varies most)"
    )
    _add_where_argument(parser)


def _add_analysis_arguments(parser: argparse.ArgumentParser, options_class: type[BaseModel]) -> None:
    """Add --seed, and a flag for each field of `options_class`, grouped in the help by the class that declares it."""
    from gms_hpc.tabular.options import DatasetOptions, FileOptions

    parser.add_argument("--seed", type=int, default=0, help="the seed of any resamples, imputations and simulations")
    method_group = parser.add_argument_group("the method")
    dataset_group = parser.add_argument_group("the columns and rows")
    file_group = parser.add_argument_group("the file")
    for name, field in options_class.model_fields.items():
        if name in FileOptions.model_fields:
            group = file_group
        elif name in DatasetOptions.model_fields:
            group = dataset_group
        else:
            group = method_group
        group.add_argument(f"--{name.replace('_', '-')}", default=field.default, **_build_argument_settings(field))


def _build_argument_settings(field: FieldInfo) -> dict[str, Any]:
    """Return the keyword arguments of `add_argument` for a `field` that `declare_option` made."""
    is_switch = not field.title
    if is_switch:
        action = "store_true" if field.default is False else argparse.BooleanOptionalAction
        return {"action": action, "help": field.description}
    if field.default == []:
        return {"metavar": field.title, "action": "append", "help": f"{field.description}; repeatable"}
    if field.default is None:
        return {"metavar": field.title, "help": field.description}
    return {"metavar": field.title, "help": f"{field.description} (default: {field.default})"}


def _add_select_arguments(parser: argparse.ArgumentParser) -> None:
    from gms_hpc.data_analysis.options import HypothesisOptions

    parser.add_argument("data", metavar="DATA", type=Path, help=_DATA_HELP)
    output_help = "write all pairs as .csv, the graph as .graphml, or its picture as .png, .pdf or .svg; repeatable"
    parser.add_argument("-o", "--output", metavar="OUT", type=Path, action="append", default=[], help=output_help)
    nodes_help = "write each variable's centralities, as .csv or as a picture; repeatable"
    parser.add_argument("--nodes", metavar="FILE", type=Path, action="append", default=[], help=nodes_help)
    parser.add_argument(
        "--intervals", metavar="FIGURE", type=Path, help="draw the pairs with their confidence intervals"
    )
    parser.add_argument(
        "--bootstrap",
        metavar="B",
        type=int,
        default=0,
        help="say how often each pair is selected again in B subsamples",
    )
    parser.add_argument("--methods", action="store_true", help="also print a paragraph for a paper's methods section")
    _add_analysis_arguments(parser, HypothesisOptions)


def _add_power_arguments(parser: argparse.ArgumentParser) -> None:
    from gms_hpc.data_analysis.options import SelectOptions

    parser.add_argument("data", metavar="DATA", type=Path, nargs="?", help=f"a pilot: {_DATA_HELP}")
    parser.add_argument("--model", metavar="FILE", type=Path, help="assumed partial correlations, in place of DATA")
    parser.add_argument(
        "--distribution",
        metavar="X",
        default="",
        help="with --model, that of the rows, as in a study (default: gaussian)",
    )
    parser.add_argument("--compare", help=argparse.SUPPRESS)  # Its error says how to plan a comparison.
    parser.add_argument(
        "--target", metavar="TPR", type=float, default=0.8, help="the fraction of the edges to find (default: 0.8)"
    )
    parser.add_argument(
        "--at-least",
        metavar="R",
        type=float,
        help="also plan for all edges that are at least this strong (default: 0.1 for a pilot)",
    )
    parser.add_argument(
        "--sample-size",
        metavar="N,N",
        type=_parse_sample_sizes,
        default=[],
        help="the sizes to report, between which the answer is searched (default: from 1/8 to 32 times the pilot's)",
    )
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=Path,
        help="the directory for the figure and the study (default: DATA's name with _power)",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace another study's results in DIR")
    _add_analysis_arguments(parser, SelectOptions)


def _add_generate_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--variables", metavar="N", type=int, help="the number of nodes")
    parser.add_argument("--density", metavar="D", type=float, help="the expected fraction of pairs that are edges")
    parser.add_argument(
        "--degree", metavar="K", type=float, help="the mean number of edges of a node, in place of the density"
    )
    for key, default in (
        ("graph", "erdos_renyi"),
        ("generator", "dominant_diagonal"),
        ("distribution", "gaussian"),
    ):
        parser.add_argument(f"--{key}", metavar="X", default=default, help=f"see 'gms-hpc list' (default: {default})")
    parser.add_argument(
        "--network",
        metavar="X",
        default="partial",
        help="with partial, the default, the matrix is the precision; with pearson, the covariance",
    )
    parser.add_argument("--seed", type=int, default=0, help="the seed of the random numbers")
    parser.add_argument("--sample-size", metavar="N", type=int, help="also draw a sample of this many rows")
    parser.add_argument(
        "-o",
        "--output",
        metavar="DIR",
        type=Path,
        help="write every table as CSV; else print the sample, or the matrix",
    )
    parser.add_argument("--overwrite", action="store_true", help="replace the tables in DIR")


def _parse_names(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


def _parse_sample_sizes(text: str) -> list[int]:
    try:
        return [int(sample_size) for sample_size in _parse_names(text)]
    except ValueError:
        raise argparse.ArgumentTypeError(f"expected integers, such as 50,100,200, not '{text}'") from None

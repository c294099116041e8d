"""The commands that read a result file: `status`, `summarize`, `merge`, `plot` and `report`."""

import sys
from argparse import Namespace
from pathlib import Path
from typing import TYPE_CHECKING

from gms_hpc.core.file_output import validate_output_path, write_csv
from gms_hpc.core.formatting import format_count
from gms_hpc.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

    from gms_hpc.reporting.summary import Summary

_MAX_TERMINAL_ROWS = 200


def handle_status(arguments: Namespace) -> None:
    """Verify a result file, and print its progress."""
    _print_status(arguments.results)


def _print_status(result_path: Path) -> None:
    from gms_hpc.storage.reader import ResultFile
    from gms_hpc.storage.resume import get_staging_path
    from gms_hpc.storage.status import read_progress

    with ResultFile(result_path) as result_file:
        progress = read_progress(result_file)
    print(f"{result_path}: {progress.format_progress()}", *progress.list_exclusions(), sep="\n")
    staging_path = get_staging_path(result_path.resolve())
    if staging_path.exists():
        print(f"A larger study is growing in {staging_path}, which will take this file's place.")


def handle_summarize(arguments: Namespace) -> None:
    """Print or write the means and standard errors of a result file: in long format, in brief or as a paper table."""
    from gms_hpc.reporting.tables.brief import format_brief_summary
    from gms_hpc.reporting.tables.formats import TABLE_SUFFIXES, format_markdown, write_table
    from gms_hpc.reporting.tables.paper_table import build_paper_table

    output_path = arguments.output and validate_output_path(arguments.output, TABLE_SUFFIXES, [arguments.results])
    where = parse_where(arguments.where)
    if arguments.metrics:
        where["metric"] = arguments.metrics
    summary = _load_summary(arguments.results, where)
    is_typeset = output_path and output_path.suffix.lower() != ".csv"
    if arguments.rows or arguments.columns or is_typeset:
        paper_table = build_paper_table(summary, arguments.rows, arguments.columns, arguments.models)
        if output_path:
            write_table(paper_table, output_path)
        else:
            print(format_markdown(paper_table), end="")
        return
    frame = summary.build_table(arguments.models)
    if output_path:
        write_csv(frame, output_path)
    elif arguments.brief:
        print(format_brief_summary(summary, arguments.models))
    else:
        _print_frame(frame)


def _print_frame(frame: pd.DataFrame) -> None:
    """Print `frame` aligned and truncated to a terminal, and as CSV to anything else."""
    if not sys.stdout.isatty():
        write_csv(frame, sys.stdout)
        return
    print(frame.to_string(index=False, max_rows=_MAX_TERMINAL_ROWS, min_rows=40, float_format="{:.4g}".format))
    if len(frame) > _MAX_TERMINAL_ROWS:
        print(f"{len(frame):,} rows. Narrow them with --where or --brief, or save them all with -o OUT.csv.")


def handle_merge(arguments: Namespace) -> None:
    """Merge result files, and print the status of the merged file."""
    from gms_hpc.storage.merge import merge

    _print_status(merge(arguments.results, arguments.output, overwrite=arguments.overwrite))


def handle_plot(arguments: Namespace) -> None:
    """Draw the figures of a result file into the output directory, with a progress bar."""
    from tqdm import tqdm

    from gms_hpc.reporting.figures.plot import plan_figures, save_figures, validate_formats

    summary = _load_summary(arguments.results, parse_where(arguments.where))
    formats = validate_formats(arguments.format or ["png"])
    plans = plan_figures(summary, arguments.x, arguments.lines, arguments.metrics, arguments.models)
    format_note = f", each in {len(formats)} formats" if len(formats) > 1 else ""
    print(f"Drawing {format_count(len(plans), 'figure')}{format_note}", file=sys.stderr)
    progress_bar = tqdm(plans, unit="figure", ncols=79, nrows=24, leave=False, disable=None)
    paths = save_figures(progress_bar, arguments.output, formats)
    print(f"{format_count(len(paths) // len(formats), 'figure')} in {arguments.output}")


def handle_report(arguments: Namespace) -> None:
    """Write the HTML report of a result file, and warn if it is too large for email."""
    from gms_hpc.reporting.html.packing import format_narrowing_hint
    from gms_hpc.reporting.html.report import MAX_EMAIL_BYTES, report

    report_path = report(arguments.results, arguments.output, x=arguments.x, where=parse_where(arguments.where))
    print(f"The report is {report_path}")
    byte_count = report_path.stat().st_size
    if byte_count > MAX_EMAIL_BYTES:
        warning = f"It has {byte_count / 1e6:.0f} MB, which may be too much to mail."
        print(warning, format_narrowing_hint(), file=sys.stderr)


def _load_summary(result_path: Path, where: dict[str, list[str]]) -> Summary:
    """Summarize the part `where` of a result file. Warn on standard error of unfinished tasks and of failures."""
    from gms_hpc.reporting.summary import Summary

    summary = Summary.from_results(result_path, where)
    if summary.is_unfinished:
        print(f"{result_path} is unfinished: {summary.format_progress()}", file=sys.stderr)
    for line in summary.format_failures():
        print(line, file=sys.stderr)
    return summary


def parse_where(conditions: list[str]) -> dict[str, list[str]]:
    """Parse the `conditions` of --where, each "AXIS=VALUE", into the values of each axis."""
    where: dict[str, list[str]] = {}
    for condition in conditions:
        axis, separator, value = condition.partition("=")
        if not separator:
            raise InputError(f"--where {condition}: write AXIS=VALUE, such as network=kendall.")
        where.setdefault(axis.strip().lower(), []).append(value)
    return where

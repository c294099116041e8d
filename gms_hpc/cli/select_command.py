"""The command `select`, which finds the graph of a user's data."""

import textwrap
from argparse import Namespace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from gms_hpc.core.executor import Executor, SerialExecutor
from gms_hpc.core.file_output import validate_output_path, write_atomically, write_csv
from gms_hpc.core.formatting import replace_control_characters
from gms_hpc.errors import InputError
from gms_hpc.parallel.executor import run_with_executor

if TYPE_CHECKING:
    from gms_hpc.data_analysis.options import SelectOptions
    from gms_hpc.data_analysis.result import Selection

_IMAGE_SUFFIXES = (".png", ".pdf", ".svg")


class _OutputPaths(NamedTuple):
    """The files that --output, --nodes and --intervals request."""

    edges: list[Path]
    nodes: list[Path]
    intervals: Path | None


def parse_analysis_options[Options: SelectOptions](arguments: Namespace, options_class: type[Options]) -> Options:
    """Validate those `arguments` that are fields of `options_class`. The network and the procedure are YAML."""
    from gms_hpc.data_analysis.options import parse_options
    from gms_hpc.study.yaml_dialect import parse_yaml

    values = {name: getattr(arguments, name) for name in options_class.model_fields}
    for name in ("network", "procedure"):
        values[name] = parse_yaml(values[name] or "")
    return parse_options(options_class, values)


def handle_select(arguments: Namespace) -> None:
    """Select a graph, write the requested files and print the edges. Only --bootstrap uses a launcher's ranks."""
    if arguments.bootstrap:
        run_with_executor(partial(_run_select, arguments))
    else:
        _run_select(arguments, SerialExecutor())


def _run_select(arguments: Namespace, executor: Executor) -> None:
    from gms_hpc.data_analysis.options import HypothesisOptions
    from gms_hpc.data_analysis.select import run_selection

    output_paths = _validate_output_paths(arguments)
    options = parse_analysis_options(arguments, HypothesisOptions)
    selection = run_selection(arguments.data, options, arguments.bootstrap, arguments.seed, executor)
    figure_notes = _write_outputs(selection, output_paths, options.alpha)
    print_headline(selection, figure_notes)
    _print_selected_edges(selection)
    if arguments.methods:
        for paragraph in selection.methods.split("\n\n"):
            print("", textwrap.fill(replace_control_characters(paragraph), 100, break_on_hyphens=False), sep="\n")


def _validate_output_paths(arguments: Namespace) -> _OutputPaths:
    """Return the output paths in `arguments`, after checking their suffixes and that no file is named twice."""
    inputs = [path for path in (arguments.data, arguments.node_groups, arguments.layout) if path]
    validate_path = partial(validate_output_path, inputs=inputs)
    edge_paths = [validate_path(path, (".csv", ".graphml", *_IMAGE_SUFFIXES)) for path in arguments.output]
    node_paths = [validate_path(path, (".csv", *_IMAGE_SUFFIXES)) for path in arguments.nodes]
    intervals_path = validate_path(arguments.intervals, _IMAGE_SUFFIXES) if arguments.intervals else None
    resolved_paths = [path.resolve() for path in (*edge_paths, *node_paths, intervals_path) if path]
    for path in resolved_paths:
        if resolved_paths.count(path) > 1:
            raise InputError(f"two of the outputs are the same file, {path}. Give each its own name.")
    return _OutputPaths(edge_paths, node_paths, intervals_path)


def print_headline(selection: Selection, extra_notes: list[str]) -> None:
    """Print the notes of `selection` and `extra_notes`, its method, and the number of selected pairs."""
    selected_mask = selection.edges["selected"]
    predicate = "differ" if selection.groups else "are edges"
    counts = (
        f"{selected_mask.sum():,} of {len(selected_mask):,} pairs {predicate} "
        f"({len(selection.names):,} variables, {selection.sample_size:,} observations)."
    )
    lines = [*selection.notes, *extra_notes, selection.description, counts]
    print(*map(replace_control_characters, lines), sep="\n")


def _print_selected_edges(selection: Selection) -> None:
    """Print the selected edges, the strongest first, without the columns that the method leaves empty."""
    edges = selection.edges[selection.edges["selected"]].drop(columns="selected").dropna(axis=1)
    if not len(edges):
        return
    edges = edges.sort_values("value", key=lambda values: -values.abs().round(9), kind="stable")
    endpoints = {column: edges[column].map(replace_control_characters) for column in ("source", "target")}
    formatters = dict.fromkeys(("p_value", "p_adjusted"), _format_p_value)
    print(edges.assign(**endpoints).to_string(index=False, float_format="{:.4g}".format, formatters=formatters))


def _format_p_value(p_value: float) -> str:
    return f"{p_value:.4g}" if p_value else "<1e-300"


def _write_outputs(selection: Selection, paths: _OutputPaths, alpha: float) -> list[str]:
    """Write `selection` to all `paths`, with intervals at the level 1 − `alpha`. Return the figures' distinct notes."""
    if paths.intervals and selection.edges["lower"].isna().all():
        raise InputError(
            "--intervals: this method gives no intervals, as only the built-in tests do. "
            "For any method, --bootstrap adds the column 'stability' to the table of edges."
        )
    level = 100 * (1 - alpha)
    notes = []
    for path in paths.edges:
        notes += _write_edges(selection, path, with_strengths=bool(paths.nodes))
    for path in paths.nodes:
        notes += _write_nodes(selection, path, level)
    if paths.intervals:
        from gms_hpc.data_analysis.figures.intervals import draw_intervals

        notes += draw_intervals(selection.edges, level, paths.intervals)
    return list(dict.fromkeys(notes))


def _write_nodes(selection: Selection, path: Path, level: float) -> list[str]:
    """Write the centralities of `selection` in the format of the suffix of `path`. Return any figure's notes."""
    if path.suffix.lower() in _IMAGE_SUFFIXES:
        from gms_hpc.data_analysis.figures.intervals import draw_nodes

        return draw_nodes(selection.centralities, level, path)
    write_csv(selection.nodes, path)
    return []


def _write_edges(selection: Selection, path: Path, with_strengths: bool) -> list[str]:
    """Write the edges of `selection` in the format of the suffix of `path`. Return any figure's notes."""
    if path.suffix.lower() in _IMAGE_SUFFIXES:
        from gms_hpc.data_analysis.figures.graph import draw_selection

        return draw_selection(selection, path, with_strengths)
    if path.suffix.lower() == ".csv":
        write_csv(selection.edges, path)
    else:
        import networkx as nx

        graph = nx.relabel_nodes(selection.graph, replace_control_characters)
        with write_atomically(path) as temporary_path:
            nx.write_graphml(graph, temporary_path, named_key_ids=True)
    return []

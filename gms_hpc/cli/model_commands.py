"""The commands `generate` and `replay`, which write one model and its sample as CSV files."""

import json
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from gms_hpc.cli.result_commands import parse_where
from gms_hpc.core.file_output import check_not_an_input, write_atomically, write_csv
from gms_hpc.core.formatting import replace_control_characters
from gms_hpc.errors import InputError
from gms_hpc.parallel.launcher import disable_thread_pools

if TYPE_CHECKING:
    import numpy as np
    import pandas as pd

    from gms_hpc.workflows.generate import DrawnModel
    from gms_hpc.workflows.replay import Replay

# An output directory holds the files of only one model, so a command removes those of these that it does not write.
_CSV_STEMS = ("edges", "covariance", "matrix", "sample", "chosen")
# It also marks a directory as a replay's, which the next replay may overwrite.
_REPLAY_LOG_NAME = "replay.txt"


def handle_generate(arguments: Namespace) -> None:
    """Draw a model and any sample, and write them to the output directory or to standard output."""
    from gms_hpc.study.yaml_dialect import parse_yaml
    from gms_hpc.workflows.generate import generate

    components = {key: parse_yaml(getattr(arguments, key)) for key in ("graph", "generator", "distribution", "network")}
    model = generate(arguments.variables, arguments.density, seed=arguments.seed, degree=arguments.degree, **components)
    for note in model.notes:
        print(replace_control_characters(note), file=sys.stderr)
    sample = None if arguments.sample_size is None else model.sample(arguments.sample_size)
    frames = _build_frames(model, covariance=model.covariance, sample=sample)
    if arguments.output:
        paths = _write_frames(frames, arguments.output, arguments.overwrite, model.inputs)
        print(f"{len(model.nodes)} variables and {len(frames['edges'])} edges: {', '.join(map(str, paths))}")
    elif sample is not None:
        write_csv(frames["sample"], sys.stdout)
    else:  # Standard output has only numbers under its header, and no column of row names.
        write_csv(frames["matrix"].iloc[:, -len(model.nodes) :], sys.stdout)


def handle_replay(arguments: Namespace) -> None:
    """Draw one replicate of a study again, run the procedures on it, and print or save their edges."""
    disable_thread_pools()
    from gms_hpc.workflows.replay import Replayer

    where = parse_where(arguments.where)
    replayer = Replayer(arguments.results, arguments.set, where, arguments.model, arguments.replicate, arguments.matrix)
    replayer.draw_sample()
    if arguments.output:  # Before the procedures run, because one of them may crash.
        input_paths = [arguments.results, *replayer.study.list_input_files()]
        _save_sample(replayer.build_partial_replay(), arguments.output, arguments.overwrite, input_paths)
    replay = replayer.run_procedures()
    lines = _describe_replay(replay)
    print(*map(replace_control_characters, lines), sep="\n")
    if arguments.output:
        _save_selected_edges(replay, arguments.output / "chosen.csv")
        _write_lines(arguments.output / _REPLAY_LOG_NAME, lines)
        print(f"Each procedure's edges: {arguments.output / 'chosen.csv'}")


def _save_sample(replay: Replay, output_directory: Path, overwrite: bool, input_paths: Sequence[Path]) -> None:
    """Write the model and the sample of `replay`, with a log that says that the procedures have not finished."""
    frames = _build_frames(replay, sample=replay.sample)
    if replay.groups is not None:
        frames["sample"]["group"] = replay.groups
    log_path = output_directory / _REPLAY_LOG_NAME
    paths = _write_frames(frames, output_directory, overwrite or log_path.exists(), input_paths)
    _write_lines(log_path, ["The procedures did not finish."])
    print(f"The model and its sample: {', '.join(map(str, paths))}", flush=True)


def _describe_replay(replay: Replay) -> list[str]:
    """Return lines with each procedure's counts of selected and true edges, or with its failure."""
    true_mask = replay.edges.iloc[:, 2]  # After source and target. The procedures' columns follow.
    lines = [f"{len(replay.nodes)} variables and {true_mask.sum():,} true edges."]
    for name, selected_mask in replay.edges.iloc[:, 3:].items():
        lines.append(f"{name}: {selected_mask.sum():,} edges, of which {(selected_mask & true_mask).sum():,} are true")
    for name, reason in replay.failures.items():
        lines += f"{name} failed: {reason}".splitlines()
    return lines


def _save_selected_edges(replay: Replay, path: Path) -> None:
    names_by_node = dict(zip(replay.nodes, _format_node_names(replay.nodes), strict=True))
    endpoints = {column: replay.edges[column].map(names_by_node.get) for column in ("source", "target")}
    write_csv(replay.edges.assign(**endpoints), path)


def _format_node_names(nodes: Sequence[Any]) -> list[Any]:
    """Prefix integer `nodes` with X, because a header of numbers could be mistaken for a row of data."""
    return [f"X{node}" if isinstance(node, int) else node for node in nodes]


def _build_frames(model: DrawnModel, **arrays: np.ndarray | None) -> dict[str, pd.DataFrame]:
    """Return the edges and the matrix of `model`, and any `arrays` with a column for each node, by file stem."""
    import numpy as np
    import pandas as pd

    from gms_hpc.tabular.readers.matrix import PRECISION_LABEL

    names = np.array(_format_node_names(model.nodes))
    frames = {"edges": _build_edge_frame(model, names), "matrix": pd.DataFrame(model.matrix, columns=names)}
    if model.is_precision:
        frames["matrix"].insert(0, PRECISION_LABEL, names, allow_duplicates=True)
    for stem, array in arrays.items():
        if array is not None:
            frames[stem] = pd.DataFrame(array, columns=names)
    return frames


def _build_edge_frame(model: DrawnModel, names: np.ndarray) -> pd.DataFrame:
    """Return the edge list of `model`, whose nodes have `names`."""
    import numpy as np
    import pandas as pd

    sources, targets = np.nonzero(np.triu(model.adjacency))
    weights = model.edge_weights[sources, targets]
    edges = pd.DataFrame({"source": names[sources], "target": names[targets], "value": weights})
    order_of_appearance = pd.unique(np.column_stack([sources, targets]).ravel()).tolist()
    if order_of_appearance != list(range(len(names))):
        # The edges alone would lose the isolated nodes, or the order of the nodes.
        node_list = json.dumps(names.tolist(), ensure_ascii=False)
        edges["nodes"] = [node_list if index == 0 else "" for index in range(len(edges))]
    return edges


def _write_frames(
    frames: dict[str, pd.DataFrame], output_directory: Path, overwrite: bool, input_paths: Sequence[Path]
) -> list[Path]:
    """Write each of `frames` as CSV, remove any other model's files, and return the written paths."""
    paths = {stem: output_directory / f"{stem}.csv" for stem in _CSV_STEMS}
    for path in filter(Path.exists, paths.values()):
        check_not_an_input(input_paths, path)
        if not overwrite:
            raise InputError(f"{path} exists already. Name another directory, or replace it with --overwrite.")
    for stem, path in paths.items():
        if stem in frames:
            write_csv(frames[stem], path)
        else:
            path.unlink(missing_ok=True)
    return [paths[stem] for stem in frames]


def _write_lines(path: Path, lines: list[str]) -> None:
    with write_atomically(path) as temporary_path:
        temporary_path.write_text("\n".join([*lines, ""]), "utf-8")

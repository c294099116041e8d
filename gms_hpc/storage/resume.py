"""Deciding whether a file holds a part of a study, and resizing it for the rest."""

import contextlib
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from gms_hpc.core.executor import Executor
from gms_hpc.errors import InputError, format_option
from gms_hpc.storage.compatibility import (
    find_missing_values,
    format_software_versions,
    has_different_numerics,
    list_conflicts,
)
from gms_hpc.storage.header import Header
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.revisions import list_revised_results
from gms_hpc.storage.source_file import find_target_points, include_planned_models
from gms_hpc.storage.status import FileProgress, read_progress
from gms_hpc.storage.writer import create_result_file


def read_resumable_header(path: Path, header: Header, overwrite: bool) -> Header | None:
    """Return the header of the file `path`, or None if it is absent or empty, or if `overwrite` is set.

    Raise `InputError` unless the study with `header` can keep all of the file's results.
    """
    if overwrite or not path.exists() or path.stat().st_size == 0:
        return None
    try:
        with ResultFile(path) as file:
            _check_same_numerics(file, header)
            differences = _list_study_differences(file.header, header)
            if differences:
                raise InputError(
                    "\n  ".join([f"{file.path} holds another study, and can only be extended:", *differences])
                )
            return file.header
    except InputError as error:
        raise InputError(
            f"{error}\nThe file is unchanged. Name another file, or replace it with {format_option('overwrite', True)}."
        ) from None


def _check_same_numerics(file: ResultFile, new: Header) -> None:
    """Raise `InputError` if the software that built the header `new` would give other results than `file` has."""
    advice = f"To resume it, use the versions that started it: {format_software_versions(file.header)}."
    if has_different_numerics(file.header, new.attributes["numbers_version"], new.get_document("fingerprint")):
        raise InputError(
            f"cannot resume {file.path}: the installed versions give different numerical results. {advice}"
        )
    revised_results = list_revised_results(file, new)
    if revised_results:
        heading = f"cannot resume {file.path}: this release computes these results differently:"
        raise InputError("\n  ".join([heading, *revised_results, advice]))


def _list_study_differences(old: Header, new: Header) -> list[str]:
    """Return a line for each thing that the study `new` changes or drops of the file's study `old`."""
    old_study = old.get_document("study")
    new_study = new.get_document("study")
    lines = list_conflicts(old, new, ("the file", "the study"))
    # With a `standard_error`, `models` is only an upper limit.
    min_model_count = old.model_count if old_study.get("standard_error") else old_study["models"]
    if new_study["models"] < min_model_count:
        lines.append(f"models: the file has {old.model_count}, the study has {new_study['models']}")
    if new_study.get("standard_error", 0) > old_study.get("standard_error", 0):
        old_error = old_study.get("standard_error", "none")
        lines.append(f"standard_error: the file has {old_error}, the study has {new_study['standard_error']}")
    if old.task_axes == new.task_axes:
        reported_keys = {line.partition(":")[0] for line in lines}
        for key, values in find_missing_values(new, old).items():
            if key not in reported_keys:
                lines.append(f"{key}: the study drops {values}")
    if lines:
        return lines
    new_model_counts = new.planned_model_counts[find_target_points(old, new)]
    dropped_points = np.flatnonzero((old.planned_model_counts > 0) & (new_model_counts == 0))
    if len(dropped_points):
        return [f"the study drops the point {old.format_flat_index(old.point_axes, dropped_points[0])}"]
    return []


def list_additions(old: Header, new: Header) -> list[str]:
    """Return a phrase for each key under which the study `new` adds to the file's study `old`."""
    additions = [f"{key} {values}" for key, values in find_missing_values(old, new).items()]
    old_study = old.get_document("study")
    new_study = new.get_document("study")
    for key in ("models", "standard_error"):
        if new_study.get(key) != old_study.get(key):
            additions.append(f"{key} {new_study.get(key, 'none')} in place of {old_study.get(key, 'none')}")
    return additions


def get_staging_path(path: Path) -> Path:
    """Return the file in which an extended study is computed while the result file `path` must stay unchanged."""
    return path.with_name(f"{path.name}.growing")


def resize_result_file(
    path: Path, header: Header, executor: Executor, source_paths: Sequence[Path] = ()
) -> FileProgress:
    """Give the file `path` the layout of `header` and the models that it had, and verify it, on `executor`'s ranks.

    The file keeps its own results, and is not rewritten if nothing changes. With `source_paths`, it gets theirs.
    """
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(ResultFile(source_path)) for source_path in source_paths or [path]]
        header = header.replace_model_counts(include_planned_models(header, [file.header for file in files]))
        if source_paths or not _has_same_layout(header, files[0].header):
            return create_result_file(path, header, files, executor)
        return read_progress(files[0], executor)


def _has_same_layout(first: Header, second: Header) -> bool:
    return (
        all(first.attributes[name] == second.attributes[name] for name in ("study", "identity", "components"))
        and first.dimensions == second.dimensions
        and np.array_equal(first.planned_model_counts, second.planned_model_counts)
    )

"""`gms_hpc.merge`: one result file from several. It runs no study and no plug-in."""

import contextlib
import itertools
from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from gms_hpc.core.log import get_logger
from gms_hpc.errors import InputError, format_option
from gms_hpc.storage.compatibility import (
    describe_invalidated_sweeps,
    format_software_versions,
    has_different_numerics,
    list_conflicts,
)
from gms_hpc.storage.header import Header
from gms_hpc.storage.header_union import build_union_header
from gms_hpc.storage.lock import lock_result_file
from gms_hpc.storage.reader import ResultFile
from gms_hpc.storage.revisions import list_revised_results
from gms_hpc.storage.writer import create_result_file

logger = get_logger(__name__)


def merge(results: Sequence[str | PathLike[str]], output: str | PathLike[str], *, overwrite: bool = False) -> Path:
    """Join result files that have the same seed and replicates.

    Parameters
    ----------
    results
        The files, finished or not. Where they overlap they must agree.
    output
        The new file. Cells that no file has are NaN, and running its study computes just those.
    overwrite
        Replace `output` if it exists.

    Examples
    --------
    >>> both = gms_hpc.merge(["results.h5", "theirs.h5"], "both.h5")
    >>> gms_hpc.load(both).procedure.values.tolist()
    ['H', 'BH', 'storey']
    """
    if isinstance(results, str | PathLike) or len(results) < 2:
        raise InputError("merge requires a list of at least two result files.")
    output_path = Path(output).expanduser().resolve()
    with contextlib.ExitStack() as stack:
        files = [stack.enter_context(ResultFile(path)) for path in results]
        if output_path.exists() and any(output_path.samefile(file.path) for file in files):
            raise InputError(f"the output {output} is one of the files to merge. Name another file.")
        if output_path.exists() and not overwrite:
            raise InputError(
                f"{output} exists already. Name another file, or replace it with {format_option('overwrite', True)}."
            )
        for first, second in itertools.combinations(files, 2):
            _check_mergeable(first, second)
        union = build_union_header(files, output_path.parent)
        with lock_result_file(output_path):
            create_result_file(output_path, union, files)
    _warn_of_invalidated_sweeps([file.header for file in files], union, str(output))
    return Path(output)


def _check_mergeable(first: ResultFile, second: ResultFile) -> None:
    """Raise `InputError` if the same cell could have different results in the files `first` and `second`."""
    names = str(first.path), str(second.path)
    numbers_version = second.header.attributes["numbers_version"]
    if has_different_numerics(first.header, numbers_version, second.header.get_document("fingerprint")):
        versions = "; and ".join(format_software_versions(file.header) for file in (first, second))
        lines = [f"their versions give different numerical results: {versions}"]
    else:
        lines = list_conflicts(first.header, second.header, names)
        revised_results = list_revised_results(first, second.header) + list_revised_results(second, first.header)
        lines += [f"their releases differ in {description}" for description in dict.fromkeys(revised_results)]
    if lines:
        raise InputError("\n  ".join([f"cannot merge {names[0]} and {names[1]}:", *lines]))


def _warn_of_invalidated_sweeps(headers: list[Header], union: Header, output_name: str) -> None:
    """Name the results of `headers` that `union` had to drop, unless one of the files has all its sweeps in full."""
    descriptions = [describe_invalidated_sweeps(header, union) for header in headers]
    invalidated = "; ".join(dict.fromkeys(filter(None, descriptions)))
    if not invalidated:
        return
    union_sweeps = union.get_sweep_members()
    if not any(header.cell_axes and header.get_sweep_members() == union_sweeps for header in headers):
        logger.warning(
            f"A sweep's values rank the pairs together, so {invalidated} must be computed again. To do that, run the "
            f"combined study on {output_name}. The input files are unchanged."
        )

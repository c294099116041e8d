"""The entry point of the package: a file or an array into a validated `Dataset`."""

from os import PathLike
from typing import Any

from gms_hpc.errors import format_option
from gms_hpc.tabular.conversion import build_dataset
from gms_hpc.tabular.dataset import Dataset
from gms_hpc.tabular.options import DatasetOptions, FileOptions
from gms_hpc.tabular.readers.table import list_unused_options, read_table


def load_dataset(data: Any, options: DatasetOptions, compare: Any = None) -> Dataset:
    """Read `data`, which is a path, a DataFrame or an array, and convert it as `options` specify.

    `compare` is "COLUMN" or "COLUMN=A,B", if two groups of rows are to be compared.
    """
    file_options = {name: value for name, value in options if name in FileOptions.model_fields and value is not None}
    frame = read_table(data, **file_options) if isinstance(data, str | PathLike) else data
    dataset = build_dataset(frame, options, compare)
    for name in list_unused_options(data, file_options):
        dataset.notes.append(f"{format_option(name)} has no effect on data in this format.")
    return dataset

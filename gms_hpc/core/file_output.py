"""Output files: validation of their paths, atomic writes, and CSV that is safe to open in a spreadsheet."""

import contextlib
import re
import secrets
import shutil
from collections.abc import Collection, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from gms_hpc.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_FORMULA_PREFIX = re.compile(r"\s*[=+\-@]|[\t\r]")


def validate_output_path(path: str | PathLike[str], suffixes: Collection[str], inputs: Iterable[Any] = ()) -> Path:
    """Return `path` with `~` expanded, if it ends in one of `suffixes` and is none of the files in `inputs`.

    The suffix selects the format. Requiring it also keeps a mistyped command from replacing a result file.
    """
    output_path = Path(path).expanduser()
    if output_path.suffix.lower() not in suffixes:
        raise InputError(f"cannot write {output_path}: its name should end in {' or '.join(suffixes)}.")
    check_not_an_input(inputs, output_path)
    return output_path


def check_not_an_input(inputs: Iterable[Any], output_path: Path) -> None:
    """Raise `InputError` if `output_path` is the same file as a path in `inputs`. Other items are ignored."""
    input_paths = [Path(item).expanduser() for item in inputs if isinstance(item, str | PathLike)]
    for input_path in input_paths:
        if output_path.exists() and input_path.exists() and output_path.samefile(input_path):
            raise InputError(f"{output_path} is the data file, or another input of this command. Name another output.")


@contextlib.contextmanager
def write_atomically(path: Path) -> Iterator[Path]:
    """Yield a temporary path to write to, and rename it to `path` if the block succeeds.

    An existing file keeps its permissions. An `OSError` becomes an `InputError`.
    """
    final_path = path.resolve()
    # The name is random because several tasks of a job may write the same path.
    temporary_path = final_path.with_name(f".partial-{secrets.token_hex(4)}-{final_path.name}")
    try:
        final_path.parent.mkdir(parents=True, exist_ok=True)
        if final_path.exists():
            temporary_path.touch(0o600)
        yield temporary_path
        if final_path.exists():
            shutil.copymode(final_path, temporary_path)
        temporary_path.replace(final_path)
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}.") from None
    finally:
        with contextlib.suppress(OSError):
            temporary_path.unlink()


def write_csv(table: pd.DataFrame, target: Path | TextIO, formatted_number_columns: Collection[int] = ()) -> None:
    """Write `table` to `target`, with an apostrophe before any text that a spreadsheet would run as a formula.

    `formatted_number_columns` are the indices of columns whose strings are numbers that gms-hpc formatted, such as
    "-0.11 (0.03)". They hold no user text, and are written verbatim.
    """
    escaped_table = table.rename(columns=_escape_formula)
    for index, dtype in enumerate(table.dtypes):  # By index, because two columns may have the same name.
        if dtype.kind not in "biuf" and index not in formatted_number_columns:
            escaped_table.isetitem(index, table.iloc[:, index].map(_escape_formula))
    if isinstance(target, Path):
        with write_atomically(target) as temporary_path:
            escaped_table.to_csv(temporary_path, index=False)
    else:
        escaped_table.to_csv(target, index=False)


def _escape_formula(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA_PREFIX.match(cell) else cell

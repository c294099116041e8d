"""The options for reading a dataset, declared once for the commands, the Python calls and the generator `fitted`."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from gms_hpc.core.component import Count, to_list
from gms_hpc.errors import format_option

ListOption = Annotated[list[Any], BeforeValidator(to_list)]


def declare_option(default: Any, metavar: str, description: str, **constraints: Any) -> Any:
    """Return the pydantic field of an option, with the keyword arguments `constraints`.

    `metavar` is the placeholder of its value in a command's help, and is empty for a switch.
    """
    return Field(default, title=metavar, description=description, **constraints)


def format_repeatable_option(name: str, values: Iterable[Any]) -> str:
    """Spell the list option `name` with `values` for the current interface. A single value needs no list."""
    values = list(values)
    return format_option(name, values[0] if len(values) == 1 else values)


class FileOptions(BaseModel):
    """How to parse a file. These are the keyword arguments of `read_table`."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    sheet: str | None = declare_option(
        None, "NAME", "the sheet of a workbook, if not the first visible one", coerce_numbers_to_str=True
    )
    header_row: Count | None = declare_option(
        None, "K", "the number of the line that holds the columns' names", ge=1, le=10**6
    )
    header: bool | None = declare_option(None, "", "whether there is a header, if that is ambiguous")
    decimal: Literal[".", ","] | None = declare_option(None, "MARK", "the decimal mark, if that is ambiguous")
    encoding: str | None = declare_option(None, "NAME", "the data file's encoding, such as cp1252, if not Unicode")


class DatasetOptions(FileOptions):
    """Which columns and rows of a file or a DataFrame form the `Dataset`, and in which roles."""

    drop: ListOption = declare_option([], "COLUMN", "leave a column out")
    keep: ListOption = declare_option([], "PATTERN", "use only the columns that match, such as 'Q*'")
    na: ListOption = declare_option(
        [], "CODE", "a value that means 'missing', such as 999 or COLUMN=0; 'none' says that there is no such code"
    )
    missing: Literal["refuse", "drop", "impute"] = declare_option(
        "refuse", "WAY", "what to do with incomplete rows: refuse, drop or impute"
    )
    cluster: ListOption = declare_option(
        [], "COLUMN", "the column that names each row's person or batch, to find the graph within them"
    )
    adjust: ListOption = declare_option([], "COLUMN", "allow for this covariate, and leave it out of the graph")
    transpose: bool = declare_option(False, "", "the variables are in rows")
    observations: Count | None = declare_option(
        None, "N", "the file is a correlation or covariance matrix of N rows", ge=3, le=10**9
    )

    @property
    def is_code_detection_disabled(self) -> bool:
        """Whether `na` includes "none", which declares that no value is a missing-value code."""
        return "none" in (str(code).lower() for code in self.na)

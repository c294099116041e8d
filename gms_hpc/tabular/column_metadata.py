"""The metadata of a file's columns, which `read_table` stores in a DataFrame's `attrs`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from typing import Any

import pandas as pd

from gms_hpc.errors import InputError, format_option
from gms_hpc.tabular.dataset import quote_names
from gms_hpc.tabular.options import format_repeatable_option

_NONRESPONSE_LABEL = re.compile(
    r"(n.?t|not) (know|say|applicable|asked|stated|answered)|refus|declin|no (answer|response|reply)|prefer not|missing"
    r"|unknown|inapplicable|skipped|^(dk|n/?a)$|wei(ß|ss) nicht|keine angabe|sait pas|no sabe"
    r"|затрудня|нет ответа|отказ",
    re.I,
)


@dataclass
class ColumnMetadata:
    """What a reader found out about a file, apart from its cells. Each field's name is its key in `attrs`."""

    notes: list[str] = field(default_factory=list)
    # Why a column cannot be used, by column name.
    column_errors: dict[Any, str] = field(default_factory=dict)
    # Each column's labels, by code.
    value_labels: dict[Any, dict[Any, Any]] = field(default_factory=dict)
    # The columns whose measurement level is nominal in an SPSS file.
    nominal_columns: list[Any] = field(default_factory=list)

    @classmethod
    def from_frame(cls, frame: pd.DataFrame) -> ColumnMetadata:
        """Return the metadata in `frame.attrs`."""
        if "variable_measure" in frame.attrs:  # A user's own pandas.read_spss stores other `notes` there.
            return cls()
        keys = [attribute.name for attribute in fields(cls)]
        return cls(**{key: frame.attrs[key] for key in keys if key in frame.attrs})

    def mask_labeled_codes(self, frame: pd.DataFrame, missing_labels: Sequence[Any]) -> pd.DataFrame:
        """Return `frame` with NaN for each code whose value label is one of `missing_labels`, in any letter case."""
        folded_labels = {str(label).casefold() for label in missing_labels}
        for name, labels in self.value_labels.items():
            codes = [code for code, label in labels.items() if str(label).casefold() in folded_labels]
            if name in frame and codes:
                frame = frame.assign(**{name: frame[name].mask(frame[name].isin(codes))})
        return frame

    def check_usable(self, names: Sequence[Any]) -> None:
        """Raise InputError if the reader found an error in one of the columns `names`."""
        for name in names:
            if name in self.column_errors:
                raise InputError(f"column '{name}' {self.column_errors[name]}, or add {format_option('drop', name)}.")

    def check_nonresponse_labels(self, frame: pd.DataFrame) -> None:
        """Raise InputError if `frame` holds a code whose value label means nonresponse, such as "Refused"."""
        codes_by_label: dict[str, dict[Any, Any]] = {}
        for name in frame:
            for code, label in self.value_labels.get(name, {}).items():
                if _NONRESPONSE_LABEL.search(str(label)) and (frame[name] == code).any():
                    codes_by_label.setdefault(str(label), {})[name] = code
        if not codes_by_label:
            return
        problems = [
            f'{min(code_by_column.values()):g} in {quote_names(code_by_column)} is labelled "{label}"'
            for label, code_by_column in codes_by_label.items()
        ]
        raise InputError(
            f"{'; '.join(problems)}. Add {format_repeatable_option('na', codes_by_label)} if that is a missing value, "
            f"and {format_option('na', 'none')} if it is a response."
        )

    def find_nominal_columns(self, frame: pd.DataFrame) -> list[Any]:
        """Return the numeric columns of `frame` that are declared nominal and have more than two categories.

        SPSS declares any column with few values nominal by default, so this applies only if most columns are not.
        """
        names = [name for name in self.nominal_columns if name in frame and frame[name].dtype.kind in "iuf"]
        if 2 * len(names) >= frame.shape[1]:
            return []
        return [name for name in names if frame[name].nunique() > 2]

"""Flags on the points of a figure or of the report whose mean needs a caveat, and the notes that explain them."""

from enum import IntEnum

import pandas as pd

# If a larger fraction of its fits fails, a point describes only the easier samples.
MAX_FAILURE_FRACTION = 0.1


class PointFlag(IntEnum):
    """The bits of the column "point_flags"."""

    SINGLE_GRAPH = 1
    MANY_FAILURES = 2
    EMPTY_GRAPH = 4


FLAG_NOTES = {
    PointFlag.SINGLE_GRAPH: "Ring: one graph only, so the error is unknown.",
    PointFlag.MANY_FAILURES: (
        f"Square: over {MAX_FAILURE_FRACTION:.0%} of the fits failed, and the point shows the others only."
    ),
    PointFlag.EMPTY_GRAPH: "On an empty graph TPR is 1 by convention.",
}
# The Matplotlib marker that is drawn around a flagged point.
OUTLINE_MARKERS = {PointFlag.SINGLE_GRAPH: "o", PointFlag.MANY_FAILURES: "s"}


def compute_flags(table: pd.DataFrame, has_several_graphs: bool) -> pd.Series:
    """Return the sum of the flags of each row of `table`.

    `has_several_graphs` says whether the study plans more than one graph per point. Only a table of metrics, which
    has the columns "failure_fraction" and "has_edges", can get the flags other than `SINGLE_GRAPH`.
    """
    flags = PointFlag.SINGLE_GRAPH * ((table["models"] == 1) & has_several_graphs)
    if "failure_fraction" in table:
        flags += PointFlag.MANY_FAILURES * ((table["failure_fraction"] > MAX_FAILURE_FRACTION) & (table["models"] > 0))
        flags += PointFlag.EMPTY_GRAPH * (~table["has_edges"] & (table["metric"] == "TPR"))
    return flags.astype(int)


def has_flag(rows: pd.DataFrame, flag: PointFlag) -> pd.Series:
    """Return a mask of the `rows` in which `flag` is set."""
    return (rows["point_flags"].fillna(0).astype(int) & int(flag)) > 0


def list_flag_notes(rows: pd.DataFrame) -> list[str]:
    """Return the note of each flag that is set in any of `rows`."""
    return [note for flag, note in FLAG_NOTES.items() if has_flag(rows, flag).any()]

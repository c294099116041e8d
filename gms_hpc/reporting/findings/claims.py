"""A claim is what a finding asserts, with the settings in which it holds. `wording` turns it into a sentence."""

from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import stdtrit

# The significance level of the report's own tests.
TEST_LEVEL = 0.05
# The lines of two means coincide in a chart if they differ by less than this fraction of its range.
MIN_VISIBLE_FRACTION = 0.02
# The same on a logarithmic scale, as a fraction of the larger mean. Measured times drift by about this much.
MIN_VISIBLE_RELATIVE_DIFFERENCE = 0.2

type ClaimKind = Literal[
    "exceeded", "inconclusive", "kept",  # An error rate against its level.
    "best", "undecided",  # The methods against the best one.
    "better", "similar", "worse",  # One method against a rival.
    "rises", "falls",  # The end of a curve against its start.
    "range", "maximum",
]  # fmt: skip


class Claim(NamedTuple):
    """The assertion that `kind` holds for `metric` and `methods` in the settings of `rows`, among those of `scope`.

    `examples` has the figures to quote. Its rows have a setting, a "method", a "mean" and its "se". In a comparison
    they also have a "rival" with its "rival_mean", and "se" is that of the difference.
    """

    kind: ClaimKind
    metric: str
    methods: Sequence[str]
    rows: pd.DataFrame
    scope: pd.DataFrame
    examples: pd.DataFrame


def is_significant(differences: pd.Series, rows: pd.DataFrame, test_count: int) -> pd.Series:
    """Return a mask of the `differences` that pass a two-sided t-test, with Bonferroni's correction for `test_count`.

    `rows` has each one's "se" and "unit_count".
    """
    quantiles = stdtrit(rows["unit_count"].where(rows["unit_count"] > 1) - 1, 1 - TEST_LEVEL / (2 * test_count))
    return differences.abs() > quantiles * rows["se"] + 1e-9


def is_visible(pairs: pd.DataFrame, metadata: Mapping[str, Any]) -> pd.Series:
    """Return a mask of the `pairs` whose "mean" and "rival_mean" a chart of the metric with `metadata` tells apart."""
    larger_means = np.maximum(pairs["mean"].abs(), pairs["rival_mean"].abs())
    if metadata["scale"] == "logarithmic":
        min_differences = MIN_VISIBLE_RELATIVE_DIFFERENCE * larger_means
    else:
        min_differences = MIN_VISIBLE_FRACTION * (metadata["bounds"][1] or larger_means.max())
    return (pairs["mean"] - pairs["rival_mean"]).abs() >= min_differences


def sort_by_gap(pairs: pd.DataFrame) -> pd.DataFrame:
    """Return `pairs` in descending order of the distance between their "mean" and their "rival_mean"."""
    return pairs.iloc[np.argsort(-(pairs["mean"] - pairs["rival_mean"]).abs().to_numpy(), kind="stable")]


def claim_range(rows: pd.DataFrame) -> Claim:
    """Claim the lowest and the highest mean in the `rows` of one metric."""
    examples = rows.iloc[[rows["mean"].argmin(), rows["mean"].argmax()]]
    return Claim("range", rows["metric"].iloc[0], [], rows, rows, examples)

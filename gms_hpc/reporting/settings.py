"""The rows of a summary by method and setting, as the figures, the findings and the explorer read them."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from gms_hpc.core.axes import AXES
from gms_hpc.reporting.point_flags import PointFlag, compute_flags, has_flag
from gms_hpc.reporting.summary import Summary

_CONVENTIONAL_LEVEL = 0.05


def get_reference_level(levels: Iterable[float]) -> float:
    """Return the one of `levels` nearest to 0.05. The findings refer to it, and the explorer opens on it."""
    return float(min(levels, key=lambda level: abs(level - _CONVENTIONAL_LEVEL)))


class SettingTable:
    """The flagged rows of `summary`. A setting is one value of each axis but the network, procedure and level.

    Attributes
    ----------
    model_rows
        The statistics of the models.
    rows
        The metrics, or `model_rows` in a study without samples.
    axes, setting_axes
        All axes of `rows`, and those that define a setting.
    density_axis
        "density" or "degree", whichever the study uses, or "".
    has_metrics
        Whether any method has a result. The following attributes exist only then.
    reference_level
        See `get_reference_level`.
    method_pairs
        The columns "network", "procedure" and "method" of each combination that has a result.
    methods
        The metadata of those methods, indexed by name.
    """

    def __init__(self, summary: Summary) -> None:
        self.summary = summary
        self.components = summary.components
        self.study = summary.study
        self.model_rows = summary.build_table(models=True)
        self.model_rows["point_flags"] = compute_flags(self.model_rows, summary.sampling_unit == "graph")
        self.rows = self._build_metric_rows() if summary.has_samples else self.model_rows
        self.axes = [axis for axis in AXES if axis in self.rows]
        self.setting_axes = [axis for axis in self.axes if axis not in ("network", "procedure", "alpha")]
        self.density_axis = next((axis for axis in ("density", "degree") if axis in self.rows), "")
        self.has_metrics = summary.has_samples and not self.rows.empty
        if self.has_metrics:
            self.reference_level = get_reference_level(self.rows["alpha"].unique())
            methods = summary.methods.merge(self.rows[["network", "procedure"]].drop_duplicates())
            self.method_pairs = methods[["network", "procedure", "method"]]
            self.methods = methods.drop_duplicates("method").set_index("method").fillna({"controlled_error_rate": ""})

    def get_point_rows(self) -> pd.DataFrame:
        """Return one row per point of the grid. Its mean is the realized density."""
        return self.model_rows[self.model_rows["metric"] == "density_realised"]

    def _build_metric_rows(self) -> pd.DataFrame:
        """Return the table of metrics, with flags and with the columns from which those are computed."""
        points = self.get_point_rows()
        sample_counts = self.study["replicates"] * self.study["matrices_per_graph"] * points["models"]
        points = points[list(self.summary.point_axes)].assign(
            drawn_sample_count=sample_counts, has_edges=points["mean"] > 0
        )
        rows = self.summary.build_finite_table().merge(points)
        rows["failure_fraction"] = rows.get("failures", 0) / rows["drawn_sample_count"]
        return rows.assign(point_flags=compute_flags(rows, self.summary.sampling_unit == "graph"))

    def select_method_rows(self, metrics: list[str], level: float | None = None) -> pd.DataFrame:
        """Return the rows of `metrics` that have a result, once per method, at `level` or else at every level."""
        mask = self.rows["metric"].isin(metrics) & (self.rows["models"] > 0)
        if level is not None:
            mask &= self.rows["alpha"] == level
        rows = self.rows[mask].merge(self.method_pairs, on=["network", "procedure"])
        return rows.drop_duplicates([*self.setting_axes, "method", "alpha", "metric"])

    def select_comparable_rows(self, metrics: list[str], at_all_levels: bool = False) -> pd.DataFrame:
        """Return the rows of `metrics` by which methods can be ranked, at the reference level unless `at_all_levels`.

        This excludes empty graphs, on which the TPR is 1 by convention, points with many failed fits, and methods that
        need the true graph.
        """
        rows = self.select_method_rows(metrics, None if at_all_levels else self.reference_level)
        is_excluded = has_flag(rows, PointFlag.MANY_FAILURES) | rows["needs_truth"] | rows["mean"].isna()
        return rows[rows["has_edges"] & ~is_excluded]

    def get_controlled_rates(self, rows: pd.DataFrame) -> pd.Series:
        """Return the name of the error rate that the method of each of `rows` controls, or "" if it has none."""
        return rows["method"].map(self.methods["controlled_error_rate"])

    def has_intrinsic_value(self, axis: str, rows: pd.DataFrame) -> pd.Series:
        """Return a mask of the `rows` whose model determines its value on `axis`, and so matches any selection."""
        if axis == "variables" and "scenario" in rows and self.model_rows["variables"].nunique() > 1:
            value_counts = self.model_rows.groupby("scenario")["variables"].nunique()
            return rows["scenario"].map(value_counts) == 1
        return self.has_intrinsic_density(rows) & (axis == self.density_axis)

    def has_intrinsic_density(self, rows: pd.DataFrame) -> pd.Series:
        """Return a mask of the `rows` whose graph determines its density, in place of those that the study lists."""
        listed_values = np.array(self.study.get(self.density_axis) or [])
        if not listed_values.size:
            return pd.Series(False, rows.index)
        densities = rows[self.density_axis]
        unlisted = [value for value in densities.unique() if not np.isclose(value, listed_values, rtol=1e-9).any()]
        return densities.isin(unlisted)

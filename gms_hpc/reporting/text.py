"""The titles, notes and formatting functions that tables, figures and the report share."""

from collections.abc import Iterable, Sequence
from typing import Any

from gms_hpc.core.formatting import format_rounded

# The half-width of a 95% confidence band, in standard errors.
CONFIDENCE_Z = 1.96
MAX_LISTED_VALUES = 6


def _build_statistic_metadata(title: str, meaning: str, upper_bound: float | None = None) -> dict[str, Any]:
    """Describe a statistic of the models with the keys that a result file's header has for a metric."""
    return {
        "title": title,
        "meaning": meaning,
        "bounds": (0, upper_bound),
        "better": "neither",
        "scale": "",
        "is_error_rate": False,
        "is_standard": True,
        "needs": "model",
    }


STATISTIC_METADATA = {
    "mean_abs": _build_statistic_metadata(
        "Edge strength, mean_abs", "The mean size of the matrix's entries on the edges."
    ),
    "min_eigenvalue": _build_statistic_metadata("Least eigenvalue", "That of the model's matrix."),
    "density_realised": _build_statistic_metadata("Realised density", "The fraction of pairs that are edges.", 1),
    "repaired": _build_statistic_metadata(
        "Fraction repaired", "The fraction of matrices that were shrunk to be positive definite.", 1
    ),
    "fill_in": _build_statistic_metadata("Fill-in", "The number of edges that a chordal cover added."),
}
# The y axis of the histogram of the matrix entries. The explorer treats it as a metric.
ENTRY_DENSITY = "probability density"
HISTOGRAM_METADATA = {ENTRY_DENSITY: _build_statistic_metadata(ENTRY_DENSITY, "")}
_AXIS_SYMBOLS = {"variables": "N", "sample_size": "n", "alpha": "α", "density": "d"}
_AXIS_TITLES = {
    "variables": "variables, N",
    "sample_size": "sample size, n",
    "alpha": "level, α",
    "density": "density, d",
    "entry": "entry on an edge",
}
UNIT_PLURALS = {"graph": "graphs", "matrix": "matrices", "sample": "samples"}
# The notes under a chart. The keys "matrix" and "sample" are values of `Summary.sampling_unit`.
CHART_NOTES = {
    "band": f"Bands and bars: ±{CONFIDENCE_Z} standard errors.",
    "level": "Grey line: the level α.",
    "matrix": "Each point is one graph, and its error is over that graph's matrices.",
    "sample": "Each point is one model, and its error is over that model's samples.",
    "constant": "A level line is a method that does not have this option.",
    "all_failed": "Not drawn, because every fit failed",
    "precision": "Precision counts as 1 where no edge is chosen.",
    "missing": "× on the axis: no result, as the matrices were infeasible, the fits failed, or the metric is undefined "
    "or infinite.",
}


def get_symbol(axis: str) -> str:
    """Return the mathematical symbol of `axis`, or its name if it has none."""
    return _AXIS_SYMBOLS.get(axis, axis)


def format_axis_value(axis: str, value: Any) -> str:
    """Format a numeric `value` of `axis` as in "n = 100". A label is returned unchanged."""
    return value if isinstance(value, str) else f"{get_symbol(axis)} = {format_rounded(value)}"


def get_axis_title(axis: str) -> str:
    """Return the title of `axis` in a chart, as in "sample size, n"."""
    return _AXIS_TITLES.get(axis, axis)


def join_words(words: Iterable[str], max_count: int | None = None, conjunction: str = "and") -> str:
    """Join `words` as in "a, b and c". Two or more words beyond `max_count` are replaced by their number."""
    words = list(words)
    if max_count and len(words) > max_count + 1:
        words[max_count:] = [f"{len(words) - max_count} others"]
    *leading_words, last_word = words
    return f"{', '.join(leading_words)} {conjunction} {last_word}" if leading_words else last_word


def format_values(values: Sequence[Any]) -> str:
    """List the `values` of an axis for a sentence. Many numbers are given by their count and range."""
    if len(values) > MAX_LISTED_VALUES and not isinstance(values[0], str):
        return f"{len(values)} values from {format_rounded(min(values))} to {format_rounded(max(values))}"
    return join_words(map(format_rounded, values))


def format_mean(value: float) -> str:
    """Format `value` for a sentence: three decimals, or two significant digits below 0.01."""
    return f"{value:.3f}" if value == 0 or abs(value) >= 0.01 else f"{value:.2g}"


def describe_target(target: Any) -> str:
    """Return a plural noun phrase for the true pairs under `target`, the value of that study key."""
    config = target if isinstance(target, dict) else {"name": target}
    phrases = {
        "tree": "edges of the spanning tree",
        "threshold": f"pairs whose correlation exceeds {config.get('above')}",
        "difference": "pairs that differ between two groups",
    }
    return phrases.get(config["name"], "edges")

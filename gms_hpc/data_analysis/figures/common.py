"""The colors, labels and file output that the figures of `select` and `power` share."""

import warnings
from pathlib import Path

from matplotlib.figure import Figure

from gms_hpc.core.formatting import replace_control_characters
from gms_hpc.core.plotting import save_figure

POSITIVE_COLOR = "#2166AC"
NEGATIVE_COLOR = "#B2182B"
# For two groups, or two curves.
SERIES_COLORS = ("#0072B2", "#D55E00")
MISSING_GLYPH_NOTE = "Some names have letters that the font lacks, and show as boxes. An SVG picture keeps them."
_MAX_LABEL_LENGTH = 32


def format_label(name: object) -> str:
    """Return `name` as printable text, truncated to `_MAX_LABEL_LENGTH` characters."""
    text = replace_control_characters(name)
    return text if len(text) <= _MAX_LABEL_LENGTH else f"{text[: _MAX_LABEL_LENGTH - 1]}…"


def save_with_notes(figure: Figure, path: Path) -> list[str]:
    """Save `figure` to `path`. Return one note in place of Matplotlib's warnings about missing glyphs, if any."""
    with warnings.catch_warnings(record=True) as caught_warnings:
        warnings.simplefilter("always")
        save_figure(figure, path)
    has_missing_glyphs = any("missing from" in str(warning.message) for warning in caught_warnings)
    return [MISSING_GLYPH_NOTE] if has_missing_glyphs else []

"""The appearance of figures and of the report.

Lines are distinguishable in grayscale, and a method has the same style in every figure.
"""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from gms_hpc.core.formatting import format_method_name, format_rounded
from gms_hpc.core.plotting import LineStyle
from gms_hpc.reporting.method_labels import Components, build_curve_labels, format_label_without

# The style of each value of an axis.
type Palette = dict[Any, LineStyle]

BAND_OPACITY = 0.18
# The color of reference lines and of the outlines of flagged points.
GUIDE_COLOR = "#8a8a8a"
# The minimum distance between the labels of two points, as fractions of a panel's width and height.
LABEL_SPACING = (0.2, 0.06)
# The offsets from its point that a label tries in order, in multiples of `LABEL_SPACING`.
LABEL_OFFSETS = ((0.55, -0.9), (0.55, 0.9), (-0.55, -0.9), (-0.55, 0.9), (0, -1.9), (0, 1.9))
# On a categorical x axis, the lines' points are spread over this fraction of a category's width.
DODGE_WIDTH = 0.7
# Plotly's name of each Matplotlib marker.
PLOTLY_MARKERS = {
    "o": "circle",
    "s": "square",
    "x": "x-thin",
    "^": "triangle-up",
    "D": "diamond",
    "v": "triangle-down",
    "P": "cross",
    "*": "star",
    "<": "triangle-left",
    ">": "triangle-right",
    "h": "hexagon",
}
# The width of a digit, as a fraction of the narrowest panel.
_CHARACTER_WIDTH = 0.034
# With at most this many values on the x axis, the ticks are the values themselves.
_MAX_VALUE_TICKS = 6
_THICK_LINE_WIDTH = 3.6
# The first seven colors are Okabe and Ito's.
_STYLES = (
    LineStyle("#0072B2", (), "o"),
    LineStyle("#E69F00", (), "s"),
    LineStyle("#000000", (3, 2.2), "x"),
    LineStyle("#009E73", (6, 1.5, 1, 1.5), "^"),
    LineStyle("#CC79A7", (1, 1.3), "D"),
    LineStyle("#D55E00", (3, 1.2), "v"),
    LineStyle("#56B4E9", (7, 2), "P"),
    LineStyle("#777777", (4, 1.2, 1, 1.2, 1, 1.2), "*"),
    LineStyle("#882255", (2, 2.5), "<"),
    LineStyle("#999933", (), ">"),
    LineStyle("#332288", (5, 3), "h"),
)
_PAPER_PROCEDURES = ("SI", "B", "H", "BH", "BY")


def assign_styles(values: Iterable[Any]) -> Palette:
    """Return a style for each of `values`. The paper's procedures have fixed styles, and others get the unused ones."""
    values = list(dict.fromkeys(values))
    palette = {value: _STYLES[_PAPER_PROCEDURES.index(value)] for value in values if value in _PAPER_PROCEDURES}
    unused_styles = [style for style in _STYLES if style not in palette.values()]
    other_values = [value for value in values if value not in _PAPER_PROCEDURES]
    for index, value in enumerate(other_values):
        # Each further cycle through the styles shifts their colors by one.
        cycle, style_index = divmod(index, len(unused_styles))
        color = unused_styles[(style_index + cycle) % len(unused_styles)].color
        palette[value] = unused_styles[style_index]._replace(color=color)
    if "B" in palette and "H" in palette:  # They nearly coincide: a thick light line shows behind a thin dark one.
        palette["B"] = palette["B"]._replace(width=_THICK_LINE_WIDTH)
    return {value: palette[value] for value in values}


def build_palette(axis: str, components: Components, values: Sequence[Any]) -> Palette:
    """Return styles for `values` and for all `components` on `axis`, so that no selection changes a style."""
    axis_components = components.get("procedure" if axis == "method" else axis, {})
    if axis in ("procedure", "method"):
        palette = _build_method_palette(components)
    else:
        palette = assign_styles([*axis_components, *values])
    # With an option on the x axis, the components that differ only in it form one line.
    for label, component in axis_components.items():
        for option in list(component["shown"])[1:]:
            palette.setdefault(format_label_without(component, [option]), palette[label])
    return assign_styles(values) | palette


def _build_method_palette(components: Components) -> Palette:
    """Return a style for each procedure, each curve of procedures, and each of these combined with a network."""
    procedures = components["procedure"]
    curve_labels = build_curve_labels(components)
    first_network, *other_networks = components["network"]
    tests = [label for label, procedure in procedures.items() if procedure["is_test"]]
    other_methods = [
        format_method_name(network, label) for network in other_networks for label in [*tests, *procedures]
    ]
    palette = assign_styles([*curve_labels.values(), *other_methods])
    for curve in set(curve_labels.values()):
        members = [label for label in procedures if curve_labels[label] == curve and label != curve]
        palette |= _assign_shades(members, palette[curve])
    for label in {*procedures, *curve_labels.values()}:
        palette[format_method_name(first_network, label)] = palette[label]
    # Under any other network, a curve has the style of its first member.
    palette |= {
        format_method_name(network, curve_labels[label]): palette[format_method_name(network, label)]
        for network in other_networks
        for label in reversed(list(procedures))
    }
    return palette


def _assign_shades(labels: list[str], curve_style: LineStyle) -> Palette:
    """Give the first of a sweep's `labels` the `curve_style`, and the others shades of its color with other markers."""
    palette = dict.fromkeys(labels[:1], curve_style)
    first_index = [style.marker for style in _STYLES].index(curve_style.marker)
    for step, label in enumerate(labels[1:], 1):
        color = _shade_color(curve_style.color, 0.8 * step / len(labels))
        palette[label] = _STYLES[(first_index + step) % len(_STYLES)]._replace(color=color)
    return palette


def _shade_color(color: str, fraction: float) -> str:
    """Blend the hexadecimal `color` with `fraction` of black, or of white if it is dark."""
    channels = bytes.fromhex(color[1:])
    target = 255 if sum(channels) < 240 else 0
    return "#" + bytes(round(channel + fraction * (target - channel)) for channel in channels).hex()


def is_logarithmic(axis: str, values: Sequence[Any]) -> bool:
    """Return whether `axis` gets a logarithmic scale: its `values` span a factor of 15, and it is not a density."""
    if isinstance(values[0], str) or axis in ("density", "degree"):
        return False
    return 0 < 15 * min(values) <= max(values)


def compute_ticks(values: Sequence[float], logarithmic: bool) -> list[float]:
    """Return the ticks of an x axis: the simulated `values`, if they are few and far enough apart to be legible.

    Otherwise return round numbers that enclose them if the axis is `logarithmic`, and [] for automatic ticks if not.
    """
    positions = np.log(sorted(values)) if logarithmic else np.sort(values)
    label_length = max(len(format_rounded(value)) for value in values)
    is_crowded = (np.diff(positions) < _CHARACTER_WIDTH * (label_length + 0.5) * np.ptp(positions)).any()
    if len(values) <= _MAX_VALUE_TICKS and not is_crowded:
        return sorted(values)
    if not logarithmic:
        return []
    low, high = np.log10([min(values), max(values)])
    if high - low < 1.6:
        mantissas = [1, 2, 5]
    elif high - low < 3:
        mantissas = [1, 3]
    else:
        mantissas = [1]
    exponents = range(int(low) - 1, int(high) + 2)
    ticks = [float(f"{mantissa}e{exponent}") for exponent in exponents for mantissa in mantissas]
    first_index = np.searchsorted(ticks, min(values), "right") - 1
    last_index = np.searchsorted(ticks, max(values))
    return ticks[first_index : last_index + 1]

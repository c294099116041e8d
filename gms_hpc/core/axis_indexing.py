"""Conversion of a user's `where` filter into indices along the axes of a result file."""

import contextlib
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from gms_hpc.core.arrays import Ints
from gms_hpc.core.formatting import format_rounded, format_value
from gms_hpc.errors import InputError, build_unknown_name_error

# An error message lists at most this many of the available values.
_MAX_LISTED_VALUES = 40


def find_axis_indices(coordinates: Mapping[str, Any], where: Mapping[str, Any]) -> dict[str, Ints]:
    """Return the sorted indices that `where` selects, for each axis that it restricts.

    Parameters
    ----------
    coordinates
        The values along each axis.
    where
        Maps an axis to a value, a list of values or a slice. A key can also be an option that occurs in labels,
        such as `dof` in `student(dof=3)`.
    """
    indices: dict[str, Ints] = {}
    # Axes come first, because an option's filter is intersected with theirs.
    for name in sorted(where, key=lambda key: not _is_axis(key, coordinates)):
        requested = where[name]
        option_indices = {} if _is_axis(name, coordinates) else _find_option_indices(coordinates, name, requested)
        if option_indices:
            for axis, matches in option_indices.items():
                indices[axis] = np.intersect1d(indices.get(axis, matches), matches)
            if not all(map(len, indices.values())):
                raise InputError(f"no result has {name} = {requested} and the other values that you chose.")
        else:
            axis = resolve_name("axis", name, coordinates)
            indices[axis] = _find_requested_indices(axis, np.asarray(coordinates[axis]).tolist(), requested)
    return indices


def resolve_name(kind: str, name: str, choices: Iterable[str]) -> str:
    """Return the item of `choices` that equals `name`, ignoring case. Otherwise raise "unknown `kind`"."""
    choices_by_lowercase = {choice.lower(): choice for choice in choices}
    lowercase_name = name.strip().lower()
    if lowercase_name not in choices_by_lowercase:
        raise build_unknown_name_error(kind, name, choices_by_lowercase.values())
    return choices_by_lowercase[lowercase_name]


def _is_axis(name: str, coordinates: Mapping[str, Any]) -> bool:
    return name.strip().lower() in coordinates


def _find_requested_indices(axis: str, values: list[Any], requested: Any) -> Ints:
    """Return the sorted indices in `values` of `requested`, which is one value, an iterable or a slice."""
    if isinstance(requested, slice):
        requested = values[requested]
    if isinstance(requested, str) or not isinstance(requested, Iterable):
        requested = [requested]
    # A value in full precision takes precedence over another that rounds to the same text.
    index_by_text = {format_rounded(value).lower(): index for index, value in enumerate(values)}
    index_by_text |= {format_value(value).lower(): index for index, value in enumerate(values)}
    indices = []
    for value in requested:
        indices += _match_value(axis, values, index_by_text, value)
    if not indices:
        raise InputError(f"the list of values for {axis} is empty. Give at least one value.")
    return np.unique(np.array(indices, np.int64))


def _match_value(axis: str, values: list[Any], index_by_text: dict[str, int], requested: Any) -> list[int]:
    """Return the indices in `values` that match one `requested` value.

    A number matches in full precision or as tables round it. A component's name matches all its labels with
    options, unless a label is exactly that name. `index_by_text` has the lowercase text of each value.
    """
    text = format_value(requested).strip()
    if isinstance(values[0], str):
        if text in values:
            return [values.index(text)]
        prefix = f"{text.lower()}("
        variant_indices = [index for index, label in enumerate(values) if label.lower().startswith(prefix)]
        if variant_indices and text.lower() not in index_by_text:
            return variant_indices
    else:
        with contextlib.suppress(ValueError):
            text = format_value(float(text))
    if text.lower() in index_by_text:
        return [index_by_text[text.lower()]]
    listed_values = values if len(values) <= _MAX_LISTED_VALUES else [*values[:3], "...", values[-1]]
    available = ", ".join(map(format_rounded, listed_values))
    raise InputError(f"no result has {axis} = {requested}. There are: {available}.")


def _find_option_indices(coordinates: Mapping[str, Any], option: str, requested: Any) -> dict[str, Ints]:
    """For each axis whose labels show `option`, return the indices of those with a `requested` value or with none."""
    pattern = re.compile(rf"(?:\(|, ){re.escape(option.strip())}=([^,()]+)", re.IGNORECASE)
    indices = {}
    for axis, labels in coordinates.items():
        matches = [pattern.search(label) for label in np.asarray(labels).tolist() if isinstance(label, str)]
        available_texts = list(dict.fromkeys(match[1] for match in matches if match))
        if available_texts:
            selected_texts = _match_option_values(option, available_texts, requested)
            indices[axis] = np.flatnonzero([not match or match[1] in selected_texts for match in matches])
    return indices


def _match_option_values(option: str, available_texts: list[str], requested: Any) -> set[str]:
    """Return the `available_texts` of `option` that equal a `requested` value, exactly or else after rounding."""
    selected_texts = set()
    for requested_text in map(format_value, np.atleast_1d(requested).tolist()):
        if requested_text in available_texts:
            selected_texts.add(requested_text)
            continue
        matches = [text for text in available_texts if _normalize_text(text) == _normalize_text(requested_text)]
        if not matches:
            available = ", ".join(available_texts[:_MAX_LISTED_VALUES])
            raise InputError(f"no result has {option} = {requested_text}. There are: {available}.")
        selected_texts.update(matches)
    return selected_texts


def _normalize_text(text: str) -> str:
    """Round `text` as tables do if it is a number, and otherwise strip it and convert it to lowercase."""
    try:
        return format_rounded(float(text))
    except ValueError:
        return text.strip().lower()

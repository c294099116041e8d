"""Parsing of the values along one axis of a study: numbers or components, singly or as a list or a range."""

import itertools
import math
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import lru_cache, partial
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, ValidationError

from gms_hpc.core.component import Component, Count, Number, format_validation_error
from gms_hpc.core.formatting import replace_control_characters
from gms_hpc.errors import InputError, build_unknown_name_error

MAX_AXIS_LENGTH = 10_000
# By kind of component, the remedy for a nested list in place of a name.
_NESTED_LIST_HINTS = {"graph": "Pass a matrix of your own as networkx.from_numpy_array(matrix)."}


class _Range(BaseModel):
    """`count` values from `start` to `stop` inclusive, evenly spaced on `scale`."""

    model_config = ConfigDict(defer_build=True)

    start: Number
    stop: Number
    count: Count = Field(ge=1, le=MAX_AXIS_LENGTH)
    scale: Literal["linear", "log"] = "linear"


class _Entry(NamedTuple):
    """One item of a list of components, split into its reserved keys and its options."""

    name: Any
    label: str | None
    sweep: Mapping[Any, Any]
    options: dict[Any, Any]


def lowercase_keys(mapping: Mapping[Any, Any]) -> dict[str, Any]:
    """Return a copy of `mapping` with stripped, lowercase keys. Raise `InputError` if two become equal."""
    normalized: dict[str, Any] = {}
    for key, value in mapping.items():
        name = str(key).strip().lower()
        if name in normalized:
            raise InputError(f"the key '{name}' is repeated. Keep one.")
        normalized[name] = value
    return normalized


def validate_value(key: str, value: Any, annotation: Any) -> Any:
    """Return `value` converted to the pydantic type `annotation`, or raise an `InputError` that names `key`."""
    return _validate_values(key, [value], annotation)[0]


def parse_numbers(key: str, value: Any, annotation: Any, is_integer: bool = False) -> tuple[Any, ...]:
    """Expand `value`, a number, a list or a range, into the distinct numbers of the axis `key`.

    Each must satisfy the pydantic type `annotation`. With `is_integer`, a range is rounded and deduplicated.
    """
    numbers = _expand_values(key, value)
    if is_integer and isinstance(value, Mapping):
        numbers = list(dict.fromkeys(round(number) for number in numbers))
    numbers = _validate_values(key, numbers, annotation)
    if not is_integer:
        numbers = [_round_float(number + 0.0) for number in numbers]  # Adding 0.0 turns -0.0 into 0.0.
    _check_distinct(key, numbers)
    return tuple(numbers)


def parse_components[Kind: Component](base_class: type[Kind], value: Any, study_directory: Path) -> tuple[Kind, ...]:
    """Expand `value`, one entry or a list, into distinct components that derive from `base_class`.

    An entry gives one component for each combination of its options' values. Paths are relative to `study_directory`.
    """
    kind = base_class.kind
    components: list[Kind] = []
    for item in _to_bounded_list(kind, value):
        components.extend(_create_variants(base_class, item, study_directory))
    _check_distinct(kind, (component.identity for component in components))
    if len({component.label for component in components}) < len(components):
        for component in components:
            component.use_full_precision_label()
    _check_distinct(kind, (component.label for component in components))
    return tuple(components)


def parse_component[Kind: Component](base_class: type[Kind], value: Any, study_directory: Path) -> Kind:
    """Like `parse_components`, but require that `value` gives exactly one component."""
    components = parse_components(base_class, value, study_directory)
    if len(components) > 1:
        raise InputError(f"{base_class.kind} takes one value here, not a list.")
    return components[0]


def is_plugin_reference(name: Any) -> bool:
    """Return whether `name` is a function, an estimator with `fit`, or a string such as "module:function"."""
    return callable(name) or hasattr(name, "fit") or (isinstance(name, str) and ":" in name)


def _create_variants[Kind: Component](base_class: type[Kind], item: Any, study_directory: Path) -> Iterator[Kind]:
    """Yield a component for each combination of the option values in `item`, which is one entry of a list."""
    if isinstance(item, base_class):
        yield item
        return
    kind = base_class.kind
    entry = _parse_entry(kind, base_class.normalize_choice(item))

    adapter = base_class.plugin_adapters.get(kind) if is_plugin_reference(entry.name) else None
    tuning = _pop_tuning(kind, entry, adapter, study_directory)

    create: Callable[[dict[str, Any], Path], Any]
    if adapter:
        create = partial(adapter.from_function, entry.name)
        sweep = entry.sweep
        # A plug-in's options are passed on unchanged, so a list is one value and keys keep their case.
        values_by_option = {option: [value] for option, value in entry.options.items()}
    else:
        component_class = _find_builtin_class(base_class, entry.name)
        create = component_class.create_and_load
        sweep = lowercase_keys(entry.sweep)
        values_by_option = _expand_options(component_class, entry.options)

    if conflicts := values_by_option.keys() & sweep.keys():
        raise InputError(f"{kind}: '{min(conflicts)}' is both an option and swept. Keep one.")
    varying_options = [option for option, values in values_by_option.items() if len(values) > 1]
    values_by_option |= {option: _expand_values(option, values) for option, values in sweep.items()}
    if math.prod(map(len, values_by_option.values())) > MAX_AXIS_LENGTH:
        raise InputError(
            f"{kind}: the options of {entry.name} make more than {MAX_AXIS_LENGTH:,} combinations. List fewer values."
        )
    components = [
        create(dict(zip(values_by_option, combination, strict=True)), study_directory)
        for combination in itertools.product(*values_by_option.values())
    ]
    for component in components:
        component.set_display_options(entry.label, varying_options, sweep)
    if tuning is not None:
        # The swept options vary fastest, so each sweep's components are consecutive.
        sweeps = itertools.batched(
            components, math.prod(len(values_by_option[option]) for option in sweep), strict=True
        )
        components = base_class.sweep_tuners[kind](list(sweeps), tuning, study_directory)
    yield from components


def _pop_tuning(kind: str, entry: _Entry, adapter: Any, study_directory: Path) -> Any:
    """Remove and return the `tuning` of `entry`, or None. It stays if the function of `adapter` has that parameter."""
    if not any(str(key).lower() == "tuning" for key in entry.options):
        return None
    if adapter and adapter.has_parameter(entry.name, "tuning", entry.options, study_directory):
        return None
    if kind not in Component.sweep_tuners or len(entry.sweep) != 1:
        raise InputError(
            f"{kind}: 'tuning' goes with a procedure that sweeps one option, "
            "as in {name: glasso, sweep: {penalty: [0.1, 0.2, 0.4]}, tuning: ebic}."
        )
    return _pop_ignoring_case(entry.options, "tuning")


def _parse_entry(kind: str, item: Any) -> _Entry:
    """Split `item`, a name or a mapping, into its name, label, sweep and options. Errors name `kind`."""
    options = dict(item) if isinstance(item, Mapping) else {"name": item}
    name = _pop_ignoring_case(options, "name")
    label = _pop_ignoring_case(options, "label")
    sweep = _pop_ignoring_case(options, "sweep") or {}
    if name is None:
        raise InputError(f"{kind}: add 'name' beside the options, as in {{name: NAME, OPTION: VALUE}}.")
    if not isinstance(sweep, Mapping):
        raise InputError(f"{kind}: write a sweep as in sweep: {{OPTION: [1, 2, 3]}}, not {sweep!r:.60}.")
    if label is None:
        return _Entry(name, None, sweep, options)
    label_text = replace_control_characters(label).strip()
    if isinstance(label, Mapping | list) or not label_text:
        raise InputError(f"{kind}: a label should be one non-empty string, not {label!r:.60}.")
    return _Entry(name, label_text, sweep, options)


def _pop_ignoring_case(options: dict[Any, Any], lowercase_key: str) -> Any:
    """Remove and return the first value in `options` whose key is `lowercase_key` in any case, or return None."""
    for key in options:
        if str(key).lower() == lowercase_key:
            return options.pop(key)
    return None


def _find_builtin_class[Kind: Component](base_class: type[Kind], name: Any) -> type[Kind]:
    """Return the subclass of `base_class` that is registered as `name`, which must be a single name."""
    if isinstance(name, list) or "," in str(name):
        hint = _NESTED_LIST_HINTS.get(base_class.kind, "")
        raise InputError(f"{base_class.kind} should be a name, or a list in brackets, as in [A, B]. {hint}".strip())
    return base_class.find_class(name)


def _expand_options(component_class: type[Component], options: Mapping[Any, Any]) -> dict[str, list[Any]]:
    """Return the list of values of each of `options`. A data or list option of `component_class` has one value."""
    unexpanded_options = component_class.data_options + component_class.list_options
    return {
        option: [value] if option in unexpanded_options else _expand_values(option, value)
        for option, value in lowercase_keys(options).items()
    }


def _expand_values(key: str, value: Any) -> list[Any]:
    """Return the values of `key` as a list. `value` is one value, a sequence, or a mapping that defines a range."""
    if not isinstance(value, Mapping):
        return _to_bounded_list(key, value)
    fields = lowercase_keys(value)
    if unknown_keys := fields.keys() - _Range.model_fields.keys():
        raise build_unknown_name_error(f"part of the range of {key}", min(unknown_keys), _Range.model_fields)
    try:
        value_range = _Range(**fields)
    except ValidationError as error:
        raise InputError(f"the range of {key}: {format_validation_error(error)}") from None
    if value_range.scale == "log" and min(value_range.start, value_range.stop) <= 0:
        raise InputError(
            f"the range of {key}: a log scale needs a positive start and stop, "
            f"not {value_range.start:g} and {value_range.stop:g}."
        )
    create_grid = np.geomspace if value_range.scale == "log" else np.linspace
    return [_round_float(number) for number in create_grid(value_range.start, value_range.stop, value_range.count)]


def _round_float(number: float) -> float:
    """Round `number` to 12 significant digits, so that the 0.3 of a range equals the 0.3 that a user types."""
    return float(f"{number:.12g}")


def _to_bounded_list(key: str, value: Any) -> list[Any]:
    """Convert `value`, a scalar, sequence or array, to a list of 1 to `MAX_AXIS_LENGTH` values of `key`."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    values = list(value[: MAX_AXIS_LENGTH + 1]) if isinstance(value, list | tuple | range) else [value]
    if not 1 <= len(values) <= MAX_AXIS_LENGTH:
        raise InputError(f"{key} should have from 1 to {MAX_AXIS_LENGTH:,} values.")
    return values


@lru_cache(maxsize=64)
def _get_type_adapter(annotation: Any) -> TypeAdapter[Any]:
    return TypeAdapter(annotation)


def _validate_values(key: str, values: list[Any], annotation: Any) -> list[Any]:
    adapter = _get_type_adapter(annotation)
    try:
        return [adapter.validate_python(value) for value in values]
    except ValidationError as error:
        raise InputError(f"{key} {format_validation_error(error)}") from None


def _check_distinct(key: str, values: Iterable[Any]) -> None:
    """Raise an `InputError` that names `key` if `values` has a duplicate."""
    seen = set()
    for value in values:
        if value in seen:
            raise InputError(f"{key} lists {value} twice. Keep one.")
        seen.add(value)

"""`Component`, the base class of every named choice in a study, and the types of its options."""

import hashlib
import json
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from gms_hpc.core.formatting import format_label
from gms_hpc.core.lazy_registry import LazyRegistry
from gms_hpc.errors import InputError, build_unknown_name_error

# A label shows a digest in place of inline data whose text is longer than this.
_MAX_INLINE_DATA_LENGTH = 40


def _reject_boolean(value: Any) -> Any:
    """Raise if `value` is a Boolean, which pydantic would convert to 0 or 1."""
    if isinstance(value, bool):
        raise ValueError("should be a number")
    return value


def to_list(value: Any) -> list[Any]:
    """Convert `value` to a list. None gives an empty list, and a scalar, string or mapping a list of one."""
    if value is None:
        return []
    if isinstance(value, Iterable) and not isinstance(value, str | Mapping):
        return list(value)
    return [value]


# A component as a user gives it: a name, a mapping of the name and options, or a function.
Choice = str | Mapping[str, Any] | Callable[..., Any]
# A finite float.
Number = Annotated[float, BeforeValidator(_reject_boolean), Field(allow_inf_nan=False)]
Count = Annotated[int, BeforeValidator(_reject_boolean)]
# A significance level.
Level = Annotated[Number, Field(ge=1e-12, lt=1)]


class Component(BaseModel):
    """A named choice in a study: a graph family, generator, distribution, target, network, procedure or metric.

    Defining a subclass with a `name` registers it under its `kind`. Its fields are its options,
    and the first line of its docstring is its line in `gms-hpc list`.
    """

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True)

    # The component classes, by kind and then by name. A rank that only unpickles components imports no others.
    registry: ClassVar[LazyRegistry[dict[str, type[Component]]]] = LazyRegistry()
    # By kind, the class that wraps a user's function as a component.
    plugin_adapters: ClassVar[LazyRegistry[Any]] = LazyRegistry()
    # By kind, the function that makes one component of a sweep and its `tuning`.
    sweep_tuners: ClassVar[LazyRegistry[Any]] = LazyRegistry()
    kind: ClassVar[str]
    name: ClassVar[str]
    # What others call it. Such a name is answered with a pointer to `name`.
    synonyms: ClassVar[tuple[str, ...]] = ()
    # Options that hold data or a path. A list there is one value, and is not expanded into several components.
    data_options: ClassVar[tuple[str, ...]] = ()
    # Other options whose list or mapping is not expanded.
    list_options: ClassVar[tuple[str, ...]] = ()
    # Whether a draw or a fit can fail with any options. See `is_fallible`.
    can_fail: ClassVar[bool] = False
    # Whether the component wraps a user's function.
    is_plugin: ClassVar[bool] = False

    _custom_label: str | None = None
    _varying_options: tuple[str, ...] = ()
    _swept_options: tuple[str, ...] = ()
    _label_digit_count: int = 4

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        if not isinstance(vars(cls).get("name"), str):
            return
        if cls.__module__.startswith("gms_hpc."):
            classes = cls.registry.loaded.get(cls.kind, {}) | {cls.name: cls}
            # Sorted, so that the order of imports does not show.
            cls.registry[cls.kind] = dict(sorted(classes.items(), key=lambda item: item[1].__module__))
        else:  # The built-in classes are imported first, so that none replaces this one later.
            cls.registry.setdefault(cls.kind, {})[cls.name] = cls

    @classmethod
    def find_class(cls, name: object) -> type[Self]:
        """Return the subclass that is registered as `name`, ignoring case, or raise `InputError`."""
        subclasses = {key: subclass for key, subclass in cls.registry[cls.kind].items() if issubclass(subclass, cls)}
        for registered_name, subclass in subclasses.items():
            if registered_name.lower() == str(name).strip().lower():
                return subclass
        if re.fullmatch(r"\w+(\.\w+)+", str(name)):
            raise InputError(f"unknown {cls.kind} '{name}'. A function of your own is written as module:function.")
        synonyms = {
            synonym: registered_name
            for registered_name, subclass in subclasses.items()
            for synonym in (subclass.__name__, *subclass.synonyms)
        }
        raise build_unknown_name_error(cls.kind, name, subclasses, synonyms)

    @classmethod
    def normalize_choice(cls, choice: Any) -> Any:
        """Convert `choice` to its form in a study file, if it is a Python object that this kind accepts."""
        return choice

    @classmethod
    def list_text_options(cls) -> set[str]:
        """Return the options that take names or paths, and no Boolean or float. YAML must not convert their values."""
        return {
            option
            for option, field in cls.model_fields.items()
            if _contains_type(field.annotation, str, Path, Any) and not _contains_type(field.annotation, bool, float)
        }

    @classmethod
    def from_options(cls, options: Mapping[str, Any], name: str | None = None, study_directory: Path = Path()) -> Self:
        """Create a component from `options`, or raise an `InputError` that starts with `name` or else `cls.name`.

        The plug-ins among its `nested_components` are looked for in `study_directory`.
        """
        for option in options:
            if option not in cls.model_fields:
                raise build_unknown_name_error(f"{cls.name} option", option, cls.model_fields)
        try:
            return cls.model_validate(options, context=study_directory)
        except ValidationError as error:
            raise InputError(f"{name or cls.name}: {format_validation_error(error)}") from None

    @classmethod
    def create_and_load(cls, options: Mapping[str, Any], study_directory: Path) -> Self:
        """Create a component from `options`, and read the files that they name, relative to `study_directory`."""
        component = cls.from_options(options, study_directory=study_directory)
        component.load_inputs(study_directory)
        return component

    @classmethod
    def get_class_summary(cls) -> str:
        """Return the first line of the class's docstring."""
        return (cls.__doc__ or "").partition("\n")[0]

    def get_description(self) -> str:
        """Return the one-line description of this component that the result file records."""
        return self.get_class_summary()

    def build_metadata(self) -> dict[str, Any]:
        """Return this component's entry in the result file's header, so that readers never need the study.

        The keys are part of the file format.
        """
        return {
            "written": self.get_given_options(),
            "shown": self.get_label_parts(),
            "swept": self.swept_options,
            "curve": self.sweep_key,
            "summary": self.get_description(),
            "can_fail": self.is_fallible,
            "revisions": self.revisions(),
        }

    def load_inputs(self, study_directory: Path) -> None:
        """Read and validate the data that the options name, relative to `study_directory`. Runs once, on rank 0."""

    def list_input_paths(self, study_directory: Path) -> list[Path]:
        """Return the files that this component reads, resolved against `study_directory`. No output may replace one."""
        values = [getattr(self, option) for option in self.data_options]
        paths = [study_directory / value.expanduser() for value in values if isinstance(value, Path)]
        return paths + [path for nested in self.nested_components for path in nested.list_input_paths(study_directory)]

    def serialize_inputs(self) -> bytes:
        """Return the data that `load_inputs` read as bytes, so that a resumed run can detect a change."""
        return b"".join(nested.serialize_inputs() for nested in self.nested_components)

    @property
    def nested_components(self) -> tuple[Component, ...]:
        """The components that its options hold, such as transforms."""
        return ()

    @property
    def has_plugin(self) -> bool:
        """Whether it or one of its `nested_components` wraps a user's function."""
        return self.is_plugin or any(nested.has_plugin for nested in self.nested_components)

    def revisions(self) -> dict[str, int]:
        """Return how many releases changed this component's numbers, by metric name or under `ALL_METRICS`.

        No result file may mix two revisions.
        """
        return {}

    @property
    def is_fallible(self) -> bool:
        """Whether a draw or a fit can fail with these options, in which case summaries count the failures."""
        return self.can_fail or any(nested.is_fallible for nested in self.nested_components)

    def get_given_options(self) -> dict[str, Any]:
        """Return the name and the options that the user set, as JSON values."""
        return {"name": self.name, **self.model_dump(mode="json", exclude_unset=True)}

    def get_effective_options(self) -> dict[str, Any]:
        """Return the name and the sorted options that differ from their defaults, except `data_options`.

        Defaults are omitted so that adding an option to a class changes no random stream.
        """
        options = self.model_dump(mode="json", exclude=set(self.data_options), exclude_defaults=True)
        return {"name": self.get_given_options()["name"], **dict(sorted(options.items()))}

    def set_display_options(
        self, custom_label: str | None, varying_options: Iterable[str], swept_options: Iterable[str]
    ) -> Self:
        """Record how the study's entry for this component was written, and return the component.

        A `custom_label` replaces the name, and is followed only by the entry's `varying_options`, which list several
        values, and by its `swept_options`.
        """
        self._custom_label = custom_label
        self._varying_options = tuple(varying_options) if custom_label else ()
        self._swept_options = tuple(swept_options)
        return self

    def use_full_precision_label(self) -> None:
        """Show 12 significant digits in `label`, to distinguish components whose rounded labels are equal."""
        self._label_digit_count = 12

    @property
    def custom_label(self) -> str | None:
        """The `label` in the study's entry for this component, if it has one."""
        return self._custom_label

    @property
    def swept_options(self) -> tuple[str, ...]:
        """The options under `sweep` in the study's entry for this component."""
        return self._swept_options

    def get_label_parts(self) -> dict[str, Any]:
        """Return the name and the option values that `label` shows, with long numbers, paths and data shortened."""
        parts = {
            option: _round_for_label(value, self._label_digit_count)
            for option, value in self.get_given_options().items()
        }
        if self._custom_label is not None:
            shown_options = (*self._varying_options, *self._swept_options)
            return {"name": self._custom_label} | {option: parts[option] for option in shown_options}
        for option in self.data_options:
            value = getattr(self, option)
            if isinstance(value, list) and len(str(value)) > _MAX_INLINE_DATA_LENGTH:
                parts[option] = _compute_digest(json.dumps(value).encode())
            elif isinstance(value, Path) and value.is_absolute():
                parts[option] = value.name
        return parts

    def to_config(self) -> dict[str, Any]:
        """Return the entry of a study file that gives this one component, with the same label."""
        config = self.get_given_options()
        if self._swept_options:
            config["sweep"] = {option: [config.pop(option)] for option in self._swept_options}
        if self._custom_label is not None:
            config["label"] = format_label(_omit_keys(self.get_label_parts(), self._swept_options))
        return config

    def to_short_config(self) -> Any:
        """Return `to_config`, or only the label if it has no options."""
        config = self.to_config()
        return config if len(config) > 1 else self.label

    @property
    def label(self) -> str:
        """The coordinate in result files, such as `student(dof=3)`."""
        return format_label(self.get_label_parts())

    @property
    def stream_key(self) -> str:
        """The text that is hashed into the seeds of random streams."""
        return format_label(self.get_effective_options())

    @property
    def sweep_key(self) -> str | None:
        """A text that all components of one sweep share, or None if no option is swept."""
        if not self._swept_options:
            return None
        fixed_options = _omit_keys(self.get_effective_options(), self._swept_options)
        return f"{format_label(fixed_options)} over {', '.join(self._swept_options)}"

    @property
    def identity(self) -> str:
        """A text that is equal for two components only if they give the same numbers."""
        inputs = self.serialize_inputs()
        return f"{self.stream_key} with contents {_compute_digest(inputs)}" if inputs else self.stream_key


def register_components(package: str, kind: str) -> None:
    """Have the first lookup of a `kind` import every module of `package`. A new component needs only its own file."""
    Component.registry.defer_import(package, kind)


def format_validation_error(error: ValidationError) -> str:
    """Format the first problem in pydantic's `error` as a message with the field, its constraint and its value."""
    details = error.errors()[0]
    cause = details.get("ctx", {}).get("error")
    if isinstance(cause, InputError):
        return str(cause)  # It is a complete message, whereas a ValueError is a constraint: "should be a number".
    field = str(details["loc"][0]) if details["loc"] else ""
    if details["type"] == "missing":
        return f"'{field}' is required. Add '{field}: VALUE'."
    constraint = details["msg"].removeprefix("Value error, ").removeprefix("Input ").split(", unable to")[0]
    value = details["input"]
    hint = ""
    if isinstance(value, str) and "," in value:
        hint = " Write decimals with a point, and a list in brackets: [0.1, 0.5]."
    return f"{field} {constraint}, not {value!r:.60}.{hint}".strip()


def _contains_type(annotation: Any, *types: Any) -> bool:
    """Return whether `annotation` is one of `types`, or has one among its arguments at any depth."""
    return annotation in types or any(_contains_type(argument, *types) for argument in get_args(annotation))


def _round_for_label(value: Any, digit_count: int) -> Any:
    """Round `value` to `digit_count` significant digits if it is a float with more than 9.

    Such a float comes from a range. One that a user typed has fewer digits, and keeps them all.
    """
    is_from_range = isinstance(value, float) and float(f"{value:.9g}") != value
    return float(f"{value:.{digit_count}g}") if is_from_range else value


def _omit_keys(mapping: Mapping[str, Any], keys: tuple[str, ...]) -> dict[str, Any]:
    return {key: value for key, value in mapping.items() if key not in keys}


def _compute_digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:8]

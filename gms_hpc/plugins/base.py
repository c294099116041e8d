"""The base class of all plug-ins: loading the function, calling it, and classifying its exceptions."""

import contextlib
import copy
import inspect
import json
import random
import sys
import traceback
import warnings
import zlib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Annotated, Any, ClassVar, Self

import numpy as np
from pydantic import BeforeValidator, Field, JsonValue, PrivateAttr

from gms_hpc.core.arrays import Floats, Rng
from gms_hpc.core.component import Component, to_list
from gms_hpc.errors import Failure, InputError, PluginCrashError, PluginError, build_unknown_name_error
from gms_hpc.plugins.estimator import fit_estimator, is_estimator
from gms_hpc.plugins.fingerprint import LiveFingerprint
from gms_hpc.plugins.introspection import KeywordParameters, format_reference, get_keyword_parameters, get_signature
from gms_hpc.plugins.loader import (
    UserCode,
    add_files,
    find_live_function,
    load_function,
    read_live_code,
    read_user_code,
)
from gms_hpc.plugins.pools import bind_in_main, fork_seeded_workers
from gms_hpc.plugins.r.function import RError, RFunction, is_r_reference
from gms_hpc.plugins.sources import is_user_file
from gms_hpc.plugins.validation import to_dense
from gms_hpc.selection.preprocessing.base import PreprocessingOptions

# An option with one of these names goes to the function, and not to the adapter, if the function has that parameter.
_OVERRIDABLE_FIELDS = {"files", "keeps_covariance", *PreprocessingOptions.model_fields}
_MAX_FILE_CHECKSUMS = 50


class Plugin(Component):
    """A component that calls a user's function. Each subclass adapts it to one kind of component."""

    can_fail: ClassVar[bool] = True
    is_plugin: ClassVar[bool] = True
    # The arguments that precede the options in each call.
    positional_parameters: ClassVar[tuple[str, ...]]
    # The keyword arguments that the function gets only if it declares them.
    optional_parameters: ClassVar[tuple[str, ...]] = ()
    function: str
    options: dict[str, JsonValue]
    # Other files that the function reads. Their contents are part of its fingerprint.
    files: Annotated[list[Path], BeforeValidator(to_list)] = Field([])
    _code: UserCode
    # Those of `positional_parameters`, or of an alternative, that this function takes.
    _positional_parameters: tuple[str, ...]
    # The object that is pickled for other ranks, or None if each rank loads `function` from `_code`.
    _function_object: Callable[..., Any] | None = None
    # The optional parameters that the function declares and that no option sets.
    _declared_parameters: tuple[str, ...] = ()
    # On a rank that has unpickled `_function_object`: its copies of the main script's functions and classes.
    _main_definitions: dict[str, Any] = PrivateAttr(default_factory=dict)

    @classmethod
    def from_function(cls, function: Any, options: dict[str, Any], study_directory: Path) -> Self:
        """Load and validate `function`, which is a callable, an estimator or a reference such as `module:name`.

        The `options` that are fields of this class configure the adapter, and the function gets the others.
        Modules and files are relative to `study_directory`.
        """
        reference, function_object, code = _resolve_function(function, options, study_directory)
        loaded_function = _load_callable(reference, function_object, code)
        if is_estimator(loaded_function) and cls.kind != "procedure":
            raise InputError(f"{reference} is an estimator, so list it under 'procedure', not under '{cls.kind}'.")
        positional_parameters = cls._get_positional_parameters(loaded_function, options)
        parameters = get_keyword_parameters(loaded_function, len(positional_parameters))
        adapter_options, function_options = cls._split_options(options, parameters.names)
        plugin = cls.from_options(
            {"function": reference, "options": function_options, **adapter_options}, reference, study_directory
        )
        plugin._positional_parameters = positional_parameters
        plugin._function_object = function_object
        if not is_estimator(loaded_function):  # An estimator's `alpha` is its penalty.
            plugin._declared_parameters = tuple(
                name
                for name in cls._get_optional_parameters(loaded_function)
                if name in parameters.names and name not in function_options
            )
        try:
            plugin._code = add_files(code, [study_directory / path.expanduser() for path in plugin.files])
        except OSError as error:
            raise InputError(f"{reference}: cannot read {error.filename}: {error.strerror}.") from None
        plugin._validate_signature(loaded_function, parameters)
        return plugin

    @classmethod
    def has_parameter(cls, function: Any, name: str, options: dict[str, Any], study_directory: Path) -> bool:
        """Return whether `function` declares the parameter `name`. The other parameters are as in `from_function`."""
        loaded_function = _load_callable(*_resolve_function(function, options, study_directory))
        return name in get_keyword_parameters(loaded_function, len(cls.positional_parameters)).names

    @classmethod
    def _get_positional_parameters(cls, function: Any, options: dict[str, Any]) -> tuple[str, ...]:
        """Return the names of the arguments that precede `options` in each call of `function`."""
        return cls.positional_parameters

    @classmethod
    def _split_options(
        cls, options: dict[str, Any], parameter_names: list[str]
    ) -> tuple[dict[str, Any], dict[str, Any]]:
        """Split `options` into those of the adapter and those of a function that has `parameter_names`."""
        overridden_fields = _OVERRIDABLE_FIELDS & set(parameter_names)
        adapter_fields = cls.model_fields.keys() - {"function", "options"} - overridden_fields
        adapter_options, function_options = {}, {}
        for name, value in options.items():
            if name in adapter_fields:
                adapter_options[name] = value
            else:
                function_options[name] = value.tolist() if isinstance(value, np.generic) else value
        return adapter_options, function_options

    @classmethod
    def _get_optional_parameters(cls, function: Any) -> tuple[str, ...]:
        """Return the names of the keyword arguments that this adapter can supply to `function`."""
        return cls.optional_parameters

    def __setstate__(self, state: dict[Any, Any]) -> None:
        super().__setstate__(state)
        if self._function_object is not None:
            self._main_definitions = LiveFingerprint(self._function_object).get_main_definitions()

    def _validate_signature(self, function: Any, parameters: KeywordParameters) -> None:
        """Raise `InputError` unless `function`, with its keyword `parameters`, accepts the arguments and options."""
        if isinstance(function, RFunction) or is_estimator(function):
            unknown_options = [option for option in self.options if option not in parameters.names]
            if unknown_options and not parameters.accepts_others:
                raise build_unknown_name_error(f"{self.function} option", unknown_options[0], parameters.names)
        elif signature := get_signature(function):
            try:
                signature.bind(*self._positional_parameters, **dict.fromkeys(self._declared_parameters), **self.options)
            except TypeError as error:
                arguments = ", ".join([*self._positional_parameters, *(f"{option}=..." for option in self.options)])
                raise InputError(f"{self.function} cannot be called with ({arguments}): {error}.") from None

    @property
    def name(self) -> str:  # type: ignore[override]
        """The reference to the function, such as `module:name`."""
        return self.function

    def __hash__(self) -> int:
        return hash(self.function)

    def _get_callable(self) -> Callable[..., Any]:
        return _load_callable(self.function, self._function_object, self._code)

    def get_description(self) -> str:
        """Return the first line of the function's docstring."""
        function = self._get_callable()
        if isinstance(function, partial):  # Its docstring is that of the class `partial`.
            function = function.func
        return (inspect.getdoc(function) or f"The function {self.function}.").splitlines()[0]

    def build_metadata(self) -> dict[str, Any]:
        """Return the entry for a result file's header, which also has the checksums of the dependencies."""
        return super().build_metadata() | {"is_own": True, "parts": self.get_dependency_checksums()}

    def get_dependency_checksums(self) -> dict[str, str]:
        """Return each file's CRC-32 and each R package's version, so that an error can name the one that changed."""
        paths = self._code.files[:_MAX_FILE_CHECKSUMS]
        checksums = {path.name: f"{zlib.crc32(path.read_bytes()):08x}" for path in paths}
        if isinstance(self._function_object, RFunction):
            for package, version in self._function_object.package_versions.items():
                checksums[f"R's package {package}"] = version
        return checksums

    def list_input_paths(self, study_directory: Path) -> list[Path]:
        """Return the source and data files of the function. They are already resolved against `study_directory`."""
        return [*self._code.files, *super().list_input_paths(study_directory)]

    def serialize_inputs(self) -> bytes:
        """Return the fingerprint: all the code and data that can change the function's results."""
        return self._code.fingerprint + super().serialize_inputs()

    def _get_adapter_options(self) -> dict[str, Any]:
        return self.model_dump(mode="json", exclude={"function", "options"}, exclude_defaults=True)

    def get_given_options(self) -> dict[str, Any]:
        """Return the name, the adapter's options and the function's options, as a study file has them."""
        return {"name": self.function, **self._get_adapter_options(), **self.options}

    def get_effective_options(self) -> dict[str, Any]:
        """Return the name and all options, with the function's options sorted and in canonical JSON."""
        options = {option: json.dumps(self.options[option], sort_keys=True) for option in sorted(self.options)}
        return {"name": self.function, **self._get_adapter_options(), **options}

    def call_function(self, rng: Rng, *arguments: Any, **optional_arguments: Any) -> Any:
        """Call the function with `arguments`, and return its result, or a `Failure` if it raises or does not converge.

        It also gets those of `rng` and `optional_arguments` that it declares, and a copy of its options, so that no
        call can affect the next. The global random generators are seeded from `rng`.
        """
        function = self._get_callable()
        if is_estimator(function):
            function = partial(fit_estimator, function)
        optional_arguments["rng"] = rng
        keywords = {name: optional_arguments[name] for name in self._declared_parameters}
        previous_module_count = len(sys.modules)
        seed = int(rng.integers(2**32))
        try:
            with (
                _seed_global_generators(seed),
                fork_seeded_workers(seed),
                bind_in_main(self._main_definitions),
                warnings.catch_warnings(record=True) as caught_warnings,
            ):
                warnings.simplefilter("always")
                result = function(*arguments, **keywords, **copy.deepcopy(self.options))
        except PluginCrashError, PluginError:
            raise
        except RError as error:
            return Failure.from_traceback(f"R says: {error}", error.traceback)
        except Exception as error:
            reason = f"{type(error).__name__}: {error}"
            if isinstance(error, ImportError) or type(error) is NameError:  # No sample can cause these.
                raise PluginError(f"{self.label} is broken: {reason}.") from None
            return Failure.from_traceback(reason, _format_callee_traceback(error))
        if len(sys.modules) > previous_module_count:
            self._validate_imports(list(sys.modules.values())[previous_module_count:])
        for warning in caught_warnings:
            if "Convergence" in warning.category.__name__:
                return Failure(f"{warning.category.__name__}: {warning.message}")
        return result

    def _validate_imports(self, modules: list[Any]) -> None:
        """Raise `InputError` if the `modules` that a call imported include a user's file outside the fingerprint.

        A function can import a module in ways that static analysis does not find.
        """
        fingerprinted_paths = {path.resolve() for path in self._code.files}
        for module in modules:
            path = getattr(module, "__file__", None)
            if path and is_user_file(path) and Path(path).resolve() not in fingerprinted_paths:
                raise InputError(
                    f"{self.label} imports {path} only when it is called, so an edit there would not be detected. "
                    "Import it at the top of the module, or name it in the option 'files'."
                )

    def convert_to_array(self, result: Any, *shapes: tuple[int, ...], qualifier: str = "") -> Floats:
        """Copy the function's `result` to a float array. Raise `InputError` unless it has one of the `shapes`.

        The message names the first shape, followed by `qualifier`, such as " of scores".
        """
        actual = f"a {type(result).__name__}"
        with contextlib.suppress(TypeError, ValueError):
            array = np.array(to_dense(result), float)
            if array.shape in shapes:
                return array
            if array.shape:
                actual = f"an array of shape {array.shape}"
        row_count, column_count = shapes[0]
        raise InputError(
            f"{self.label} should return a {row_count} × {column_count} matrix{qualifier}, but returned {actual}."
        )


def _resolve_function(function: Any, options: dict[str, Any], study_directory: Path) -> tuple[str, Any, UserCode]:
    """Return the reference to `function`, the object to pickle or None if each rank is to load it, and its code.

    An R function may source the "files" in `options`, which are relative to `study_directory`.
    """
    reference = function if isinstance(function, str) else format_reference(function)
    if is_r_reference(function):
        declared_paths = [study_directory / Path(str(path)).expanduser() for path in to_list(options.get("files"))]
        r_function = RFunction(function, study_directory, declared_paths)
        return reference, r_function, UserCode(study_directory, (), r_function.fingerprint, r_function.files)
    function_object = find_live_function(function) if isinstance(function, str) else function
    if function_object is None:
        return reference, None, read_user_code(reference, study_directory)
    return reference, function_object, read_live_code(function_object, study_directory)


def _load_callable(reference: str, function_object: Any, code: UserCode) -> Any:
    """Return `function_object`, or if that is None, load `reference` from `code`."""
    return load_function(reference, code) if function_object is None else function_object


def _format_callee_traceback(error: Exception) -> str:
    """Format the traceback of `error` without the frame that caught it."""
    assert error.__traceback__
    return "".join(traceback.format_exception(type(error), error, error.__traceback__.tb_next))


@contextlib.contextmanager
def _seed_global_generators(seed: int) -> Iterator[None]:
    """Seed `random` and `numpy.random` with `seed` within the block, so that any rank draws the same numbers."""
    python_state = random.getstate()
    numpy_state = np.random.get_state()  # noqa: NPY002
    random.seed(seed)
    np.random.seed(seed)  # noqa: NPY002
    try:
        yield
    finally:
        random.setstate(python_state)
        np.random.set_state(numpy_state)  # noqa: NPY002

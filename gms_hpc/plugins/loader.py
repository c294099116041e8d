"""Loading `module:function`, so that the code that runs is the code that the result file records."""

import ast
import contextlib
import functools
import importlib
import importlib.abc
import importlib.util
import sys
from collections.abc import Iterable, Iterator
from importlib.machinery import ModuleSpec
from pathlib import Path
from typing import Any, NamedTuple

from gms_hpc.errors import InputError
from gms_hpc.plugins.estimator import is_estimator
from gms_hpc.plugins.fingerprint import LiveFingerprint, extract_reachable_code
from gms_hpc.plugins.sources import find_reachable_files, list_imported_names

# The name and the source of each module, starting with the one that defines the function.
type ModuleSources = tuple[tuple[str, bytes], ...]

# The source of each module that Python imports normally, as it was when this process first read it.
_initial_sources: dict[Path, bytes] = {}


class UserCode(NamedTuple):
    """The code of a plug-in, as rank 0 read it."""

    study_directory: Path
    # The modules in the study's directory. Every rank executes this text.
    modules: ModuleSources
    # All the code and data that can change the function's results.
    fingerprint: bytes
    # The files that the fingerprint covers.
    files: tuple[Path, ...] = ()


def read_user_code(reference: str, study_directory: Path) -> UserCode:
    """Read the code of `reference`, whose module is in `study_directory` or else importable.

    For an importable module, every source file of its top-level package is part of the fingerprint.
    """
    module_name, _, attribute_path = reference.partition(":")
    with _guard_import(reference, study_directory):
        local_path = study_directory / f"{module_name}.py"
        if local_path.is_file():
            return _read_local_code(local_path, attribute_path.partition(".")[0])
        package_name = importlib.import_module(module_name).__name__.partition(".")[0]
        paths = [*_list_package_files(sys.modules[package_name]), *find_reachable_files([module_name])]
        return add_files(UserCode(study_directory, (), b""), paths)


def _list_package_files(package: Any) -> list[Path]:
    """Return the source files of the top-level `package`, which may be a single module."""
    paths = []
    for directory in getattr(package, "__path__", ()):
        paths += sorted(Path(directory).rglob("*.py"))
    if not paths and getattr(package, "__file__", None):
        return [Path(package.__file__)]
    return paths


def _read_local_code(path: Path, function_name: str) -> UserCode:
    """Read and execute the module at `path`, in the study's directory, with the modules there that it imports.

    The fingerprint has only the part of `path` that `function_name` reaches, and the whole of every other file.
    """
    directory = path.parent
    sources = {path.stem: path.read_bytes()}
    reachable_code = extract_reachable_code(ast.parse(sources[path.stem], path), function_name)
    imported_names = list_imported_names(reachable_code)
    fingerprint = ast.unparse(reachable_code).encode()
    pending_names = list(imported_names)
    while pending_names:
        module_name = pending_names.pop().partition(".")[0]
        module_path = directory / f"{module_name}.py"
        if module_name not in sources and module_name.isidentifier() and module_path.is_file():
            sources[module_name] = module_path.read_bytes()
            fingerprint += sources[module_name]
            pending_names += list_imported_names(ast.parse(sources[module_name], module_path))
    paths = tuple(directory / f"{module_name}.py" for module_name in sources)
    code = UserCode(directory, tuple(sources.items()), fingerprint, paths)
    # The module may extend sys.path, which determines the files that its imports resolve to.
    _IMPORTER.execute_modules(directory, code.modules)
    return add_files(code, find_reachable_files(imported_names))


def read_live_code(function: Any, study_directory: Path) -> UserCode:
    """Fingerprint the object `function`, and the user's files that it reaches, for a study in `study_directory`."""
    fingerprint = LiveFingerprint(function)
    code = UserCode(study_directory, (), fingerprint.contents)
    return add_files(code, find_reachable_files(fingerprint.module_names))


def add_files(code: UserCode, paths: Iterable[Path]) -> UserCode:
    """Return `code` with the whole contents of each new file in `paths` appended to its fingerprint."""
    new_paths = [path for path in dict.fromkeys(paths) if path not in code.files]
    contents = b"".join(map(_read_unmodified_file, new_paths))
    return code._replace(fingerprint=code.fingerprint + contents, files=(*code.files, *new_paths))


def _read_unmodified_file(path: Path) -> bytes:
    """Read `path`. Raise `InputError` if it is a module of which this process may have imported an older version."""
    contents = path.read_bytes()
    if path.suffix == ".py" and _initial_sources.setdefault(path, contents) != contents:
        raise InputError(f"{path} has changed since Python imported it. Restart Python.")
    return contents


def find_live_function(reference: str) -> Any:
    """Return the function `reference` if it is in a running script or notebook, which can redefine it, or else None."""
    module_name, _, attribute_path = reference.partition(":")
    is_loaded_without_file = module_name in sys.modules and not getattr(sys.modules[module_name], "__file__", None)
    if module_name != "__main__" and not is_loaded_without_file:
        return None
    with _guard_import(reference, Path.cwd()):
        return functools.reduce(getattr, attribute_path.split("."), sys.modules[module_name])


@functools.cache
def load_function(reference: str, code: UserCode) -> Any:
    """Return the function or estimator `reference`, from the sources in `code` if it has any, or else by importing."""
    module_name, _, attribute_path = reference.partition(":")
    with _guard_import(reference, code.study_directory):
        if code.modules:
            module = _IMPORTER.execute_modules(code.study_directory, code.modules)
        else:
            module = importlib.import_module(module_name)
        function = functools.reduce(getattr, attribute_path.split("."), module)
    if not (callable(function) or is_estimator(function)):
        raise InputError(f"{reference} should be a function, not a {type(function).__name__}.")
    return function


class _RecordedSourceImporter(importlib.abc.MetaPathFinder, importlib.abc.SourceLoader):  # type: ignore[misc]
    """Imports the sources that rank 0 read. A normal import could return an older version, or another study's."""

    def __init__(self) -> None:
        self._paths_by_name: dict[str, str] = {}
        self._sources_by_path: dict[str, bytes] = {}

    @functools.cache  # noqa: B019 - the only instance lives as long as the process
    def execute_modules(self, directory: Path, modules: ModuleSources) -> Any:
        """Make `modules` importable as files in `directory`, and then execute and return the first."""
        if self not in sys.meta_path:
            sys.meta_path.insert(0, self)
        for name, source in modules:
            path = str(directory / f"{name}.py")
            loaded_path = getattr(sys.modules.get(name), "__file__", None)
            if loaded_path in (path, self._paths_by_name.get(name, path)):
                del sys.modules[name]
            self._paths_by_name[name] = path
            self._sources_by_path[path] = source
        name = modules[0][0]
        module = importlib.util.module_from_spec(self.find_spec(name))  # type: ignore[arg-type]
        sys.modules.setdefault(name, module)  # A library of the same name is not replaced.
        self.exec_module(module)
        return module

    def find_spec(self, fullname: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        """Return a spec for the module `fullname` if its source is recorded."""
        if fullname not in self._paths_by_name:
            return None
        return importlib.util.spec_from_file_location(fullname, self._paths_by_name[fullname], loader=self)

    def get_filename(self, fullname: str) -> str:
        """Return the path of the module `fullname`."""
        return self._paths_by_name[fullname]

    def get_data(self, path: str) -> bytes:
        """Return the recorded source of `path`."""
        return self._sources_by_path[path]


_IMPORTER = _RecordedSourceImporter()


@contextlib.contextmanager
def _guard_import(reference: str, directory: Path) -> Iterator[None]:
    """Put `directory` first on `sys.path` within the block, and report exceptions as errors in loading `reference`."""
    sys.path.insert(0, str(directory))
    importlib.invalidate_caches()
    try:
        yield
    except InputError:
        raise
    except (Exception, SystemExit) as error:
        raise InputError(
            f"cannot import {reference}: {type(error).__name__}: {error}. "
            "The module must be installed, or be in the directory of the study file."
        ) from None
    finally:
        # The directory stays on the path for the module's later imports, but last, so that it shadows nothing.
        sys.path.remove(str(directory))
        if str(directory) not in sys.path:
            sys.path.append(str(directory))

"""Fingerprints of users' functions, by which a resumed run detects each edit that can change results, and no other.

Result files record a hash of the fingerprint. Any change to its bytes makes existing files impossible to resume.
"""

import ast
import dis
import functools
import hashlib
import inspect
import io
import itertools
import pickle
import secrets
import sys
from collections.abc import Iterator
from pathlib import Path
from types import CellType, CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np

from gms_hpc.plugins.sources import is_user_file

_SCALAR_TYPES = str | bytes | int | float | complex | Path | np.generic | None
# Deferred annotations are a function whose closure holds the class's namespace, which cannot be pickled.
_ANNOTATION_FUNCTIONS = ("__annotate__", "__annotate_func__")
# With these, code can reach a definition without naming it.
_REFLECTION_BUILTINS = {"globals", "vars", "eval", "exec", "getattr"}
# A fingerprint names the module of each library function that it refers to. Those of the public calls are fixed at the
# names that existing result files have hashed, so that moving a call does not change any fingerprint.
_FROZEN_MODULE_NAMES = {
    "generate": "gms_hpc.running.generate",
    "load": "gms_hpc.store.format.dataset",
    "merge": "gms_hpc.store.growing.merge",
    "plot": "gms_hpc.reporting.figures.plot",
    "power": "gms_hpc.observed.power.call",
    "read_table": "gms_hpc.tables.reading",
    "replay": "gms_hpc.running.replay",
    "report": "gms_hpc.reporting.page.report",
    "run": "gms_hpc.running.runner",
    "select": "gms_hpc.observed.select.call",
    "summarize": "gms_hpc.reporting.summary.means",
}


def extract_reachable_code(module: ast.Module, function_name: str) -> ast.Module:
    """Return `module` without the undecorated functions and the imports that `function_name` cannot reach.

    Every other statement runs on import, so it is kept, with all that it refers to.
    """
    bound_names = {statement: _get_bound_names(statement) for statement in module.body}
    used_names = {function_name}
    reachable: set[ast.stmt] = set()
    while not used_names & _REFLECTION_BUILTINS:
        required = {statement for statement, names in bound_names.items() if names is None or names & used_names}
        if required == reachable:
            return ast.Module([statement for statement in module.body if statement in reachable], [])
        for statement in required - reachable:
            used_names.update(_iterate_referenced_names(statement))
        reachable = required
    return module


def _get_bound_names(statement: ast.stmt) -> set[str] | None:
    """Return the names that `statement` binds, or None if it may have other effects."""
    if isinstance(statement, ast.FunctionDef) and not statement.decorator_list:
        return {statement.name}
    if isinstance(statement, ast.Import | ast.ImportFrom) and statement.names[0].name != "*":
        return {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
    return None


def _iterate_referenced_names(statement: ast.stmt) -> Iterator[str]:
    """Yield the identifiers in `statement`, and its string literals, by which a function can also be looked up."""
    for node in ast.walk(statement):
        if isinstance(node, ast.Name):
            yield node.id
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            yield node.value


class LiveFingerprint:
    """The fingerprint of a function object: its bytecode, and the values and user code that it refers to.

    "Live" means that the object is passed from Python, or defined in a running script, and not read from a file.
    """

    def __init__(self, function: Any) -> None:
        self._visited: dict[int, Any] = {}
        # The names of the modules that it refers to or imports.
        self.module_names: list[str] = []
        self.contents = "\n".join(self._serialize_value(function)).encode()

    def get_main_definitions(self) -> dict[str, Any]:
        """Return the top-level functions and classes of `__main__` that the function refers to, by name."""
        definitions: dict[str, Any] = {}
        for value in filter(callable, self._visited.values()):
            name = getattr(value, "__qualname__", "")
            if name.isidentifier() and getattr(value, "__module__", None) == "__main__":
                definitions.setdefault(name, value)  # A decorator's wrapper precedes the function of the same name.
        return definitions

    def _serialize_value(self, value: Any) -> Iterator[str]:
        """Yield the lines of the fingerprint for `value`. An object that was visited before yields none."""
        if isinstance(value, _SCALAR_TYPES):
            yield repr(value)
        elif isinstance(value, tuple) and all(isinstance(item, _SCALAR_TYPES) for item in value):
            yield from map(repr, value)
        elif isinstance(value, ModuleType):
            self.module_names.append(value.__name__)
            yield value.__name__
        elif id(value) not in self._visited:
            self._visited[id(value)] = value
            dependencies = self._list_dependencies(value)
            if dependencies is None:
                yield self._hash_data(value)
            else:
                for dependency in dependencies:
                    yield from self._serialize_value(dependency)

    def _list_dependencies(self, value: Any) -> list[Any] | None:
        """Return the values that determine the behavior of `value` if it is code, or None if it is data."""
        if isinstance(value, CodeType):
            self.module_names += _list_bytecode_imports(value)
            return [value.co_code, *value.co_consts, value.co_names, value.co_varnames]
        if isinstance(value, functools.partial):
            return [value.func, *value.args, *itertools.chain(*value.keywords.items())]
        if isinstance(value, property):
            return [value.fget, value.fset]
        if not isinstance(value, FunctionType | type):
            return [value.__wrapped__] if callable(value) and hasattr(value, "__wrapped__") else None
        if value.__module__ != "__main__" and not _is_user_module(sys.modules.get(value.__module__)):
            return [_get_stable_module_name(value), value.__qualname__, getattr(value, "__wrapped__", None)]
        if isinstance(value, type):
            members = [member for name, member in vars(value).items() if not _is_generated_member(name, member)]
            return [*value.__bases__, *members]
        return _list_function_dependencies(value)

    def _hash_data(self, data: Any) -> str:
        """Return the SHA-256 of the pickle of `data`, which holds its whole state.

        Data that cannot be pickled gets a random value, and so counts as changed on every run.
        """

        def get_persistent_id(value: Any) -> str | None:
            if isinstance(value, set | frozenset):  # Their order differs from process to process.
                return repr(sorted(LiveFingerprint(item).contents for item in value))
            if isinstance(value, FunctionType | type | ModuleType | staticmethod | classmethod):
                return "\n".join(self._serialize_value(getattr(value, "__func__", value)))
            return None

        class Pickler(pickle.Pickler):
            persistent_id = staticmethod(get_persistent_id)

        buffer = io.BytesIO()
        try:
            Pickler(buffer, protocol=4).dump(data)
        except Exception:
            return secrets.token_hex()
        return hashlib.sha256(buffer.getbuffer()).hexdigest()


def _get_stable_module_name(definition: FunctionType | type) -> str:
    """Return the name of the module of the library function or class `definition`, as fingerprints record it."""
    if str(definition.__module__).startswith("gms_hpc."):
        return _FROZEN_MODULE_NAMES.get(definition.__qualname__, definition.__module__)
    return definition.__module__


def _list_function_dependencies(function: FunctionType) -> list[Any]:
    """Return the code, defaults and closure of `function`, and the name and value of each global that it uses."""
    names = _list_code_names(function.__code__)
    used_globals = {name: function.__globals__[name] for name in names if name in function.__globals__}
    # A script can set an attribute of one of its modules.
    for module in filter(_is_user_module, list(used_globals.values())):
        used_globals |= {f"{module.__name__}.{name}": vars(module)[name] for name in names if name in vars(module)}
    closure = [_get_cell_contents(cell) for cell in function.__closure__ or ()]
    defaults = function.__defaults__ or [None]
    return [function.__code__, *defaults, function.__kwdefaults__, *closure, *itertools.chain(*used_globals.items())]


def _is_generated_member(name: str, value: Any) -> bool:
    """Return whether Python or `dataclass` derives the class attribute `name`, with `value`, from the others."""
    if name in _ANNOTATION_FUNCTIONS or inspect.ismemberdescriptor(value):
        return True
    if name == "__pydantic_fields__":  # A pydantic model keeps its defaults only here.
        return False
    return name.startswith(("__", "_abc_")) and not isinstance(value, FunctionType)


def _get_cell_contents(cell: CellType) -> Any:
    try:
        return cell.cell_contents
    except ValueError:  # The enclosing function has not assigned the variable.
        return "<unassigned>"


def _list_code_names(code: CodeType) -> list[str]:
    """Return the global and attribute names in `code` and in its nested functions."""
    names = list(code.co_names)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names += _list_code_names(constant)
    return names


def _list_bytecode_imports(code: CodeType) -> list[str]:
    """Return the dotted names that `code` may import: each imported module, joined with each name in `code`."""
    instructions = dis.get_instructions(code)
    module_names = [instruction.argval for instruction in instructions if instruction.opname == "IMPORT_NAME"]
    return [f"{module_name}.{name}" for module_name in module_names for name in code.co_names]


def _is_user_module(value: Any) -> bool:
    return isinstance(value, ModuleType) and is_user_file(getattr(value, "__file__", None))

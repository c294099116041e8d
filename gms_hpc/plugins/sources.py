"""Static analysis of imports: which of a user's files a function can reach. It imports no module."""

import ast
import importlib.machinery
import importlib.util
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from pathlib import Path

_LIBRARY_DIRECTORIES = tuple(sysconfig.get_path(name) for name in ("stdlib", "platstdlib", "purelib", "platlib"))
# The directory gms_hpc. Its parent can hold a user's files, as a clone's jobs/ does.
_PACKAGE_DIRECTORY = Path(__file__).parents[1]


def is_user_file(path: str | Path | None) -> bool:
    """Return whether `path` is a file that belongs neither to Python, nor to an installed library, nor to gms-hpc."""
    if not path or "-packages/" in str(path):
        return False
    return not str(path).startswith((*_LIBRARY_DIRECTORIES, f"{_PACKAGE_DIRECTORY}/")) and Path(path).is_file()


def list_imported_names(tree: ast.AST, package: str = "") -> list[str]:
    """Return the dotted names that the code in `tree` may import. Relative imports are resolved in `package`.

    If the code imports dynamically, each of its string literals counts as a name.
    """
    names = []
    string_literals = []
    has_dynamic_import = False
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and (package or not node.level):
            module_name = importlib.util.resolve_name("." * node.level + (node.module or ""), package)
            names += [f"{module_name}.{alias.name}" for alias in node.names]
        elif isinstance(node, ast.Constant) and isinstance(node.value, str):
            string_literals.append(node.value)
        identifier = getattr(node, "attr", getattr(node, "id", ""))
        has_dynamic_import |= identifier in ("import_module", "__import__")
    return names + string_literals if has_dynamic_import else names


def find_reachable_files(names: Iterable[str]) -> list[Path]:
    """Return the user's files that importing the dotted `names` can load, directly or transitively."""
    paths: dict[Path, None] = {}
    pending_names = list(names)
    while pending_names:
        for module_name, path in _iterate_module_files(pending_names.pop()):
            if path in paths or not is_user_file(path):
                continue
            paths[path] = None
            if path.suffix == ".py":
                package = module_name if path.stem == "__init__" else module_name.rpartition(".")[0]
                pending_names += list_imported_names(ast.parse(path.read_bytes(), path), package)
    return list(paths)


def _iterate_module_files(dotted_name: str) -> Iterator[tuple[str, Path]]:
    """Yield the name and the file of each package and module along `dotted_name`, outermost first."""
    segments = dotted_name.split(".")
    search_path = None
    for depth, segment in enumerate(segments, 1):
        module_name = ".".join(segments[:depth])
        module = sys.modules.get(module_name)
        if filename := getattr(module, "__file__", None):
            search_path = getattr(module, "__path__", [])
        elif segment.isidentifier() and (spec := _find_module_spec(module_name, search_path)):
            filename = spec.origin
            search_path = spec.submodule_search_locations or []
        else:
            return
        if filename:
            yield module_name, Path(filename)


def _find_module_spec(module_name: str, search_path: Iterable[str] | None) -> importlib.machinery.ModuleSpec | None:
    """Find `module_name` in its package's `search_path`, which is None for a top-level module."""
    if search_path is not None:
        return importlib.machinery.PathFinder.find_spec(module_name.rpartition(".")[2], list(search_path))
    if module_name in sys.modules and not sys.modules[module_name].__spec__:  # `find_spec` would raise ValueError.
        return None
    return importlib.util.find_spec(module_name)

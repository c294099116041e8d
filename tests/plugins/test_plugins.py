"""Plug-in graphs, generators, distributions, networks and procedures, and the detection of edits to them."""

import collections
import functools
import re
import sys
from pathlib import Path

import networkx as nx
import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from sklearn.linear_model import Ridge
from support import (
    MPIRUN,
    SMALL_STUDY,
    build_mpi_command,
    files_are_identical,
    run_command,
    run_study,
    summarize_study,
    write_study,
)

import gms_hpc
from gms_hpc.plugins import loader
from gms_hpc.plugins.sources import is_user_file
from gms_hpc.study.loader import read_study


@pytest.fixture
def write_plugin_study(tmp_path):
    """Return a function that writes the module `plugin`, and a study that uses its function `f`."""

    def write_files(body, kind="procedure", **options):
        (tmp_path / "plugin.py").write_text(f"import warnings\nimport numpy as np\n{body}\n")
        config = {"name": "plugin:f", **options}
        return write_study(tmp_path, SMALL_STUDY | {kind: ["SI", config] if kind == "procedure" else config})

    yield write_files
    sys.modules.pop("plugin", None)
    sys.path[:] = [directory for directory in sys.path if directory != str(tmp_path)]


@pytest.fixture
def run_with_fresh_imports(cli, tmp_path):
    """Return a function that runs a command in this process, and then discards its imports, as an exit would."""

    def run_isolated(*arguments):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(sys, "path", list(sys.path))
            patch.setattr(sys, "meta_path", list(sys.meta_path))
            patch.setattr(sys, "path_importer_cache", {})
            patch.setattr(sys, "dont_write_bytecode", True)
            patch.setattr(loader, "_initial_sources", {})
            patch.setattr(loader, "_IMPORTER", loader._RecordedSourceImporter())
            outcome = cli(*arguments)
        loader.load_function.cache_clear()
        for name, module in list(sys.modules.items()):
            if Path(getattr(module, "__dict__", {}).get("__file__") or "/").is_relative_to(tmp_path):
                del sys.modules[name]
        return outcome

    return run_isolated


def test_a_plugin_sees_the_samples_that_the_networks_see(tmp_path, write_plugin_study):
    body = """
def f(sample, Cutoff):
    signs = np.sign(sample - sample.mean(axis=0))
    sample[:] = 0
    return np.abs(signs.T @ signs) / np.sqrt(len(signs)) > Cutoff
"""
    results = gms_hpc.load(run_study(tmp_path, write_plugin_study(body, Cutoff=1.959963984540054))).metrics
    fechner = results.sel(network="fechner")
    np.testing.assert_array_equal(fechner.isel(procedure=0), fechner.isel(procedure=1))
    assert np.isfinite(results).all()


@pytest.mark.parametrize(
    "failure",
    [
        "raise FloatingPointError",
        "return np.full((6, 6), np.nan)",
        "warnings.warn('no', type('ConvergenceWarning', (UserWarning,), {}))",
    ],
)
def test_failures_are_counted_and_not_scored(tmp_path, write_plugin_study, failure):
    body = f"def f(sample):\n    if np.random.random() < 0.3:\n        {failure}\n    return np.ones((6, 6))"
    table = gms_hpc.summarize(run_study(tmp_path, write_plugin_study(body))).query(
        "procedure == 'plugin:f' and metric == 'TPR'"
    )
    assert (table["mean"] == 1).all()
    assert 0.2 < table["failures"].mean() / 40 < 0.4


@pytest.mark.parametrize(
    ("body", "kind", "reason"),
    [
        ("import absent", "procedure", "No module named 'absent'"),
        ("def f(adjacency, rng): return nmpy", "generator", "is broken: NameError"),
        ("def g(sample): pass", "procedure", "has no attribute 'f'"),
        ("def f(sample, needed): pass", "procedure", "needed"),
        ("def f(sample): pass", "procedure", "returned a NoneType"),
        ("def f(sample): return sample", "procedure", "6 × 6 matrix, but returned an array of shape (20, 6)"),
        ("def f(sample): return np.tri(6)", "procedure", "symmetric"),
        ("def f(adjacency, rng): return np.eye(6)", "generator", "non-zero exactly on the edges"),
        ("def f(adjacency, rng): return adjacency", "generator", "a diagonal between"),
    ],
)
def test_an_invalid_plugin_stops_the_run_in_preflight(tmp_path, write_plugin_study, cli, body, kind, reason):
    exit_code, _, stderr = cli("run", write_plugin_study(body, kind), "-o", "r.h5")
    assert exit_code == 2
    assert reason in stderr
    assert not (tmp_path / "r.h5").exists()


def test_a_module_edited_within_one_process_runs_as_edited(tmp_path, write_plugin_study):
    for value in (1, 0):
        table = summarize_study(
            tmp_path, write_plugin_study(f"def f(sample): return np.full((6, 6), {value})"), "procedure"
        )
        assert (table.loc[("plugin:f", "TNR"), "mean"] == 1 - value).all()


def test_a_run_in_which_everything_fails_exits_with_an_error(write_plugin_study, cli):
    study = write_plugin_study("def f(sample): return np.cor(sample)")
    exit_code, _, stderr = cli("run", study, "-q", "-o", "r.h5", "--set", "procedure=plugin:f")
    assert exit_code == 1
    assert "AttributeError" in stderr
    assert "No result" in cli("summarize", "r.h5", "--brief")[1]


def test_a_plugin_generator_sets_the_weights(tmp_path, write_plugin_study):
    body = "def f(adjacency, rng, weight): return np.eye(len(adjacency)) + weight * adjacency"
    table = gms_hpc.summarize(run_study(tmp_path, write_plugin_study(body, "generator", weight=0.125)), models=True)
    assert (table.query("metric == 'mean_abs'")["mean"] == 0.125).all()


def test_analysis_never_imports_a_plugin_and_an_edit_is_a_new_study(tmp_path, write_plugin_study, cli):
    study = write_plugin_study("def f(sample): return np.eye(6)")
    path = run_study(tmp_path, study)
    write_plugin_study("def f(sample): return np.ones((6, 6))")
    assert "holds another study" in cli("run", study, "-o", path)[2]
    del sys.modules["plugin"]
    for command in (
        ["status"],
        ["summarize"],
        ["plot", "-o", "p", "--where", "network=partial", "--metrics", "TPR"],
        ["report", "-o", "r.html"],
    ):
        assert cli(*command, path)[0] == 0
    assert "plugin" not in sys.modules


REIMPLEMENTED = """
from scipy import stats

def compute_p_values(r, dof):
    r = r * (1 - np.eye(len(r)))
    return 2 * stats.t.sf(np.abs(r) * np.sqrt(dof / (1 - r * r)), dof)

def partial(sample):
    inverse = np.linalg.inv(np.cov(sample.T))
    r = inverse / np.sqrt(np.outer(inverse.diagonal(), inverse.diagonal()))
    return compute_p_values(r, len(sample) - len(inverse))

def pearson(sample):
    return compute_p_values(np.corrcoef(sample.T), len(sample) - 2)

def fechner(sample):
    signs = np.sign(sample - sample.mean(axis=0))
    return 2 * stats.norm.sf(np.abs(signs.T @ signs) / np.sqrt(len(signs)))[np.triu_indices(6, 1)]

def f(sample, alpha, test="partial"):
    pair_indices = np.triu_indices(6, 1)
    edges = np.zeros((6, 6), bool)
    edges[pair_indices] = stats.false_discovery_control(globals()[test](sample)[pair_indices]) <= alpha
    return edges | edges.T
"""


def test_a_plugin_that_reimplements_a_test_gives_its_numbers_on_one_and_three_ranks(tmp_path, write_plugin_study):
    write_plugin_study(REIMPLEMENTED)
    truth_by_network = {"partial": "partial", "pearson": "pearson", "fechner": "marginal"}
    study = SMALL_STUDY | {"alpha": [0.05, 0.3], "distribution": ["gaussian", {"name": "student", "dof": 4}]}
    study |= {"models": 3, "replicates": 4}
    built_in_study = study | {"network": list(truth_by_network), "procedure": "BH"}
    expected = gms_hpc.load(run_study(tmp_path, built_in_study)).metrics
    plugin_networks = [{"name": f"plugin:{name}", "truth": truth} for name, truth in truth_by_network.items()]
    study["network"] = [*truth_by_network, *plugin_networks]
    study["procedure"] = ["BH", "plugin:f", {"name": "plugin:f", "test": "pearson", "label": "of pearson"}]
    study_path = write_study(tmp_path, study)
    result = run_command(build_mpi_command(3, "run", study_path, "-o", tmp_path / "three.h5"))
    assert result.returncode == 0, result.stderr
    assert files_are_identical(tmp_path / "three.h5", run_study(tmp_path, study_path, "one.h5"))
    actual = gms_hpc.load(tmp_path / "three.h5").metrics
    for name, truth in truth_by_network.items():
        plugin_procedure = {"partial": "plugin:f", "pearson": "of pearson"}.get(name, "BH")
        for network, procedure in ((name, "BH"), (f"plugin:{name}(truth={truth})", "BH"), (name, plugin_procedure)):
            np.testing.assert_array_equal(
                actual.sel(network=network, procedure=procedure), expected.sel(network=name, procedure="BH")
            )


def test_alpha_comes_from_the_study_unless_it_is_an_option(tmp_path):
    def select_all_at_high_levels(sample, alpha=0.0):
        return np.full((6, 6), alpha > 0.1)

    procedures = [select_all_at_high_levels, {"name": select_all_at_high_levels, "alpha": 0.5}]
    study = SMALL_STUDY | {"network": "partial", "alpha": [0.01, 0.2], "procedure": procedures}
    tnr = gms_hpc.load(run_study(tmp_path, study)).metrics.sel(metric="TNR")
    np.testing.assert_array_equal(
        tnr.mean([axis for axis in tnr.dims if axis not in ("procedure", "alpha")]), [[1, 0], [0, 0]]
    )
    assert gms_hpc.select(np.eye(9, 6), procedure=select_all_at_high_levels, alpha=0.2).edges["selected"].all()


@pytest.mark.parametrize("returned", ["p", "p * (1 - np.eye(6))", "np.where(p < 0.05, 0, p)"])
def test_p_values_from_a_procedure_are_rejected_in_preflight(write_plugin_study, cli, returned):
    study = write_plugin_study(f"{REIMPLEMENTED}\ndef f(sample):\n    p = pearson(sample)\n    return {returned}")
    exit_code, _, stderr = cli("run", study, "-o", "r.h5")
    assert exit_code == 2
    assert "seems to return p-values" in stderr


@pytest.mark.parametrize(
    ("body", "kind", "options", "reason"),
    [
        ("def f(sample): return np.ones((6, 6))", "network", {}, "'truth' is required"),
        ("def f(sample): return np.eye(6) > 0", "network", {"truth": "partial"}, "should return p-values"),
        ("def f(sample): return np.cov(sample.T) - 9", "network", {"truth": "partial"}, "from 0 to 1"),
        ("def f(variables, density, rng): return np.tri(variables)", "graph", {}, "undirected"),
        ("def f(covariance, n, rng): return np.ones((6, n))", "distribution", {}, "20 × 6 matrix"),
        (
            "def f(sample, cutoff): pass",
            "procedure",
            {"cutoff": 1, "sweep": {"cutoff": [2]}},
            "both an option and swept",
        ),
    ],
)
def test_invalid_networks_graphs_distributions_and_options_are_rejected(
    write_plugin_study, cli, body, kind, options, reason
):
    exit_code, _, stderr = cli("run", write_plugin_study(body, kind, **options), "-o", "r.h5")
    assert exit_code == 2
    assert reason in stderr


def test_a_function_draws_the_graph(tmp_path):
    def draw_ring(variables, density, rng):
        return nx.cycle_graph(variables)

    table = summarize_study(tmp_path, {"variables": [5, 9], "degree": 2, "graph": draw_ring, "models": 2}, "variables")
    assert table.xs("density_realised", level="metric")["mean"].tolist() == [2 / 4, 2 / 8]


def test_functions_are_passed_from_python_on_ranks_too(tmp_path):
    (tmp_path / "script.py").write_text(f"""
import sys
import numpy as np
import gms_hpc

CUTOFF = 0.3
def select_strong(sample, rng):
    return np.abs(np.corrcoef(sample.T)) > CUTOFF + rng.random() / 10

procedures = [select_strong, {{"name": lambda x: np.eye(6), "label": "none"}}]
gms_hpc.run({SMALL_STUDY} | {{"procedure": procedures}}, sys.argv[1])
""")
    for launcher, name in (([], "one.h5"), ([*MPIRUN, "-n", "2"], "two.h5"), ([], "two.h5")):
        result = run_command([*launcher, sys.executable, "script.py", name], cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert "8 of 8 tasks done" in result.stderr
    assert files_are_identical(tmp_path / "one.h5", tmp_path / "two.h5")
    assert gms_hpc.load(tmp_path / "one.h5")["procedure"].values.tolist() == ["select_strong", "none"]


@pytest.mark.parametrize("form", ["by name", "itself", "as a partial"])
def test_a_redefined_function_has_another_fingerprint(tmp_path, monkeypatch, form):
    def define_study(text):
        exec(f"import numpy as np\n{text}", vars(sys.modules["__main__"]))
        function = sys.modules["__main__"].f
        config = {"by name": "__main__:f", "itself": function, "as a partial": functools.partial(function)}[form]
        return SMALL_STUDY | {"procedure": config, "network": "partial", "models": 1, "replicates": 2}

    for name in ("f", "helper", "VALUE", "np"):
        monkeypatch.setattr(sys.modules["__main__"], name, None, raising=False)
    original = "VALUE = 1\ndef helper(): return VALUE\ndef f(sample): return np.full((6, 6), helper())"
    for change in ("VALUE = 0", "def helper(): return 0", "def f(sample): return np.eye(6)"):
        assert (summarize_study(tmp_path, define_study(original))["mean"]["TNR"] == 0).all()
        run_study(tmp_path, define_study(original))
        with pytest.raises(gms_hpc.InputError, match="its options, code or data differ"):
            run_study(tmp_path, define_study(change))
        assert (summarize_study(tmp_path, define_study(change))["mean"]["TNR"] == 1).all()


def test_an_edit_counts_in_an_imported_module_but_not_in_an_unused_function(tmp_path, write_plugin_study):
    body = "def f(sample):\n    from sibling import VALUE\n    return np.full((6, 6), VALUE)"
    (tmp_path / "sibling.py").write_text("VALUE = 1")
    run_study(tmp_path, write_plugin_study(body))
    study = write_plugin_study(f"import os\n\ndef g(sample): return os\n# A comment.\n{body}")
    run_study(tmp_path, study)
    (tmp_path / "sibling.py").write_text("VALUE = 0")
    with pytest.raises(gms_hpc.InputError, match="plugin:f is not the same"):
        run_study(tmp_path, study)
    assert (summarize_study(tmp_path, study, "procedure")["mean"]["plugin:f", "TNR"] == 1).all()


def test_a_call_cannot_change_the_options_of_the_next(tmp_path, write_plugin_study):
    study = write_plugin_study(
        "def f(sample, seen):\n    seen.append(1)\n    return np.full((6, 6), len(seen) > 1)", seen=[]
    )
    assert (summarize_study(tmp_path, study, "procedure")["mean"]["plugin:f(seen=[])", "TNR"] == 1).all()


USES_VALUE = "def f(sample):\n    return np.full((6, 6), VALUE)\n"
LAYOUTS = {
    "a package that imports a module beside the study": {
        "pack/__init__.py": "",
        "pack/plugin.py": f"import numpy as np\nfrom edited import VALUE\n{USES_VALUE}",
        "edited.py": "VALUE = 1",
    },
    "a module on sys.path": {
        "plugin.py": "import sys\nimport numpy as np\nsys.path.insert(0, 'lib')\n"
        f"from first import VALUE\n{USES_VALUE}",
        "lib/first/__init__.py": "from .edited import VALUE",
        "lib/first/edited.py": "VALUE = 1",
    },
    "an import by name": {
        "plugin.py": "import importlib\nimport numpy as np\ndef f(sample):\n"
        "    return np.full((6, 6), importlib.import_module('edited').VALUE)",
        "edited.py": "VALUE = 1",
    },
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_edit_is_detected_in_any_module_layout(tmp_path, run_with_fresh_imports, layout):
    for name, text in LAYOUTS[layout].items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    reference = "pack.plugin:f" if (tmp_path / "pack").exists() else "plugin:f"
    command = ["run", write_study(tmp_path, SMALL_STUDY | {"procedure": reference, "replicates": 2}), "-o", "r.h5"]
    for settings in ([], ["--set", "models=5"]):
        assert run_with_fresh_imports(*command, *settings)[0] == 0
    next(tmp_path.rglob("edited.py")).write_text("VALUE = 0")
    assert f"{reference} is not the same" in run_with_fresh_imports(*command, "--set", "models=6")[2]


def test_a_module_that_static_analysis_misses_must_be_listed(tmp_path, write_plugin_study, run_with_fresh_imports):
    (tmp_path / "lib").mkdir()
    (tmp_path / "lib/late.py").write_text("VALUE = 1")
    body = "def f(x):\n    import sys\n    sys.path.append('lib')\n    import late\n    return np.eye(6) * late.VALUE"
    command = ["run", write_plugin_study(body), "-o", "r.h5"]
    assert "name it in the option 'files'" in run_with_fresh_imports(*command)[2]
    write_plugin_study(body, files=["lib/late.py"])
    assert run_with_fresh_imports(*command)[0] == 0
    (tmp_path / "lib/late.py").write_text("VALUE = 2")
    assert "is not the same" in run_with_fresh_imports(*command)[2]


def test_only_the_package_itself_is_excluded_from_user_files():
    assert not is_user_file(loader.__file__)
    assert is_user_file(__file__)


class Slotted:
    __slots__ = ("value",)

    def __init__(self, value):
        self.value = value


@pytest.mark.parametrize(
    "build_value",
    [
        lambda k: pd.DataFrame({"a": [1.0, k], "b": ["x", "y"]}),
        range,
        lambda k: [[1, 2, 3][:k], [1, 2, 3][k:]],
        lambda k: np.array([k, "a"], object),
        lambda k: np.zeros(8, np.uint8).view(f"u{k}"),
        lambda k: {"a", "b", str(k)},
        lambda k: re.compile("a" * k),
        lambda k: collections.deque([k]),
        lambda k: scipy.sparse.eye_array(k),
        lambda k: Ridge(alpha=k).get_params,
        lambda k: {"nested": lambda: k},
        Slotted,
    ],
)
def test_any_value_that_a_function_refers_to_is_in_its_fingerprint(build_value):
    def get_identity(value):
        return read_study(SMALL_STUDY | {"procedure": lambda sample: value}).procedure[0].identity

    assert get_identity(build_value(1)) == get_identity(build_value(1)) != get_identity(build_value(2))

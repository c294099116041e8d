"""The study file, and the guarantee that a cell's results depend only on its axis values."""

import codecs
import itertools

import numpy as np
import pytest
from support import ROOT, SMALL_STUDY, files_are_identical, run_study

import gms_hpc
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import read_study

VALID = "variables: 5\ndensity: 0.2\nmodels: 2\n"


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("", "the file is empty"),
        ("just words", "not a list of 'key: value'"),
        ("variables: [5\ndensity: 0.2", "broken YAML near line 1"),
        (VALID + "\tseed: 1", "indent with spaces"),
        (VALID + "densty: 0.3", "unknown key 'densty'. Did you mean 'density'?"),
        (VALID + "models: 3", "'models' is repeated on line 4"),
        (VALID + "Models: 3", "'models' is repeated"),
        (VALID + "network: kendal", "Did you mean 'kendall'?"),
        (VALID + "network: partial, pearson", "in brackets"),
        (VALID + "network: [partial, PARTIAL]", "lists partial twice"),
        (VALID + "procedure: []", "procedure should have from 1"),
        (VALID + "alpha:", "alpha has no value"),
        (VALID + "alpha: 0,05", "decimals with a point"),
        (VALID + "alpha: .nan", "alpha should be a valid number"),
        (VALID + "distribution: student", "'dof' is required"),
        (VALID + "distribution: {name: student, df: 3}", "Did you mean 'dof'?"),
        (VALID + "distribution: {dof: 3}", "add 'name'"),
        (VALID + "sample_size: {start: 10, end: 20}", "part of the range of sample_size 'end'"),
        (VALID + "sample_size: 10.5", "sample_size should be a valid integer"),
        (VALID + "sample_size: 5\nnetwork: partial", "needs a sample_size of at least 6"),
        (VALID + "graph: barabasi_albert", "reaches only densities from 0.4 to 0.6"),
        (VALID + "seed: !!python/object/apply:os.getpid []", "broken YAML"),
        (VALID.replace("0.2", "1.5"), "density should be less than or equal to 1, not 1.5"),
        (VALID.replace("models: 2", "models: 0"), "models should be greater than or equal to 1"),
        (VALID.replace("models: 2", "models: yes"), "models should be a number"),
        (VALID.replace("models: 2", "models: 1e9"), "past the limit of 20,000,000"),
        (VALID.replace("models: 2", ""), "'models' is required"),
        (VALID.replace("5", "1000") + "sample_size: 1e5", "variables × sample_size"),
        (VALID + "generator: {name: fitted, data: absent.csv}", "absent.csv: cannot be read"),
    ],
)
def test_an_invalid_study_gets_one_message(cli, tmp_path, text, expected):
    (tmp_path / "s.yaml").write_text(text)
    exit_code, stdout, stderr = cli("run", "s.yaml", "-o", "r.h5")
    assert (exit_code, stdout, stderr.count("\n")) == (2, "", 1)
    assert expected in stderr
    assert not (tmp_path / "r.h5").exists()


@pytest.mark.parametrize(
    "encode", [str.encode, lambda text: codecs.BOM_UTF8 + text.encode(), lambda text: text.encode("utf-16")]
)
def test_encoding_case_and_number_format_do_not_change_a_study(tmp_path, encode):
    typed = "# Étude\r\n---\r\nVariables: 010\r\n\r\nDENSITY: .2\r\nmodels: 2\r\n"
    typed += "alpha: 1e-3\r\nsample_size: 1e2\r\nprocedure: bh"
    (tmp_path / "s.yaml").write_bytes(encode(typed))
    clean = {"variables": 10, "density": 0.2, "models": 2, "alpha": 0.001, "sample_size": 100, "procedure": "BH"}
    assert read_study(tmp_path / "s.yaml") == read_study(clean)


def test_ranges_options_and_settings():
    study = read_study(
        SMALL_STUDY | {"density": {"start": 0.1, "stop": 0.5, "count": 5}, "variables": np.array([5, 6])},
        ["sample_size={start: 10, stop: 1000, count: 3, scale: log}", "distribution={name: mixture, share: [0, 0.5]}"],
    )
    assert study.density == (0.1, 0.2, 0.3, 0.4, 0.5)
    assert study.sample_size == (10, 100, 1000)
    assert [distribution.label for distribution in study.distribution] == ["mixture(share=0)", "mixture(share=0.5)"]
    assert read_study(study.to_config()) == study


@pytest.mark.parametrize("path", sorted((ROOT / "jobs").glob("*.yaml")), ids=lambda path: path.name)
def test_the_shipped_studies_are_valid(path):
    assert Grid(read_study(path)).defined_mask.any()


LARGE = {
    "variables": [5, 22],
    "density": {"start": 0.1, "stop": 0.5, "count": 3},
    "graph": ["stochastic_block", "erdos_renyi"],
    "generator": ["cordoba", {"name": "dominant_diagonal", "symmetric": False}],
    "models": 3,
    "matrices_per_graph": 2,
    "distribution": [{"name": "mixture", "share": 0.5}, "gaussian"],
    "sample_size": [130, 20, 70],
    "replicates": 9,
    "network": ["kendall", "partial_auto", "fechner", "pearson", "partial"],
    "procedure": ["storey", "BH", "SI"],
    "alpha": [0.2, 0.05],
}


@pytest.fixture(scope="module")
def large_results(tmp_path_factory):
    return gms_hpc.load(run_study(tmp_path_factory.mktemp("large"), LARGE))


def test_a_cell_alone_has_the_same_bits(tmp_path, large_results, subtests):
    for network, distribution in itertools.product(LARGE["network"], range(2)):
        with subtests.test(network=network, distribution=distribution):
            check_cell_alone(tmp_path, large_results, network, distribution)


def check_cell_alone(tmp_path, large_results, network, distribution):
    cell = {"variables": 22, "density": 0.3, "sample_size": 70, "network": network, "procedure": "BH"}
    study = cell | {"models": 2, "replicates": 9, "distribution": LARGE["distribution"][distribution]}
    actual = gms_hpc.load(run_study(tmp_path, study, overwrite=True)).squeeze()
    expected = large_results.sel(cell | {"alpha": 0.05}).isel(
        graph=1, generator=1, matrix=0, model=[0, 1], distribution=distribution
    )
    for name in ("metrics", "counts", "statistics"):
        assert actual[name].values.tobytes() == expected[name].values.tobytes()


def test_undefined_cells_are_nan_and_have_no_row(large_results):
    undefined = {"variables": 22, "sample_size": 20, "network": "partial"}
    assert large_results.metrics.sel(undefined).isnull().all()
    table = gms_hpc.summarize(large_results)
    assert table.query("variables == 22 and sample_size == 20")["network"].unique().tolist() == [
        "kendall",
        "partial_auto",
        "fechner",
        "pearson",
    ]
    assert table["mean"].notna().all()


@pytest.mark.parametrize("batch_values", [1, 7000])
def test_batching_changes_no_result(tmp_path, monkeypatch, batch_values):
    study = LARGE | {"variables": 12, "density": 0.3, "graph": "erdos_renyi", "models": 1, "replicates": 50}
    expected = run_study(tmp_path, study)
    monkeypatch.setattr("gms_hpc.models.distributions.sampling.BATCH_VALUES", batch_values)
    assert files_are_identical(expected, run_study(tmp_path, study, "batched.h5"))


def test_the_seed_changes_the_numbers(tmp_path):
    assert not files_are_identical(
        run_study(tmp_path, SMALL_STUDY), run_study(tmp_path, SMALL_STUDY | {"seed": 1}, "other.h5")
    )


def test_an_error_in_a_study_file_spells_options_as_yaml_keys(tmp_path):
    (tmp_path / "pilot.csv").write_text("a,b,c\n" + "".join(f"{k},{k * k % 17},{k**3 % 13 or ''}\n" for k in range(60)))
    (tmp_path / "s.yaml").write_text("models: 1\ngenerator: {name: fitted, data: pilot.csv}")
    with pytest.raises(gms_hpc.InputError, match=r"'missing: \w+'"):
        read_study(tmp_path / "s.yaml")


def test_an_invalid_setting_is_named():
    with pytest.raises(gms_hpc.InputError, match="invalid setting 'models': write KEY=VALUE"):
        read_study(SMALL_STUDY, ["models"])

"""A study that is extended or merged gives a file that is bit-identical to one full run."""

import random
import shutil
import signal
import time

import h5py
import numpy as np
import pytest
import xarray as xr
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from support import (
    SMALL_STUDY,
    build_mpi_command,
    files_are_identical,
    kill_process_tree,
    run_command,
    run_study,
    start_process,
    wait_until,
    write_study,
)

import gms_hpc
from gms_hpc.selection.procedures.multiple import Holm


def threshold_covariance(sample, cutoff):
    return np.cov(sample.T) * (np.abs(np.corrcoef(sample.T)) > cutoff)


def build_sweep(*cutoffs):
    return {"name": threshold_covariance, "sweep": {"cutoff": list(cutoffs)}}


def build_sweep_study(*cutoffs):
    return SMALL_STUDY | {"network": "pearson", "procedure": build_sweep(*cutoffs), "metrics": "AUC"}


AXES = {
    "variables": [4, 7],
    "density": [0.2, 0.5],
    "generator": ["dominant_diagonal", {"name": "fixed_strength", "strength": 0.5}],
    "distribution": ["gaussian", {"name": "student", "dof": 3, "margins": "likert"}],
    "sample_size": [6, 12, 40],
    "network": ["pearson", "partial", "kendall", "partial_auto"],
    "procedure": ["BH", "storey", "glasso", build_sweep(0.21), build_sweep(0.43)],
    "alpha": [0.05, 0.3],
    "metrics": ["AUC", "frobenius"],
}
FULL_STUDY = AXES | {"models": 2, "matrices_per_graph": 2, "replicates": 2}
# Fewer points and cells, because each example runs this study twice.
QUICK_STUDY = FULL_STUDY | {
    "variables": [4],
    "generator": AXES["generator"][1:],
    "sample_size": [6, 40],
    "network": ["partial", "kendall"],
    "replicates": 1,
}


@st.composite
def draw_partial_study(draw, full_study):
    """Draw a subset of each axis of `full_study`, in any order."""
    study = full_study | {"models": draw(st.integers(1, 2))}
    for axis in AXES:
        values = full_study[axis]
        min_size = 0 if axis == "metrics" else 1
        indices = draw(st.lists(st.sampled_from(range(len(values))), min_size=min_size, unique=True))
        study[axis] = [values[index] for index in indices]
    return study


def run_if_possible(directory, study, name):
    """Return the result file, or None if there is none: a partial study can have nothing defined or feasible."""
    try:
        return run_study(directory, study, name)
    except gms_hpc.GmsError as error:
        assert any(text in str(error) for text in ("nothing in this study", "infeasible", "identifications failed"))
        return directory / name if (directory / name).exists() else None


def check_merge_and_extension(directory, partial_studies, full_study, reference_path):
    paths = [run_if_possible(directory, study, f"{index}.h5") for index, study in enumerate(partial_studies)]
    paths = [path for path in paths if path]
    assume(len(paths) > 1)  # Hypothesis then draws others, and fails if it cannot find enough.
    merged_path = gms_hpc.merge(paths, directory / "merged.h5")
    actual = gms_hpc.load(merged_path).counts
    expected = xr.full_like(actual, np.nan)
    for path in paths:
        expected = expected.fillna(gms_hpc.load(path).counts.reindex_like(actual))
    xr.testing.assert_equal(actual, expected)
    for path in (paths[0], merged_path):
        assert files_are_identical(run_study(directory, full_study, path.name), reference_path)


@pytest.mark.parametrize(
    ("example_count", "full_study"),
    [
        pytest.param(4, QUICK_STUDY, id="quick"),
        pytest.param(50, FULL_STUDY, id="full", marks=[pytest.mark.soak, pytest.mark.timeout(900)]),
    ],
)
def test_an_extended_or_merged_study_is_identical_to_one_run(tmp_path_factory, example_count, full_study):
    reference_path = run_study(tmp_path_factory.mktemp("reference"), full_study)

    @settings(max_examples=example_count)
    @given(st.lists(draw_partial_study(full_study), min_size=2, max_size=3))
    def check_example(partial_studies):
        check_merge_and_extension(tmp_path_factory.mktemp("partial"), partial_studies, full_study, reference_path)

    check_example()


@pytest.fixture(scope="module")
def small_result_path(tmp_path_factory):
    return run_study(tmp_path_factory.mktemp("small"), SMALL_STUDY)


def test_files_with_different_procedures_are_merged(tmp_path, cli):
    paths = [run_study(tmp_path, SMALL_STUDY | {"procedure": name}, f"{name}.h5") for name in ("BH", "storey")]
    exit_code, stdout, _ = cli("merge", *paths, "-o", "both.h5")
    assert (exit_code, stdout) == (0, "both.h5: 8 of 8 tasks done (100%), 0 remaining\n")
    assert files_are_identical("both.h5", run_study(tmp_path, SMALL_STUDY | {"procedure": ["BH", "storey"]}))
    assert (
        "exists already. Name another file, or replace it with --overwrite" in cli("merge", *paths, "-o", "both.h5")[2]
    )
    with pytest.raises(gms_hpc.InputError, match="replace it with overwrite=True"):
        gms_hpc.merge(paths, "both.h5")
    assert "one of the files to merge" in cli("merge", *paths, "-o", paths[0], "--overwrite")[2]


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        ({"seed": 1}, "seed: a.h5 has 0, b.h5 has 1"),
        ({"replicates": 3}, "replicates: a.h5 has 10, b.h5 has 3"),
        ({"procedure": {"name": "H", "label": "BH"}}, "procedure: BH is not the same"),
        ({"density": None, "degree": 2}, "by density, and b.h5 by degree"),
    ],
)
def test_conflicting_studies_are_not_merged(tmp_path, cli, small_result_path, changes, expected):
    shutil.copy(small_result_path, "a.h5")
    run_study(tmp_path, {key: value for key, value in (SMALL_STUDY | changes).items() if value is not None}, "b.h5")
    exit_code, _, stderr = cli("merge", "a.h5", "b.h5", "-o", "c.h5")
    assert exit_code == 2
    assert expected in stderr
    assert not (tmp_path / "c.h5").exists()


def test_overlapping_cells_must_agree(tmp_path, cli, monkeypatch, small_result_path):
    monkeypatch.setattr(Holm, "compute_thresholds", lambda _, alpha, ranks: np.full(len(ranks), alpha))
    run_study(tmp_path, SMALL_STUDY | {"procedure": "H"}, "b.h5")
    exit_code, _, stderr = cli("merge", small_result_path, "b.h5", "-o", "c.h5")
    assert exit_code == 2
    assert "b.h5 disagrees with an earlier file on metrics at model 0" in stderr
    assert "procedure H" in stderr
    assert not (tmp_path / "c.h5").exists()


def test_extending_a_study_does_not_call_its_plugin_again(tmp_path, cli):
    (tmp_path / "slow.py").write_text(
        "def select_edges(sample):\n    open('called', 'w').close()\n    return sample.T @ sample > 0"
    )
    study = write_study(tmp_path, SMALL_STUDY | {"procedure": ["slow:select_edges"], "network": ["partial", "kendall"]})
    assert cli("run", study, "-o", "r.h5")[0] == 0
    (tmp_path / "called").unlink()
    additions = [
        "--set=procedure=[BH, 'slow:select_edges', glasso]",
        "--set=alpha=[0.1, 0.05]",
        "--set=network=[fechner, partial, kendall]",
    ]
    exit_code, _, stderr = cli("run", study, "-o", "r.h5", *additions)
    assert exit_code == 0
    assert "keeping all its results, and adding network fechner; procedure BH, glasso; alpha 0.1\n" in stderr
    assert not (tmp_path / "called").exists()
    assert cli("run", study, "-o", "fresh.h5", *additions)[0] == 0
    assert files_are_identical("r.h5", "fresh.h5")


def test_a_new_label_recomputes_nothing(tmp_path, cli):
    path = run_study(tmp_path, SMALL_STUDY | {"procedure": "BH"})
    study = write_study(tmp_path, SMALL_STUDY | {"procedure": {"name": "BH", "label": "Renamed"}})
    assert "8 of 8 tasks done" in cli("run", study, "-o", path)[2]
    assert set(gms_hpc.summarize(path)["procedure"]) == {"Renamed"}


def test_an_interrupted_write_of_the_new_cells_loses_none_of_the_old(tmp_path, monkeypatch):
    from gms_hpc.parallel.row_writer import RowWriter  # The import starts MPI.

    expected = gms_hpc.load(run_study(tmp_path, SMALL_STUDY | {"procedure": "BH"})).metrics
    write_rows = RowWriter._write_rows

    def fail_before_the_checksum(self, array_name, tasks, rows):
        if array_name == "checksum":
            raise gms_hpc.GmsError("killed")
        write_rows(self, array_name, tasks, rows)

    monkeypatch.setattr(RowWriter, "_write_rows", fail_before_the_checksum)
    with pytest.raises(gms_hpc.GmsError, match="killed"):
        run_study(tmp_path, SMALL_STUDY)
    results = gms_hpc.load(tmp_path / "results.h5")
    assert results.metrics.sel(procedure=["BH"]).equals(expected)
    assert results.metrics.sel(procedure="H").isnull().all()
    assert not results.done.any()


def read_task_states(path):
    with h5py.File(path, "r", locking=False) as file:
        return file["checksum"][:] >> 32


@pytest.mark.faults
@pytest.mark.parametrize("kill_count", [2, pytest.param(20, marks=[pytest.mark.soak, pytest.mark.timeout(1800)])])
def test_kills_during_extensions_of_a_precision_run_leave_an_identical_file(tmp_path, kill_count):
    study = {"variables": 20, "density": [0.1, 0.5], "sample_size": 100, "network": "partial", "procedure": "BH"}
    study["standard_error"] = 0.02
    extensions = [
        {"procedure": ["BH", "H"]},
        {"sample_size": [100, 300]},
        {"network": ["kendall", "partial"]},
        {"density": [0.1, 0.3, 0.5]},
    ]
    path = run_study(tmp_path, study, "killed.h5")
    rng = random.Random(kill_count)
    for kill_index in range(kill_count):
        study |= extensions[kill_index * len(extensions) // kill_count]
        study["standard_error"] = 0.02 / (kill_index + 5) ** 0.8
        old_counts = gms_hpc.load(path).counts
        old_states = read_task_states(path)
        command = build_mpi_command(rng.randint(1, 3), "run", write_study(tmp_path, study), "-o", path)
        with start_process(command) as job:
            wait_until(lambda old_states=old_states: not np.array_equal(read_task_states(path), old_states))
            time.sleep(rng.uniform(0, 0.25))
            kill_process_tree(job)
        assert job.returncode == -signal.SIGKILL
        assert gms_hpc.load(path).counts.reindex_like(old_counts).where(old_counts.notnull()).equals(old_counts)
    command = build_mpi_command(2, "run", write_study(tmp_path, study), "-o", path)
    assert run_command(command, timeout=900).returncode == 0
    assert files_are_identical(path, run_study(tmp_path, study))


def test_an_extended_sweep_keeps_its_old_ranking_until_the_new_one_is_complete(tmp_path, monkeypatch, capsys, cli):
    from gms_hpc.parallel.row_writer import RowWriter  # The import starts MPI.

    path = run_study(tmp_path, build_sweep_study(0.1, 0.3))
    old_bytes = path.read_bytes()
    extended_study = build_sweep_study(0.1, 0.2, 0.3)
    add_task = RowWriter.add_task

    def fail_at_task_4(self, task, arrays):
        if task == 4:
            raise gms_hpc.GmsError("killed")
        add_task(self, task, arrays)

    with monkeypatch.context() as patch, pytest.raises(gms_hpc.GmsError, match="killed"):
        patch.setattr(RowWriter, "add_task", fail_at_task_4)
        gms_hpc.run(extended_study, path)
    stderr = capsys.readouterr().err
    name = "test_growing:threshold_covariance"
    assert f"AUC of {name}(cutoff=0.1), {name}(cutoff=0.3) must be computed" in stderr
    assert "keeping all" not in stderr
    assert path.read_bytes() == old_bytes
    assert f"{path.name}.growing" in cli("status", path)[1]
    gms_hpc.run(extended_study, path)
    assert "4 of 8 tasks done" in capsys.readouterr().err
    assert list(tmp_path.iterdir()) == [path]
    assert files_are_identical(path, run_study(tmp_path, extended_study, "fresh.h5"))


def test_merging_two_sweeps_names_what_must_be_recomputed(tmp_path, cli):
    paths = [run_study(tmp_path, build_sweep_study(cutoff), f"{cutoff}.h5") for cutoff in (0.1, 0.3)]
    _, stdout, stderr = cli("merge", *paths, "-o", "both.h5")
    assert "AUC of" in stderr
    assert "must be computed again" in stderr
    assert "0 of 8 tasks done" in stdout


def test_a_study_of_one_model_is_extended_and_merged(tmp_path):
    study = SMALL_STUDY | {"models": 1, "procedure": ["BH", "glasso"]}
    reference_path = run_study(tmp_path, study)
    paths = [run_study(tmp_path, study | {"procedure": name}, name) for name in study["procedure"]]
    assert files_are_identical(gms_hpc.merge(paths, tmp_path / "merged.h5"), reference_path)
    assert files_are_identical(run_study(tmp_path, study, "BH"), reference_path)
    study["models"] = 2
    assert files_are_identical(run_study(tmp_path, study, "BH"), run_study(tmp_path, study, "two.h5"))


def test_an_extended_sweep_keeps_the_permissions_of_the_file(tmp_path):
    one_task = {"density": 0.2, "models": 1, "sample_size": 20, "replicates": 2}
    path = run_study(tmp_path, build_sweep_study(0.1) | one_task)
    path.chmod(0o660)
    run_study(tmp_path, build_sweep_study(0.1, 0.3) | one_task)
    assert path.stat().st_mode & 0o777 == 0o660

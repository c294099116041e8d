"""Functions in R, on real ranks. `make test-r` installs R and qgraph."""

import contextlib
import os
import signal
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from statsmodels.regression.linear_model import OLS
from statsmodels.tools.tools import add_constant
from support import (
    ROOT,
    build_mpi_command,
    count_written_tasks,
    files_are_identical,
    kill_process_tree,
    list_descendants,
    run_command,
    run_study,
    start_process,
    wait_until,
    write_study,
)

import gms_hpc

pytestmark = pytest.mark.r
STUDY = {"variables": 8, "density": 0.3, "models": 3, "replicates": 3, "sample_size": 80, "network": "partial"}
R_SOURCE = """
source("noise.R")
noisy <- function(sample, cutoff = 0.2, delay = 0) {
  cat(rep("verbose", 1000)); message("more"); Sys.sleep(delay)
  abs(cor(sample)) + noise(ncol(sample)) > cutoff
}
tests <- function(sample) { t <- atanh(cor(sample)) * sqrt(nrow(sample) - 3); 2 * pnorm(-abs(t)) }
weights <- function(adjacency, weight) diag(nrow(adjacency)) - weight * adjacency / max(1, rowSums(adjacency))
rows <- function(covariance, n) matrix(rnorm(n * nrow(covariance)), n) %*% chol(covariance)
count_edges <- function(result, matrix) sum(result$edges) / 2
fail_sometimes <- function(sample) {
  inner <- function() stop("positive entry")
  if (sample[1] > 0) inner()
  diag(ncol(sample))
}
crash <- function(sample) tools::pskill(Sys.getpid(), 11)
late <- function(sample) { source(paste0("la", "te.R")); diag(ncol(sample)) }
echo <- function(sample, ...) stop(paste(deparse(list(...)), collapse = ""))
sparse <- function(sample) list(edges = Matrix::Matrix(abs(cor(sample)) > 0.3, sparse = TRUE), other = globalenv())
"""


@pytest.fixture(autouse=True)
def write_r_files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("plugin.R").write_text(R_SOURCE)
    Path("noise.R").write_text(
        "noise <- function(variables) { a <- matrix(runif(variables^2), variables) / 10; a + t(a) }\n"
    )
    Path("late.R").write_text("1\n")


def list_r_processes(job):
    pids = []
    for pid in list_descendants(job.pid):
        with contextlib.suppress(FileNotFoundError, ProcessLookupError):  # R's launcher starts short-lived processes.
            if Path(f"/proc/{pid}/comm").read_text() == "R\n":
                pids.append(pid)
    return pids


def is_running(pid):
    return Path(f"/proc/{pid}/exe").exists()


def test_qgraphs_ebicglasso_gives_our_counts(tmp_path):
    study = STUDY | {"generator": "diagonal_shift", "sample_size": 300, "metrics": "weight_error"}
    results = gms_hpc.load(run_study(tmp_path, study | {"procedure": ["glasso", "qgraph::EBICglasso"]})).squeeze()
    assert results.counts.sel(outcome="TP").min() > 0
    np.testing.assert_array_equal(*results.counts.transpose("procedure", ...))
    np.testing.assert_allclose(*results.metrics.sel(metric="weight_error").transpose("procedure", ...), atol=1e-4)


def test_every_kind_of_function(tmp_path):
    study = STUDY | {"generator": {"name": "plugin.R:weights", "weight": 0.9}, "distribution": "plugin.R:rows"}
    study |= {"network": ["pearson", {"name": "plugin.R:tests", "truth": "marginal"}], "sample_size": 2000}
    results = gms_hpc.load(run_study(tmp_path, study | {"procedure": "H", "metrics": "plugin.R:count_edges"})).squeeze()
    np.testing.assert_array_equal(*results.counts.transpose("network", ...))
    np.testing.assert_allclose(
        results.metrics.sel(metric="plugin.R:count_edges"), results.counts[..., :2].sum("outcome")
    )
    assert results.metrics.sel(metric="TPR").min() == 1
    table = gms_hpc.generate(5, 0.5, generator="uniform").sample(100)
    expected = np.abs(np.corrcoef(table.T) - np.eye(5)) > 0.3
    np.testing.assert_array_equal(gms_hpc.select(table, procedure="plugin.R:sparse").adjacency, expected)


def test_random_numbers_give_the_same_bits_on_any_rank_count_and_after_kills(tmp_path):
    config = STUDY | {"models": 40, "procedure": {"name": "plugin.R:noisy", "delay": 0.06}}
    study = write_study(tmp_path, config)
    for rank_count in (2, 1):
        before = count_written_tasks(tmp_path / "killed.h5")
        with start_process(build_mpi_command(rank_count, "run", study, "-o", "killed.h5")) as job:
            wait_until(lambda before=before: count_written_tasks(tmp_path / "killed.h5") > before)
            kill_process_tree(job)
    for rank_count, name in ((3, "killed.h5"), (3, "three.h5"), (1, "one.h5")):
        result = run_command(build_mpi_command(rank_count, "run", study, "-o", name))
        assert (result.returncode, "verbose" in result.stdout + result.stderr) == (0, False), result.stderr
    assert files_are_identical("one.h5", "three.h5")
    assert files_are_identical("one.h5", "killed.h5")
    assert gms_hpc.load("one.h5").counts.std("model").max() > 0


@pytest.mark.parametrize("name", ["SIGKILL", "SIGTERM", "SIGUSR1"])
def test_a_stop_in_the_middle_of_a_call_leaves_no_r_process(tmp_path, name):
    """Slurm sends its signals to R too."""
    study = write_study(tmp_path, STUDY | {"procedure": {"name": "plugin.R:noisy", "delay": 100}})
    with start_process(build_mpi_command(0, "run", study, "-o", "r.h5")) as job:
        wait_until(lambda: list_r_processes(job))
        time.sleep(2)
        (r_pid,) = list_r_processes(job)
        if name != "SIGKILL":
            os.kill(r_pid, getattr(signal, name))
            time.sleep(0.5)
        job.send_signal(getattr(signal, name))
        assert job.wait(10) == (-signal.SIGKILL if name == "SIGKILL" else 75)
        wait_until(lambda: not is_running(r_pid), 5)
    assert not Path(".RData").exists()


def test_an_error_is_a_failure_with_its_traceback_and_a_crash_stops_the_run(tmp_path, cli):
    write_study(tmp_path, STUDY | {"procedure": "plugin.R:fail_sometimes"})
    exit_code, _, stderr = cli("run", "study.yaml", "-o", "r.h5")
    assert (exit_code, "failed on a sample: R says: positive entry." in stderr) == (0, True)
    assert 0 < gms_hpc.load("r.h5").failures.sum() < 9
    command = stderr.partition("To see it again: gms-hpc ")[2].splitlines()[0].split()
    assert "2: inner()" in cli(*command)[1]
    exit_code, _, stderr = cli("run", "study.yaml", "-o", "c.h5", "--set", "procedure=plugin.R:crash")
    assert (exit_code, "R ended by signal SIGSEGV in plugin.R:crash" in stderr) == (1, True)


@pytest.mark.parametrize("name", ["plugin.R", "noise.R", "late.R"])
def test_an_edit_is_refused_by_name(tmp_path, name):
    study = STUDY | {"procedure": {"name": "plugin.R:noisy", "files": "late.R"}}
    run_study(tmp_path, study)
    run_study(tmp_path, study | {"models": 4})
    Path(name).write_text(Path(name).read_text() + "x <- 1\n")
    with pytest.raises(gms_hpc.InputError, match=f"plugin.R:noisy.* there is a change in {name}\n"):
        run_study(tmp_path, study | {"models": 5})


def test_a_packages_version_and_a_file_that_is_found_late_are_part_of_the_method(tmp_path):
    results = gms_hpc.load(run_study(tmp_path, STUDY | {"models": 1, "procedure": "qgraph::EBICglasso"}))
    assert "R's package glasso" in results.attrs["components"]
    with pytest.raises(gms_hpc.InputError, match=r"sources late\.R only when it is called"):
        run_study(tmp_path, STUDY | {"procedure": "plugin.R:late"}, "late.h5")
    assert run_study(tmp_path, STUDY | {"procedure": {"name": "plugin.R:late", "files": "late.R"}}, "late.h5").exists()


def test_options_arrive_as_values_and_text_stays_text():
    options = {"a.b": 1, "c": [1, 2.5], "d": True, "e": "'); quit() # é", "f": {"g": None}}
    (failure,) = gms_hpc.replay(STUDY | {"procedure": {"name": "plugin.R:echo"} | options}).failures.values()
    assert failure.startswith(
        """R says: list(a.b = 1, c = c(1, 2.5), d = TRUE, e = "'); quit() # é", f = list(g = NULL))"""
    )


def test_only_a_function_of_samples_gets_correlations_for_its_parameter_s(tmp_path):
    Path("s.R").write_text("""
graph <- function(S, density, n = 1) abs(outer(1:S, 1:S, "-")) == n
generator <- function(S, n = 4) diag(nrow(S)) + S / n
rows <- function(S, n) matrix(rnorm(n * nrow(S)), n) %*% chol(S)
tests <- function(S, n) 2 * pnorm(-abs(atanh(S)) * sqrt(n - 3))
complete <- function(S, n) S * 0 + (n == 2000 && nrow(S) == 8) > 0
count <- function(S, matrix, n = 2) sum(S$edges) / n
""")
    study = STUDY | {kind: f"s.R:{kind}" for kind in ("graph", "generator")}
    study |= {"distribution": "s.R:rows", "network": {"name": "s.R:tests", "truth": "marginal"}, "sample_size": 2000}
    study |= {"alpha": 1e-6, "procedure": ["H", "s.R:complete"], "metrics": "s.R:count"}
    edge_counts = gms_hpc.load(run_study(tmp_path, study)).metrics.sel(metric="s.R:count").squeeze()
    np.testing.assert_array_equal(edge_counts.transpose("model", "procedure"), [[7, 28]] * 3)


def test_a_distribution_that_sets_its_seed_is_refused(tmp_path):
    Path("fixed.R").write_text("rows <- function(covariance, n) { set.seed(1); matrix(rnorm(n * 8), n) }")
    with pytest.raises(gms_hpc.InputError, match=r"the same sample for every seed.*set\.seed"):
        run_study(tmp_path, STUDY | {"distribution": "fixed.R:rows"})


def write_profile_study(directory, startup_files):
    """Write a study that selects every pair if the option or the environment variable `complete` is set."""
    directory.mkdir(exist_ok=True)
    code = 'fit <- function(sample) matrix(getOption("complete", nzchar(Sys.getenv("complete"))), 8, 8)'
    for name, text in (startup_files | {"fit.R": code}).items():
        (directory / name).write_text(f"{text}\n")
    return write_study(directory, STUDY | {"procedure": "fit.R:fit"})


def compute_true_positive_rate(study):
    results = gms_hpc.load(run_study(study.parent, study, overwrite=True))
    return results.metrics.sel(metric="TPR").mean().item()


def test_each_study_gets_the_profile_of_its_own_directory(tmp_path):
    Path(".Rprofile").write_text('Sys.setenv(complete = "yes")\n')
    with_profile = write_profile_study(tmp_path / "with", {".Rprofile": "options(complete = TRUE)"})
    without_profile = write_profile_study(tmp_path / "without", {})
    assert list(map(compute_true_positive_rate, [with_profile, without_profile])) == [1, 0]


@pytest.mark.parametrize(
    ("before", "name", "text"),
    [
        ({}, ".Rprofile", "options(complete = TRUE)"),
        ({}, ".Renviron", "complete=yes"),
        ({".Rprofile": 'source("setup.R")', "setup.R": "1"}, "setup.R", "options(complete = TRUE)"),
    ],
)
def test_an_edited_startup_file_applies_and_cannot_resume(tmp_path, before, name, text):
    study = write_profile_study(tmp_path / "study", before)
    assert compute_true_positive_rate(study) == 0
    write_profile_study(study.parent, {name: text})
    with pytest.raises(gms_hpc.InputError, match=f"there is a change in {name}\n"):
        run_study(study.parent, study)
    assert compute_true_positive_rate(study) == 1


def test_an_error_in_the_profile_is_reported(tmp_path):
    study = write_profile_study(tmp_path / "study", {".Rprofile": 'source("renv/activate.R")'})
    with pytest.raises(gms_hpc.InputError, match=f"R exits on startup in {study.parent}"):
        run_study(tmp_path, study)


def test_a_function_compares_two_groups_as_statsmodels_does():

    network = {"name": f"{ROOT}/jobs/group_differences.R:test_moderation", "truth": "partial"}
    replayed = gms_hpc.replay(STUDY | {"target": "difference", "network": network, "procedure": "SI", "alpha": 0.3})
    sample, is_second = replayed.sample, replayed.groups == 2

    def compute_p_value(response, predictor):
        design = add_constant(np.delete(sample, response, axis=1), prepend=False)
        fit = OLS(sample[:, response], np.hstack([design * is_second[:, None], design])).fit()
        return fit.pvalues[predictor - (predictor > response)]

    expected = [max(compute_p_value(i, j), compute_p_value(j, i)) for i, j in zip(*np.triu_indices(8, 1), strict=True)]
    selection = gms_hpc.select(pd.DataFrame(sample).assign(g=replayed.groups), network, "SI", compare="g")
    np.testing.assert_allclose(selection.edges["p_value"], expected, rtol=1e-6)
    np.testing.assert_array_equal(replayed.edges["SI"], np.array(expected) < 0.3)


def test_tuning_transforms_graphs_and_parameters_in_r(tmp_path):
    Path("more.R").write_text("""
path <- function(variables) abs(outer(1:variables, 1:variables, "-")) == 1
model <- function(adjacency) list(matrix = 3 * diag(nrow(adjacency)) - adjacency, parameters = list(shift = 50))
rows <- function(covariance, n, parameters) {
  exp(matrix(rnorm(n * nrow(covariance)), n) %*% chol(covariance) + parameters$shift)
}
logs <- function(sample) log(sample)
ridge <- function(sample, cutoff) {
  precision <- solve(cov(sample))
  list(precision = precision * (abs(cov2cor(precision)) > cutoff))
}
""")
    procedure = {
        "name": "more.R:ridge",
        "transform": "more.R:logs",
        "sweep": {"cutoff": [0, 0.2, 0.9]},
        "tuning": "ebic",
    }
    study = {"variables": 5, "models": 1, "replicates": 2, "sample_size": 1000, "network": "partial"}
    study |= {
        "graph": "more.R:path",
        "generator": "more.R:model",
        "distribution": "more.R:rows",
        "procedure": procedure,
    }
    metrics = gms_hpc.load(run_study(tmp_path, study)).metrics.squeeze()
    assert metrics.sel(metric=["F1", "penalty"]).values.tolist() == [1, 0.2]
    assert np.log(gms_hpc.replay(study).sample).mean() == pytest.approx(50, abs=0.2)

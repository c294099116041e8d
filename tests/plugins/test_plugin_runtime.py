"""Plug-ins that use process pools, deferred annotations, closures or their own random generators."""

import dataclasses
import functools
import multiprocessing
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from typing import TYPE_CHECKING, NamedTuple, TypedDict

import numpy as np
import pydantic
import pytest
from support import MPIRUN, SMALL_STUDY, run_command, run_study

import gms_hpc
from gms_hpc.plugins.fingerprint import LiveFingerprint
from gms_hpc.study.loader import read_study

if TYPE_CHECKING:
    from numpy.typing import NDArray

STUDY = {"variables": 4, "density": 0.5, "models": 2, "sample_size": 30, "replicates": 2, "network": "partial"}


def build_procedure(function):
    return read_study(SMALL_STUDY | {"procedure": function}).procedure[0]


def get_identity(value):
    return build_procedure(lambda sample: value).identity


def draw_global_numbers(_):
    return np.random.random(), random.random()  # noqa: NPY002


@pytest.fixture
def restore_start_method():
    previous_method = multiprocessing.get_start_method(allow_none=True)
    yield
    multiprocessing.set_start_method(previous_method, force=True)


@pytest.mark.parametrize("pool_class", [multiprocessing.Pool, ProcessPoolExecutor])
def test_pool_workers_are_seeded_from_the_sample(pool_class):
    def draw_in_two_pools(sample):
        draws = []
        for _ in range(2):
            with pool_class(1) as pool:
                draws += pool.map(draw_global_numbers, [0])
        return np.array(draws)

    plugin = build_procedure(draw_in_two_pools)
    first, repeated, other = (plugin.call_function(np.random.default_rng(seed), None) for seed in (1, 1, 2))
    np.testing.assert_array_equal(first, repeated)
    assert (first != other).all()
    assert first[0, 0] == np.random.RandomState(np.random.default_rng(1).integers(2**32)).random()
    assert first[0, 1] != first[1, 1]


@pytest.mark.usefixtures("restore_start_method")
@pytest.mark.parametrize(("host_method", "expected"), [(None, "fork"), ("forkserver", "fork"), ("spawn", "spawn")])
def test_the_start_method_is_restored_after_a_call(host_method, expected):
    def raise_start_method(sample):
        raise RuntimeError(multiprocessing.get_start_method())

    multiprocessing.set_start_method(host_method, force=True)
    assert (
        build_procedure(raise_start_method).call_function(np.random.default_rng(0), None) == f"RuntimeError: {expected}"
    )
    assert multiprocessing.get_start_method(allow_none=True) == host_method


SCRIPT = """
import dataclasses, functools, multiprocessing, os, sys, time
from typing import TYPE_CHECKING, NamedTuple
import numpy as np
from gms_hpc import run
if TYPE_CHECKING:
    from numpy.typing import NDArray

UNPICKLABLE = open(__file__, "a")

@dataclasses.dataclass
class Settings:
    cutoff: float = 0.2
    weights: NDArray | None = None

class Job(NamedTuple):
    sample: NDArray
    settings: Settings

@functools.cache
def get_noise_scale() -> float:
    return 0.3

def select_edges[T: NDArray](job: Job, unused: T = None) -> NDArray:
    return np.abs(np.corrcoef(job.sample.T)) > job.settings.cutoff + get_noise_scale() * np.random.random()

def fit_in_pool(sample: NDArray, *, delay: float = 0.02) -> NDArray:
    time.sleep(delay)
    os.close(os.open(f"rank{os.environ['PMI_RANK']}", os.O_CREAT))
    with multiprocessing.Pool(1) as pool:
        return pool.apply(select_edges, [Job(sample, Settings())])

class Estimator:
    def __init__(self, prior: NDArray | None = None) -> None:
        self.prior = prior

    def fit(self, sample: NDArray) -> None:
        self.precision_ = np.linalg.inv(np.cov(sample.T))

if __name__ == "__main__":
    run(STUDY | {"models": int(sys.argv[1]), "procedure": [fit_in_pool, Estimator]}, "results.h5")
"""


def test_a_script_with_a_pool_and_deferred_annotations_runs_on_several_ranks_and_grows(tmp_path):
    (tmp_path / "script.py").write_text(f"STUDY = {STUDY}\n{SCRIPT}")
    for model_count in ("2", "12"):
        result = run_command([*MPIRUN, "-n", "2", sys.executable, "script.py", model_count], cwd=tmp_path)
        assert result.returncode == 0, result.stderr
    assert (tmp_path / "rank1").exists()
    results = gms_hpc.load(tmp_path / "results.h5")
    assert (results.sizes["model"], results.failures.sum()) == (12, 0)


def select_with_annotations(sample: NDArray, cutoff: float = 0.0) -> NDArray:
    return np.abs(np.corrcoef(sample.T)) > cutoff


class AnnotatedEstimator:
    def __init__(self, prior: NDArray | None = None) -> None:
        self.prior = prior

    def fit(self, sample: NDArray) -> None:
        self.precision_ = np.linalg.inv(np.cov(sample.T))


@pytest.mark.parametrize(
    "procedure",
    [select_with_annotations, f"{__name__}:select_with_annotations", AnnotatedEstimator, AnnotatedEstimator()],
)
def test_an_annotation_may_name_a_type_imported_under_type_checking(procedure):
    table = np.random.default_rng(0).normal(size=(30, 4))
    assert gms_hpc.select(table, procedure=procedure).edges["selected"].sum() == 6


def define_annotated_class(base, default):
    class Settings(base):
        cutoff: float = default

    return Settings


@pytest.mark.parametrize(
    "define_class",
    [
        lambda default: define_annotated_class(object, default),
        lambda default: dataclasses.dataclass(define_annotated_class(object, default)),
        lambda default: dataclasses.dataclass(define_annotated_class(object, default), frozen=True, slots=True)(),
        lambda default: define_annotated_class(NamedTuple, default),
        lambda default: define_annotated_class(TypedDict, default),
        lambda default: define_annotated_class(pydantic.BaseModel, default),
    ],
    ids=["class", "dataclass", "instance", "NamedTuple", "TypedDict", "pydantic"],
)
def test_an_annotated_class_has_a_stable_fingerprint_that_includes_its_defaults(define_class):
    assert get_identity(define_class(0.1)) == get_identity(define_class(0.1)) != get_identity(define_class(0.2))


def test_the_fingerprint_of_a_public_call_does_not_depend_on_its_module():
    assert LiveFingerprint(gms_hpc.select).contents == b"'gms_hpc.observed.select.call'\n'select'\nNone"


def test_a_partial_has_the_description_of_its_function():
    def threshold_correlations(sample, cut):
        """Threshold the correlations."""

    plugin = build_procedure(functools.partial(threshold_correlations, cut=0.5))
    assert plugin.get_description() == "Threshold the correlations."


def test_a_closure_may_have_an_unassigned_variable():
    def build_function(has_cutoff):
        if has_cutoff:
            cutoff = 0.5
        return lambda sample: np.abs(np.corrcoef(sample.T)) > (cutoff if has_cutoff else 0)

    first, repeated, assigned = (build_procedure(build_function(flag)) for flag in (False, False, True))
    assert first.identity == repeated.identity != assigned.identity
    assert first.call_function(np.random.default_rng(0), np.eye(9, 4)).all()


def draw_with_fixed_seed(covariance, n, rng):
    return np.random.default_rng(42).multivariate_normal(np.zeros(len(covariance)), covariance, n)


def draw_with_fixed_global_seed(covariance, n, rng):
    np.random.seed(n)  # noqa: NPY002
    return np.random.multivariate_normal(np.zeros(len(covariance)), covariance, n)  # noqa: NPY002


def draw_with_shared_generator(covariance, n, rng, generator=np.random.default_rng(42)):  # noqa: B008
    return generator.multivariate_normal(np.zeros(len(covariance)), covariance, n)


def draw_without_seed(covariance, n, rng):
    return np.random.default_rng().multivariate_normal(np.zeros(len(covariance)), covariance, n)


@pytest.mark.parametrize(
    ("distribution", "message"),
    [
        (draw_with_fixed_seed, "the same sample for every seed"),
        (draw_with_fixed_global_seed, "the same sample for every seed"),
        (draw_with_shared_generator, "different samples for the same seed"),
        (draw_without_seed, "different samples for the same seed"),
    ],
)
def test_a_distribution_that_ignores_rng_is_refused(tmp_path, distribution, message):
    with pytest.raises(gms_hpc.InputError, match=f"{distribution.__name__} returns {message}.*'rng'"):
        run_study(tmp_path, STUDY | {"replicates": 1, "distribution": distribution})
    assert not (tmp_path / "results.h5").exists()


def test_global_random_state_chance_repeats_and_deterministic_models_are_accepted(tmp_path):
    def draw_one_of_two_samples(covariance, n, rng):
        return draw_with_fixed_seed(covariance, n, rng) * np.random.choice([-1, 1])  # noqa: NPY002

    study = STUDY | {
        "graph": lambda variables, density, rng: np.ones((variables, variables)),
        "generator": lambda adjacency, rng: np.eye(len(adjacency)) + 0.125 * adjacency,
        "distribution": draw_one_of_two_samples,
    }
    assert gms_hpc.load(run_study(tmp_path, study)).failures.sum() == 0

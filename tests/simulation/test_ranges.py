"""A task's result does not depend on how its samples and fits are divided, or on the order of the parts."""

import itertools

import numpy as np
import pytest

import gms_hpc
from gms_hpc.simulation.simulator import Simulator
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import read_study

BASE_STUDY = {
    "variables": 5,
    "density": 0.4,
    "models": 1,
    "replicates": 23,
    "sample_size": [4, 12, 30],
    "network": ["partial", "kendall"],
    "procedure": ["BH", "H"],
}
VARIANTS = {
    "gaussian": {},
    "several matrices": {"matrices_per_graph": 3},
    "no samples": {
        "matrices_per_graph": 3,
        "sample_size": None,
        "replicates": None,
        "network": None,
        "procedure": None,
    },
    "distributions": {
        "distribution": [
            {"name": "student", "dof": 3},
            {"name": "gaussian", "margins": "likert", "confounder": 0.5},
            {"name": "student", "dof": 4, "serial": 0.5, "cluster": 4, "margins": "exponential"},
        ]
    },
    "random procedure": {"network": "partial", "procedure": "max_t", "sample_size": 30, "replicates": 7},
    "metrics": {"metrics": ["AUC", "frobenius", "FDR"]},
    "two blocks of scatter matrices": {"network": "partial", "sample_size": 30, "replicates": 10_050},
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_shuffled_ranges_and_single_fits_give_the_bits_of_the_whole_task(variant):
    study = {key: value for key, value in (BASE_STUDY | VARIANTS[variant]).items() if value is not None}
    grid, rng = Grid(read_study(study)), np.random.default_rng(1)
    expected = Simulator(grid).run_task(0)
    assembler = Simulator(grid).assembler
    sums = assembler.create_sums()
    sample_count = grid.study.matrices_per_graph * grid.study.samples_per_matrix
    bounds = np.unique([0, sample_count, *rng.integers(0, sample_count, 5)]).tolist()
    for start, stop in rng.permutation(list(itertools.pairwise(bounds))).tolist():
        assert not sums.is_complete
        for segment in sums.list_missing(range(start, stop)):
            if assembler.reuse:  # One fit comes first, as if its rank had then been stopped.
                fit_indices = assembler.reuse.fit_indices
                known_mask = segment.known_mask | (fit_indices != rng.choice(fit_indices))[:, None]
                sums.add(Simulator(grid).run_segment(0, segment._replace(known_mask=known_mask)))
        for segment in sums.list_missing(range(start, stop)):
            result = Simulator(grid).run_segment(0, segment)
            sums.add(result)
            sums.add(result)  # A repeated range must not count twice.
    assert sums.is_complete
    actual = assembler.build_arrays(0, sums)
    assert {name: array.tobytes() for name, array in actual.items()} == {
        name: array.tobytes() for name, array in expected.items()
    }


def test_the_second_block_of_scatter_matrices_does_not_repeat_the_first():
    study = BASE_STUDY | VARIANTS["two blocks of scatter matrices"]
    first, second = (np.cov(gms_hpc.replay(study, replicate=replicate).sample.T) for replicate in (0, 10_000))
    assert not np.isclose(first, second).any()


def test_lassos_that_share_a_path_are_not_computed_apart():
    procedures = ["BH", "glasso", "H", {"name": "glasso", "penalty": "cv"}, "mb"]
    study = read_study(BASE_STUDY | {"network": "partial", "sample_size": 30, "procedure": procedures})
    assert Simulator(Grid(study)).assembler.reuse.fit_indices.tolist() == [0, 1, 0, 1, 4]

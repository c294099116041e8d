"""Limits, explicit defaults, and the messages of validators."""

import numpy as np
import pytest
from support import CASES, files_are_identical, run_study

import gms_hpc
from gms_hpc.core.axis_values import parse_component
from gms_hpc.core.component import Component
from gms_hpc.study.grid import Grid
from gms_hpc.study.loader import read_study

STUDY = {"variables": 5, "density": 0.4, "models": 1, "sample_size": 2000, "network": "partial", "procedure": "BH"}
LARGE_RATIO = {"name": "difference", "ratio": 100}


def test_a_large_ratio_is_refused():
    with pytest.raises(gms_hpc.InputError, match=r"second group's .* is 10,000,000, past the limit of 100,000"):
        Grid(read_study(CASES / "large_ratio.yaml"))


@pytest.mark.parametrize(
    "changes",
    [
        {"network": "kendall"},
        {"network": "partial_auto"},
        {"procedure": {"name": "BH", "transform": "difference"}},
        {"target": LARGE_RATIO | {"second": {"serial": 0.5}}},
        {"network": "kendall", "sample_size": 1000, "scenario": [{"variables": 101}]},
    ],
)
def test_the_rows_of_the_second_group_are_limited(changes):
    with pytest.raises(gms_hpc.InputError, match=r"second group's .* past the limit"):
        Grid(read_study(STUDY | {"target": LARGE_RATIO} | changes))


def test_a_large_second_group_is_accepted_until_its_rows_are_drawn():
    study = STUDY | {"target": LARGE_RATIO}
    assert Grid(read_study(study)).defined_mask.all()
    with pytest.raises(gms_hpc.InputError, match="is 200,000, past the limit"):
        gms_hpc.replay(study)


def test_a_target_with_explicit_defaults_resumes_and_merges(tmp_path):
    study = STUDY | {"replicates": 2}
    explicit = {"name": "difference", "removed": 0.25, "ratio": 1, "second": {}}
    first = run_study(tmp_path, study | {"target": "difference"}, "first.h5")
    second = run_study(tmp_path, study | {"target": explicit}, "second.h5")
    assert files_are_identical(gms_hpc.merge([first, second], tmp_path / "merged.h5"), first)
    assert files_are_identical(run_study(tmp_path, study | {"target": explicit}, "first.h5"), second)
    assert files_are_identical(run_study(tmp_path, study | {"target": "difference"}, "second.h5"), first)
    with pytest.raises(gms_hpc.InputError, match="target: the file has"):
        run_study(tmp_path, study | {"target": explicit | {"ratio": 2}}, "first.h5")


def test_explicit_defaults_change_no_component(tmp_path):
    np.savetxt(tmp_path / "matrix.csv", 0.3 ** np.abs(np.subtract.outer(range(3), range(3))), delimiter=",")
    rows = np.random.default_rng(0).normal(size=(60, 4)).cumsum(axis=1)
    np.savetxt(tmp_path / "rows.csv", rows, delimiter=",", header="a,b,c,d", comments="")
    required_values = {"file": "matrix.csv", "data": "rows.csv", "dof": 5, "share": 0.5, "above": 0.1}
    for kind in ("graph", "generator", "distribution", "network", "procedure", "target", "metric"):
        for name, component_type in Component.registry[kind].items():
            fields = component_type.model_fields
            config = {key: required_values[key] for key, field in fields.items() if field.is_required()}
            config |= {"name": name} | ({"edges": [[0, 1]]} if name == "custom" else {})
            defaults = {key: field.default for key, field in fields.items() if key not in config}
            expected = parse_component(component_type, config, tmp_path)
            actual = parse_component(component_type, config | defaults, tmp_path)
            assert (actual.identity, actual.model_dump()) == (expected.identity, expected.model_dump())


@pytest.mark.parametrize(
    ("changes", "expected"),
    [
        (
            {"procedure": {"name": "mb", "transform": "rank"}},
            r"^mb: unknown transform 'rank'\. Choose from: [\w, ]+\.$",
        ),
        ({"network": {"name": "partial", "transform": ["log", "x"]}}, r"^partial: unknown transform 'x'\.[\w:, ]+\.$"),
        ({"generator": {"name": "diagonal_shift", "low": 2}}, r"^diagonal_shift: 'low' should be .*, which is 1\.$"),
    ],
)
def test_an_error_in_a_validator_is_one_message(changes, expected):
    with pytest.raises(gms_hpc.InputError, match=expected):
        read_study(STUDY | changes)

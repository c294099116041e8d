"""Each public call has an example, whose output is the real one."""

import doctest
import inspect

import numpy as np
import pytest

import gms_hpc

pytestmark = pytest.mark.manual

CALLS = [name for name in gms_hpc.__all__ if inspect.isfunction(getattr(gms_hpc, name))]
STUDY = {"variables": 8, "density": [0.2, 0.4], "models": 5, "sample_size": 100, "procedure": ["H", "BH"]}


@pytest.mark.parametrize("name", CALLS)
def test_the_example_of_a_public_call(tmp_path, monkeypatch, name):
    monkeypatch.chdir(tmp_path)
    gms_hpc.run(STUDY, "results.h5", quiet=True)
    gms_hpc.run(STUDY | {"procedure": "storey"}, "theirs.h5", quiet=True)
    np.savetxt("data.csv", gms_hpc.generate(8, 0.3).sample(300), delimiter=",")
    (example,) = doctest.DocTestFinder().find(getattr(gms_hpc, name), globs={"gms_hpc": gms_hpc})
    failed, tried = doctest.DocTestRunner().run(example)
    assert tried
    assert not failed

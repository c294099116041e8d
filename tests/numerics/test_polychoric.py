"""Polychoric correlations, against lavaan, a closed form and the reference implementation."""

import latent
import numpy as np
import pytest
from support import FILES

from gms_hpc.numerics import polychoric
from gms_hpc.numerics.polychoric import PolychoricFit


def test_correlations_match_lavaan():
    data = np.loadtxt(FILES / "peers/likert_600x25.csv", delimiter=",")
    expected = np.loadtxt(FILES / "peers/likert_polychoric.csv", delimiter=",")
    np.testing.assert_allclose(PolychoricFit(data.T).correlations, expected, atol=0.015)


def test_median_splits_give_the_sine_of_the_phi_coefficient():
    rows = np.repeat([[0.0, 0, 1, 1], [0, 1, 0, 1]], [350, 150, 150, 350], axis=1)
    assert PolychoricFit(rows).correlations[0, 1] == pytest.approx(np.sin(np.pi / 2 * 0.4), abs=1e-6)


@pytest.mark.parametrize("margin", latent.MARGINS)
@pytest.mark.parametrize("max_chunk_values", [100, 10**6])
def test_influences_give_the_reference_variances(monkeypatch, margin, max_chunk_values):
    monkeypatch.setattr(polychoric, "_MAX_CHUNK_VALUES", max_chunk_values)
    data, _ = latent.draw_sample(np.random.default_rng(3), 5, 190, "symptoms", margin)
    actual = np.concatenate(list(PolychoricFit(data.T).iter_influences(np.ones((5, 5)))), axis=2)
    expected = latent.estimate_latent_correlations(data)[1]
    np.testing.assert_allclose((actual**2).sum(axis=2), (expected**2).sum(axis=0) / 190**2, rtol=0.01)

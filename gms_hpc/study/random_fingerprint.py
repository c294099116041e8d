"""Detecting a version of NumPy, Numba or NetworkX that would draw other random numbers."""

import zlib

import numpy as np

from gms_hpc.numerics.ziggurat import draw_standard_normal
from gms_hpc.study.schema import Study


def compute_random_fingerprint(study: Study) -> dict[str, str]:
    """Return checksums of a few draws: of NumPy's generators, and of each random graph family of `study`."""
    rng = np.random.default_rng(0)
    draws = {
        "numbers": np.hstack([rng.random(9), rng.chisquare(3, 9), rng.permutation(9), draw_standard_normal(rng, (9,))])
    }
    for family in study.graph or [scenario.graph for scenario in study.scenario]:
        if not (family.is_plugin or family.get_fixed_graph() or family.find_undefined_reason(12, 0.3)):
            draws[family.stream_key] = family.draw_graph(np.random.default_rng(0), 12, 0.3).edge_mask
    return {name: f"{zlib.crc32(values.astype(np.float32).tobytes()):08x}" for name, values in draws.items()}

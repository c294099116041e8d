"""Random streams, keyed by the seed and by values: never by rank, order or position in a list."""

import hashlib
from functools import partial
from typing import NamedTuple

import numpy as np

from gms_hpc.core.arrays import Rng
from gms_hpc.models.distributions.sampling import StreamFactory
from gms_hpc.models.sampler import Point


class _PointKeys(NamedTuple):
    """The prefixes of the stream keys at one point."""

    # This reference keeps the point's `id` from being reused.
    point: Point
    graph_key: str
    matrix_key: str


class RandomStreams:
    """The streams of a study with `seed`. Each is NumPy's SFC64, with a 256-bit hash of its key as its state."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self._generators: dict[str, Rng] = {}
        self._keys_by_point_id: dict[int, _PointKeys] = {}

    def create_graph_rng(self, point: Point, graph_index: int) -> Rng:
        """Return the stream of the graph `graph_index` at `point`.

        The matrix generator is not in its key, so that generators are compared on the same graphs.
        """
        return self._reseed_generator(f"{self._get_point_keys(point).graph_key}|{graph_index}", "graph")

    def create_matrix_streams(self, point: Point, graph_index: int, matrix_index: int) -> StreamFactory:
        """Return the named streams of the matrix `matrix_index`, and of its samples, on a graph at `point`."""
        key = f"{self._get_point_keys(point).matrix_key}|{graph_index}|{matrix_index}"
        return partial(self._reseed_generator, key)

    def _get_point_keys(self, point: Point) -> _PointKeys:
        if id(point) not in self._keys_by_point_id:
            graph_key = f"{self.seed}|{point.variable_count}|{point.density:.12g}|{point.graph.stream_key}"
            matrix_key = f"{graph_key}|{point.generator.stream_key}"
            self._keys_by_point_id[id(point)] = _PointKeys(point, graph_key, matrix_key)
        return self._keys_by_point_id[id(point)]

    def _reseed_generator(self, key: str, name: str) -> Rng:
        """Return a cached generator, seeded from `key` and `name`. Reseeding is five times faster than creating one.

        Names that differ only after a slash share a generator, so their streams must be used one after another.
        """
        prefix = name.partition("/")[0]
        if prefix not in self._generators:
            self._generators[prefix] = np.random.Generator(np.random.SFC64(0))
        generator = self._generators[prefix]
        state = np.frombuffer(hashlib.blake2b(f"{key}|{name}".encode(), digest_size=32).digest(), "<u8")
        generator.bit_generator.state = {
            "bit_generator": "SFC64",
            "state": {"state": state},
            "has_uint32": 0,
            "uinteger": 0,
        }
        return generator

"""Requests for samples, and batched draws of noise and scatter matrices that do not depend on the batch size."""

from collections.abc import Callable, Collection, Iterator, Mapping
from functools import lru_cache, partial
from typing import Any, NamedTuple

import numpy as np

from gms_hpc.core.arrays import Floats, Rng, count_pairs
from gms_hpc.core.jit import get_time_excluding_compilation, kernel
from gms_hpc.core.task_context import get_task_context
from gms_hpc.models.distributions.sequential_stream import SequentialStream
from gms_hpc.numerics.ziggurat import draw_standard_gamma, draw_standard_normal
from gms_hpc.selection.samples import Samples

# Replicates share a random stream in blocks of about this many columns. Changing it changes the results.
BLOCK_COLUMN_COUNT = 500
# Scatter matrices share their streams in blocks of this many replicates. Changing it changes the results.
SCATTER_BLOCK_SIZE = 10_000
# A batch holds about this many values, to fit in the CPU cache. No result depends on it.
BATCH_VALUES = 160_000

# Marks the name of a stream of the first of two paired groups. It is not hashed.
PARTNER_PREFIX = "partner "

# Returns the random stream of a given name, from its start. The name is hashed into the seed, so it must not change.
type StreamFactory = Callable[[str], Rng]


class SampleSource(NamedTuple):
    """How samples are drawn. Networks with equal sources get the same samples."""

    # Whether K is the precision matrix, and not the covariance matrix.
    is_conditional: bool
    # Whether the scatter matrix is drawn directly, and any rows afterwards.
    scatter_first: bool


class SampleRequest(NamedTuple):
    """The samples to draw from one model."""

    streams: StreamFactory
    # The lower triangular L with K = LLᵀ.
    cholesky_factor: Floats
    # The study's number of replicates, which determines the size of the last block.
    replicate_count: int
    # Each list is in increasing order.
    sample_sizes: Mapping[SampleSource, list[int]]
    # The sample sizes at which a scatter-first source must draw rows too.
    sample_sizes_with_rows: Collection[int]
    # The replicates to yield. Their samples are the same in any range.
    replicates: range
    # By source and sample size, the cell that a slow distribution reports to the task context while it draws.
    positions: Mapping[tuple[SampleSource, int], Mapping[str, Any]] = {}
    # The model's `parameters`.
    parameters: Mapping[str, Any] = {}
    # The correlation of its normal numbers with those of the streams whose names start with `PARTNER_PREFIX`.
    partner_correlation: float = 0.0

    def add_stream_prefix(self, prefix: str) -> SampleRequest:
        """Return a request for other samples, whose streams' names start with `prefix`. This is its partner."""

        def get_stream(name: str) -> Rng:
            is_partner = name.startswith(PARTNER_PREFIX)
            return self.streams(name.removeprefix(PARTNER_PREFIX) if is_partner else f"{prefix} {name}")

        return self._replace(streams=get_stream)

    def for_validation(self) -> SampleRequest:
        """Return the request for the second samples, on which a method is tuned."""
        return self.add_stream_prefix("validation")


class SampleBatch(NamedTuple):
    """The samples of consecutive replicates from one source."""

    source: SampleSource
    first_replicate: int
    # In increasing sample size. The rows of each are a prefix of the next one's.
    nested_samples: list[Samples]


def get_block_size(variable_count: int) -> int:
    """Return how many replicates of `variable_count` variables share one random stream."""
    return max(BLOCK_COLUMN_COUNT // variable_count, 1)


def draw_noise_batches(
    request: SampleRequest, sample_size: int, draw_noise: Callable[[StreamFactory, tuple[int, int, int]], Floats]
) -> Iterator[tuple[int, Floats]]:
    """Yield the first replicate and the noise (replicate, variable, observation) of each batch of `request`.

    `draw_noise(streams, shape)` draws one block, with `sample_size` observations. It fills the array in the order
    (observation, replicate, variable), so that a smaller sample is a prefix of a larger one.
    """
    variable_count = len(request.cholesky_factor)
    block_size = get_block_size(variable_count)
    batch_size = max(BATCH_VALUES // (variable_count * sample_size), 1)
    for block_start, replicates in _split_into_blocks(request.replicates, block_size):
        block_replicate_count = min(block_size, request.replicate_count - block_start)

        def create_block_rng(name: str, block_start: int = block_start) -> Rng:
            return request.streams(f"{name}/{block_start}")

        start_time = get_time_excluding_compilation()
        noise = draw_noise(create_block_rng, (sample_size, block_replicate_count, variable_count))
        if len(replicates) < block_replicate_count:
            noise = noise[:, replicates.start - block_start : replicates.stop - block_start]
            discarded_fraction = 1 - len(replicates) / block_replicate_count
            get_task_context().setup_seconds += discarded_fraction * (get_time_excluding_compilation() - start_time)
        for offset in range(0, len(replicates), batch_size):
            yield replicates.start + offset, noise[:, offset : offset + batch_size].transpose(1, 2, 0)


def _split_into_blocks(replicates: range, block_size: int) -> Iterator[tuple[int, range]]:
    """Yield the first replicate of each block that `replicates` overlap, and their part in that block."""
    for block_start in range(replicates.start - replicates.start % block_size, replicates.stop, block_size):
        yield block_start, range(max(replicates.start, block_start), min(replicates.stop, block_start + block_size))


def draw_wishart_roots(
    request: SampleRequest, sample_sizes: list[int]
) -> Iterator[tuple[int, int, Floats, Floats | None]]:
    """Draw the Cholesky factors of white noise's scatter matrices for `request`, at each of `sample_sizes`.

    This is Bartlett's decomposition, whose cost does not depend on the sample size n. For a factor A, AAᵀ is
    distributed as the centered scatter matrix of n standard normal rows. If n ≤ N, A has n − 1 non-zero columns.

    Yields
    ------
    first_replicate, sample_size
        The position of the batch.
    roots
        The lower triangular factors A, (replicate, variable, variable).
    normals
        Independent standard normals (replicate, variable, observation) if `request` needs the rows, and else None.
    """
    variable_count = len(request.cholesky_factor)
    for block_start, replicates in _split_into_blocks(request.replicates, SCATTER_BLOCK_SIZE):
        off_diagonal_stream, diagonal_streams, row_streams = _open_scatter_streams(request, sample_sizes, block_start)
        streams = [off_diagonal_stream, *diagonal_streams.values(), *row_streams.values()]
        if len(replicates) < min(SCATTER_BLOCK_SIZE, request.replicate_count - block_start):
            for stream in streams:
                stream.seek(replicates.start - block_start)
        for batch_start in replicates[:: off_diagonal_stream.max_batch_size]:
            replicate_count = min(off_diagonal_stream.max_batch_size, replicates.stop - batch_start)
            off_diagonals = off_diagonal_stream.draw(replicate_count)
            for n, diagonal_stream in diagonal_streams.items():
                roots = np.zeros((replicate_count, variable_count, variable_count))
                _fill_roots(off_diagonals, diagonal_stream.draw(replicate_count), roots)
                if n not in row_streams:
                    yield batch_start, n, roots, None
                    continue
                for offset in range(0, replicate_count, row_streams[n].max_batch_size):
                    batch_roots = roots[offset : offset + row_streams[n].max_batch_size]
                    yield batch_start + offset, n, batch_roots, row_streams[n].draw(len(batch_roots))
        for stream in streams:
            stream.cache_state()


def _open_scatter_streams(
    request: SampleRequest, sample_sizes: list[int], block_start: int
) -> tuple[SequentialStream, dict[int, SequentialStream], dict[int, SequentialStream]]:
    """Return a block's streams: of the factors' off-diagonal entries, and by sample size of diagonals and of rows."""
    variable_count = len(request.cholesky_factor)
    suffix = f"/{block_start}" if block_start else ""
    batch_size = max(BATCH_VALUES // (4 * variable_count * variable_count), 1)
    draw_off_diagonals = partial(_draw_normals, (count_pairs(variable_count),))
    off_diagonal_stream = SequentialStream(request.streams(f"bartlett{suffix}"), draw_off_diagonals, batch_size)
    diagonal_streams, row_streams = {}, {}
    for n in sample_sizes:
        draw_diagonals = partial(_draw_half_chi_squares, _list_gamma_shapes(n, variable_count))
        diagonal_streams[n] = SequentialStream(request.streams(f"bartlett at {n}{suffix}"), draw_diagonals, batch_size)
        if n in request.sample_sizes_with_rows:
            draw_rows = partial(_draw_normals, (variable_count, n))
            row_batch_size = max(BATCH_VALUES // (variable_count * n), 1)
            row_streams[n] = SequentialStream(request.streams(f"rows at {n}{suffix}"), draw_rows, row_batch_size)
    return off_diagonal_stream, diagonal_streams, row_streams


def _draw_normals(shape: tuple[int, ...], rng: Rng, replicate_count: int) -> Floats:
    return draw_standard_normal(rng, (replicate_count, *shape))


@lru_cache(maxsize=256)
def _list_gamma_shapes(sample_size: int, variable_count: int) -> Floats:
    """Return half the degrees of freedom of each non-zero diagonal entry of a Bartlett factor."""
    return np.arange(sample_size - 1, max(sample_size - 1 - variable_count, 0), -1) / 2


def _draw_half_chi_squares(shapes: Floats, rng: Rng, replicate_count: int) -> Floats:
    return draw_standard_gamma(rng, shapes, replicate_count)


@kernel("void(f8[:, :, ::1], f8, i8)")
def apply_autoregression(rows: Floats, coefficient: float, series_length: int) -> None:
    """Turn the innovations in `rows` (observation, replicate, variable) into stationary AR(1) series, in place.

    A `coefficient` of 1 gives a random walk. A new series starts every `series_length` observations.
    """
    innovation_scale = np.sqrt(1 - coefficient**2) if coefficient < 1 else 1.0
    for t in range(len(rows)):
        if t % series_length:
            previous, current = rows[t - 1].ravel(), rows[t].ravel()
            for k in range(len(current)):
                current[k] = coefficient * previous[k] + innovation_scale * current[k]


@kernel("void(f8[:, ::1], f8[:, ::1], f8[:, :, ::1])")
def _fill_roots(off_diagonals: Floats, half_chi_squares: Floats, roots: Floats) -> None:
    """Fill the lower triangles of `roots` from `off_diagonals` (replicate, pair) and `half_chi_squares`.

    `half_chi_squares` (replicate, rank) holds half of each squared diagonal entry. Columns beyond the rank are zero.
    """
    rank = half_chi_squares.shape[1]
    for replicate in range(len(roots)):
        for i in range(roots.shape[1]):
            row_start = i * (i - 1) // 2
            for j in range(i):
                roots[replicate, i, j] = off_diagonals[replicate, row_start + j] if j < rank else 0.0
            roots[replicate, i, i] = np.sqrt(2 * half_chi_squares[replicate, i]) if i < rank else 0.0

"""Multithreaded processing of profiles in vectorized blocks."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from plyscope.core.cpu import count_cores
from plyscope.tape.types import FloatArray

_BLOCK_POINTS = 200_000  # small enough for a block to stay in the CPU cache


def map_profile_blocks[T](
    function: Callable[[FloatArray], Iterable[T]], lines: Sequence[FloatArray] | FloatArray
) -> list[T]:
    """Apply a vectorized function to blocks of equally long profiles, with one thread per core.

    Parameters
    ----------
    function
        Maps a block of shape (profiles, points) to one result per row. It must be thread-safe.
    lines
        The profiles, each of shape (points,). Their lengths may differ.

    Returns
    -------
    list
        One result per profile, in the order of `lines`.

    Examples
    --------
    >>> map_profile_blocks(lambda block: block.sum(axis=1).tolist(), [np.ones(2), np.ones(3), np.zeros(2)])
    [2.0, 3.0, 0.0]
    """
    indices_by_length = defaultdict(list)
    for index, line in enumerate(lines):
        indices_by_length[len(line)].append(index)
    blocks: list[list[int]] = []
    for length, indices in indices_by_length.items():
        block_size = max(1, _BLOCK_POINTS // length)
        blocks += [indices[start : start + block_size] for start in range(0, len(indices), block_size)]

    def process_block(indices: list[int]) -> list[tuple[int, T]]:
        return list(zip(indices, function(np.array([lines[index] for index in indices])), strict=True))

    if len(blocks) == 1:
        return [result for _, result in process_block(blocks[0])]
    with ThreadPoolExecutor(count_cores()) as pool:
        results = dict(pair for pairs in pool.map(process_block, blocks) for pair in pairs)
    return [results[index] for index in range(len(lines))]

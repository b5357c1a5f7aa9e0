"""An ordered, bounded parallel map over threads that call torch."""

from collections import deque
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import torch

_PENDING_PER_THREAD = 8


def map_in_order[T](function: Callable[[int], T], count: int, max_pending: int) -> Iterator[T]:
    """Yield ``function(index)`` for each index in order, computing ahead on torch's number of threads.

    One item per thread is faster than all threads on one item, and overlaps with the consumer's work.
    If there are fewer items than threads, torch's intra-op threads are divided among them.

    Parameters
    ----------
    function
        A thread-safe function of the index.
    count
        The number of items.
    max_pending
        The maximum number of items to compute ahead, which bounds the memory.

    Yields
    ------
    object
        The results for indices 0 to ``count - 1``.
    """
    torch_thread_count = torch.get_num_threads()
    worker_count = min(torch_thread_count, count, max_pending)
    pending: deque[Future[T]] = deque()
    pool = ThreadPoolExecutor(
        worker_count, initializer=_set_torch_threads, initargs=(torch_thread_count // worker_count,)
    )
    try:
        for index in range(count):
            pending.append(pool.submit(function, index))
            if len(pending) > min(_PENDING_PER_THREAD * worker_count, max_pending):
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
    finally:
        pool.shutdown(cancel_futures=True)
        torch.set_num_threads(torch_thread_count)


def _set_torch_threads(thread_count: int) -> None:
    torch.get_num_threads()  # torch initializes a thread on first use, which would undo the next line
    torch.set_num_threads(thread_count)

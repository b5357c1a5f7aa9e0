"""Progress reporting, to a terminal or to a callback."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from tqdm import tqdm

type ProgressCallback = Callable[[str, float], None]

_callback: ContextVar[ProgressCallback | None] = ContextVar("progress_callback", default=None)


@contextmanager
def set_progress_callback(callback: ProgressCallback) -> Iterator[None]:
    """Send progress to `callback` instead of drawing progress bars, within the block.

    Parameters
    ----------
    callback
        Called with the step's name and the completed fraction, from 0 to 1. It may raise to cancel the work.
    """
    token = _callback.set(callback)
    try:
        yield
    finally:
        _callback.reset(token)


@contextmanager
def track_progress(step: str, total: int, unit: str) -> Iterator[Callable[[int], None]]:
    """Report the progress of one step. The bar goes to stderr, and appears after 0.3 s.

    Parameters
    ----------
    step
        The step's name, such as ``"Training"``.
    total
        The number of work items.
    unit
        The name of one work item, such as ``"slice"``.

    Yields
    ------
    callable
        Takes the number of items completed since the previous call.
    """
    callback = _callback.get()
    completed_count = 0
    with tqdm(desc=step, total=total, unit=unit, delay=0.3, mininterval=0.5, disable=bool(callback)) as bar:

        def advance(item_count: int) -> None:
            nonlocal completed_count
            completed_count += item_count
            bar.update(item_count)
            if callback:
                callback(step, completed_count / max(total, 1))

        yield advance

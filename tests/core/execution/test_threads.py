import torch
from hypothesis import given
from hypothesis import strategies as st

from plyscope.core.execution.threads import map_in_order


@given(count=st.integers(1, 40), max_pending=st.integers(1, 10), thread_count=st.integers(1, 4))
def test_map_in_order_keeps_the_order_and_bounds_the_lookahead(count, max_pending, thread_count):
    started_indices, original_thread_count = [], torch.get_num_threads()

    def square_index(index):
        started_indices.append(index)
        return index**2

    torch.set_num_threads(thread_count)
    try:
        for index, result in zip(range(count), map_in_order(square_index, count, max_pending), strict=True):
            assert result == index**2
            assert max(started_indices) <= index + max_pending
        assert torch.get_num_threads() == thread_count
    finally:
        torch.set_num_threads(original_thread_count)

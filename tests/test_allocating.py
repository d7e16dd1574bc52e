"""The arrays that kernels are given."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from sktopic._sampling.allocating import CACHE_LINE, aligned_scratch, mapped_zeros


@given(st.lists(st.integers(0, 70), min_size=1, max_size=6))
def test_scratch_arrays_are_aligned_zeros_that_do_not_overlap(sizes):
    arrays = aligned_scratch(*sizes)
    for number, array in enumerate(arrays):
        assert not len(array) or array.ctypes.data % CACHE_LINE == 0
        array += number + 1
    assert np.concatenate(arrays).tolist() == (np.repeat(range(len(sizes)), sizes) + 1).tolist()


@pytest.mark.parametrize("size", [0, 1, 5000])
def test_mapped_zeros_can_be_written_like_any_array(size):
    mapped = mapped_zeros(np.int64(size), np.uint16)
    mapped += 3
    np.testing.assert_array_equal(mapped, np.full(size, 3, np.uint16), strict=True)


def test_a_failed_mapping_is_a_memory_error():
    with pytest.raises(MemoryError, match="Unable to allocate"):
        mapped_zeros(2**60, np.uint16)

import numpy as np
from hypothesis import example, given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sktopic._sampling.sums import widen, zero_sums


@given(n_rows=st.integers(1, 40), n_topics=st.integers(1, 70))
@example(n_rows=9, n_topics=7)
@example(n_rows=9, n_topics=8)
def test_widening_in_place_equals_a_copy(n_rows, n_topics):
    rng, sums = np.random.default_rng(0), zero_sums(n_rows, n_topics)
    assert sums.shape[1] % 16 == 0 and not sums.any()
    sums[:] = rng.normal(size=sums.shape)
    columns = rng.permutation(n_topics)
    expected = np.maximum(sums[:, columns], 0).astype(np.float64)
    widened = widen(sums, columns)
    assert_array_equal(widened, expected, strict=True)
    assert widened.flags.c_contiguous
    assert n_topics < 8 or np.shares_memory(widened, sums)

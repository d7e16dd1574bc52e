"""Which topics are merged, and how numbers are kept."""

import itertools

import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sktopic._sampling.merging import matched_labels, merged_labels


def plain_ward(counts, n_left):
    sizes = counts.sum(axis=0)
    points, clusters = np.sqrt(counts / sizes).T, [[k] for k in range(len(sizes))]

    def scatter(members):
        centre = np.average(points[members], axis=0, weights=sizes[members])
        return sizes[members] @ np.sum((points[members] - centre) ** 2, axis=1)

    while len(clusters) > n_left:
        pairs = itertools.combinations(clusters, 2)
        a, b = min(pairs, key=lambda p: scatter(p[0] + p[1]) - scatter(p[0]) - scatter(p[1]))
        clusters = [each for each in clusters if each not in (a, b)] + [sorted(a + b)]
    return sorted(clusters)


@given(st.integers(0, 1000), st.integers(1, 9))
def test_merging_is_wards_method_and_follows_the_order_of_alpha(seed, n_left):
    rng = np.random.default_rng(seed)
    counts, alpha = rng.gamma(0.3, size=(20, 10)) * rng.uniform(1, 50, 10), rng.random(n_left)
    labels = merged_labels(counts, 10, alpha)
    found = sorted(np.flatnonzero(labels == k).tolist() for k in range(n_left))
    assert found == plain_ward(counts, n_left)
    assert_array_equal(np.argsort(np.bincount(labels, counts.sum(axis=0))), np.argsort(alpha))


def test_empty_topics_go_first():
    labels = merged_labels(np.array([[0.0, 5, 0, 0, 1], [0, 0, 0, 4, 1]]), 5, np.ones(3))
    assert len(set(labels[[1, 3, 4]])) == 3


def test_swapped_topics_get_their_numbers_back():
    earlier, order = np.random.default_rng(0).gamma(0.3, size=(20, 5)), [2, 0, 4, 1, 3]
    assert_array_equal(matched_labels(earlier[:, order].copy(), 5, earlier), order)

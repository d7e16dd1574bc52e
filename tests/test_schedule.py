"""Whatever the threads' timing, tiles never clash and each sees the same topic totals."""

import threading

import numba
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from sktopic._sampling.schedule import Board, Threads, claim_tile, finish_tile

claim = numba.njit(lambda board, home: claim_tile(board, home))
finish = numba.njit(lambda board, tile: finish_tile(board, tile))


@pytest.mark.parametrize(("n_groups", "n_open"), [(1, 1), (2, 1), (4, 1), (8, 2), (16, 2)])
@settings(max_examples=15)
@given(n_threads=st.integers(1, 20), seed=st.integers(0, 2**32))
def test_any_interleaving_gives_each_tile_its_own_rows_and_fixed_totals(
    n_groups, n_open, n_threads, seed
):
    rng, board = np.random.default_rng(seed), Board.empty(n_groups, 16)
    board.totals[:] = rng.integers(10**6, size=16)
    for _ in range(2):  # the second sweep finds what the first left on the board
        before, changes = board.totals.copy(), rng.integers(-99, 99, (n_groups, n_groups, 16))
        board.counters[:], held, done = 0, [], []
        while len(done) < n_groups**2:
            eager = not held or (len(held) < n_threads and rng.random() < 0.7)
            if eager and (tile := claim(board, int(rng.integers(n_groups)))) >= 0:
                group, terms = divmod(tile, n_groups)
                assert all(other // n_groups != group for other in held)
                assert all(other % n_groups != terms for other in held)
                diagonal = (terms - group) % n_groups
                assert all(  # rows of terms pass from group to group in a fixed order
                    (terms - earlier) % n_groups * n_groups + terms in done
                    for earlier in range(diagonal)
                )
                closed = max(diagonal + 1 - n_open, 0)
                seen = changes[:, :closed].sum(axis=(0, 1)) + changes[group, closed:diagonal].sum(0)
                assert_array_equal(board.tile_totals[group], before + seen)
                board.tile_totals[group] += changes[group, diagonal]
                held.append(tile)
            else:
                done.append(held.pop(rng.integers(len(held))))
                finish(board, done[-1])
        assert sorted(done) == list(range(n_groups**2))
        assert claim(board, 0) == -1
        assert_array_equal(board.totals, before + changes.sum(axis=(0, 1)))


def test_one_slow_tile_does_not_hold_up_the_next_diagonal():
    board, others = Board.empty(8, 16), []
    claim(board, 0)
    while (tile := claim(board, 4)) >= 0:
        others.append(tile)
        finish(board, tile)
    assert len(others) == 7 + 6  # on the next diagonal, two tiles share rows with the slow one


@pytest.mark.parametrize("n_threads", [1, 2, 5])
@pytest.mark.parametrize("n_jobs", [0, 1, 2, 50])
def test_jobs_run_once_each_and_answer_in_order(n_threads, n_jobs):
    ran = []

    def job(number):
        ran.append((number, threading.get_ident()))
        return number

    with Threads(n_threads) as threads:
        assert threads.run(lambda n=n: job(n) for n in range(n_jobs)) == list(range(n_jobs))
    assert sorted(number for number, _ in ran) == list(range(n_jobs))
    assert len({thread for _, thread in ran}) <= n_threads


def test_jobs_run_at_once_and_a_helpers_error_reaches_the_caller():
    both = threading.Barrier(2, timeout=60)

    def fail():
        both.wait()
        raise KeyError("from the helper")

    with Threads(2) as threads, pytest.raises(KeyError, match="from the helper"):
        threads.run([both.wait, fail])

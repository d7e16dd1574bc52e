"""The Gibbs sweep for many topics, which weighs only those that a row has.

A token's weight for topic k is (outer_k + a_k) / (n_k + V * beta) * (inner_k + b_k), where outer
and inner are its term and its document, or the other way round. Tokens are sorted by their outer
row, whose factor is computed for all topics. The weight then has two parts: the factor times the
inner row's few counts, and the factor times b, whose sums are kept up to date.

A token is offered another topic than its own, and takes it by the rule of Liu (1996): the posterior
is that of plain Gibbs draws, but tokens move more often. One that stays writes nothing, so the
next need not wait for it.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from .allocating import aligned_scratch, padded_table
from .compiling import kernel, step
from .emitting import WIDTH
from .lanes import (
    Lanes,
    after,
    bits_less,
    count_bits,
    cumulate,
    load,
    look_up,
    multiply_add,
    place_of,
    prefetch,
    splat,
    store,
    sum_lanes,
    uniforms,
)
from .layout import Tokens, weight_of
from .schedule import Board, Sweep, Threads, claim_tile, finish_tile
from .tables import Table

_SPAN = WIDTH * WIDTH  # the topics of one lane within a span make a block
_AHEAD = 4  # tokens whose lists are on their way into the cache
_SHORT, _SHORT_IN_TILE = 16, 4  # tokens of a mean document; for fewer, its factors do not pay
_ONE, _WIDTH = np.uint64(1), np.uint64(WIDTH)


class Outer(NamedTuple):
    """Each token's row of a dense table."""

    rows: np.ndarray
    counts: np.ndarray
    priors: np.ndarray  # padded rows, flattened
    prior_rows: np.ndarray  # empty if all rows share the first


class Inner(NamedTuple):
    """Each token's row of a listed table."""

    rows: np.ndarray
    counts: np.ndarray
    starts: np.ndarray
    topics: np.ndarray
    lengths: np.ndarray
    priors: np.ndarray


def terms_are_outer(mean_length: float, n_groups: int, prior_rows: np.ndarray | None) -> bool:
    return prior_rows is None and mean_length < max(_SHORT, _SHORT_IN_TILE * n_groups)


class Axes:
    """A chain's tables, of which one is listed. It sorts the tokens by the other."""

    def __init__(
        self,
        tokens: Tokens,
        documents: Table,
        terms: Table,
        prior_rows: np.ndarray | None,
        threads: Threads,
    ) -> None:
        self._by_term = terms.topics is None
        sides = [(tokens.documents, documents), (tokens.terms, terms)]
        (outer_rows, outer), (inner_rows, inner) = sides[::-1] if self._by_term else sides
        prior_rows = np.zeros(0, np.uint32) if prior_rows is None else prior_rows
        self._outer = partial(Outer, outer_rows, outer.counts, prior_rows=prior_rows)
        assert inner.topics is not None
        lengths = np.zeros(inner.n_rows, np.uint32)
        self._inner = partial(Inner, inner_rows, inner.counts, inner.starts, inner.topics, lengths)
        tokens.sort_tiles(outer_rows, threads)

    def of(self, sweep: Sweep) -> tuple[Outer, Inner]:
        priors = sweep.document_priors, padded_table(np.full((1, sweep.n_topics), sweep.beta))[0]
        outer, inner = priors[::-1] if self._by_term else priors
        return self._outer(outer), self._inner(inner)


class Work(NamedTuple):
    """One thread's scratch space."""

    inverses: np.ndarray
    factors: np.ndarray  # of the current outer row
    blocks: np.ndarray  # sums of factors * b
    running: np.ndarray
    edges: np.ndarray
    fractions: np.ndarray  # random: which topic is offered
    chances: np.ndarray  # and whether it is taken

    @classmethod
    def of(cls, width: int, refresh: int) -> Work:
        blocks, run = -(-width // _SPAN) * WIDTH, refresh + WIDTH
        return cls(*aligned_scratch(width, width, blocks, width, 2 * WIDTH, run, run))


@kernel
def sample_tiles(
    sweep: Sweep, board: Board, tokens: Tokens, outer: Outer, inner: Inner, work: Work, home: int
) -> None:
    """Redraw tiles from the board."""
    for _ in range(sweep.max_tiles):
        tile = claim_tile(board, home)
        if tile < 0:
            return
        totals = board.tile_totals[tile // len(board.tile_totals)]
        stop = tokens.tile_starts[tile + 1]
        for start in range(tokens.tile_starts[tile], stop, sweep.refresh):
            for j in range(0, sweep.refresh, WIDTH):
                store(work.fractions, j, uniforms(sweep.seed, start + j))
                store(work.chances, j, uniforms(~sweep.seed, start + j))
            run = np.uint64(start), np.uint64(min(start + sweep.refresh, stop))
            _sample_run(sweep, run, tokens, outer, inner, totals, work)
        finish_tile(board, tile)


@step
def _sample_run(
    sweep: Sweep,
    run: tuple[np.uint64, np.uint64],
    tokens: Tokens,
    outer: Outer,
    inner: Inner,
    totals: np.ndarray,
    work: Work,
) -> None:
    """Redraw the tokens between two readings of the topic totals."""
    (first, stop), width = run, np.uint64(len(totals))
    own = weight_of(tokens, first) * sweep.placed
    for k in range(sweep.n_topics):
        total = totals[k] - own * (k == tokens.topics[first])
        work.inverses[k] = np.float32(1) / (np.float32(total) + sweep.beta_sum)
    following, fetched = first, np.uint64(0)
    while following < stop:
        row = outer.rows[following]
        prior = outer.prior_rows[row] * width if len(outer.prior_rows) else np.uint64(0)
        at = row * width, prior
        smoothing = _compute_factors(outer, at, inner.priors, work)
        while following < stop and outer.rows[following] == row:
            i, following = following, following + _ONE
            _prefetch_list(inner, i + np.uint64(_AHEAD))
            fetched = _prefetch_rows(outer.counts, at[0], width, fetched)
            old, weight = np.uint64(tokens.topics[i]), weight_of(tokens, i)
            removed = weight * sweep.placed
            listing = inner.rows[i]
            start, length = np.uint64(inner.starts[listing]), np.uint64(inner.lengths[listing])
            held, placed = work.factors[old], np.float32(sweep.placed)
            work.factors[old] = np.float32(0) if sweep.placed else held  # offer only the others
            listed, old_place = _weigh_list(inner, start, length, old, work)
            work.factors[old] = held
            others = listed + max(smoothing - placed * held * inner.priors[old], np.float32(0))
            mine = placed * _factor(outer, at, old, -removed, work)
            mine *= np.float32(inner.counts[start + old_place] - removed) + inner.priors[old]
            chance, target = work.chances[i - first], work.fractions[i - first] * others
            if chance * mine > others:  # it would refuse any offer
                continue
            if target < listed:
                new_place = min(_pick(work, length, target)[0], length - _ONE)
                new = np.uint64(inner.topics[start + new_place])
            else:
                _set_factor(old, held - placed * held, inner.priors, work)
                new = _draw_smoothing(work, inner.priors, target - listed, sweep.n_topics)
                _set_factor(old, held, inner.priors, work)
                new_place = _find(inner.topics, start, length, new)
            offered = np.float32(inner.counts[start + new_place]) + inner.priors[new]
            if sweep.placed and chance * (others + mine - offered * work.factors[new]) >= others:
                continue
            inner.topics[start + new_place] = new
            length += np.uint64(new_place == length)
            smoothing += _change(outer, at, old, -removed, inner.priors, work)
            smoothing += _change(outer, at, new, weight, inner.priors, work)
            inner.counts[start + new_place] += weight
            if sweep.placed:
                length = _take_out(inner, start, length, old_place, weight)
            inner.lengths[listing], tokens.topics[i] = length, new
            totals[old] -= removed
            totals[new] += weight


@step
def _prefetch_list(inner: Inner, i: np.uint64) -> None:
    further = inner.rows[i + np.uint64(_AHEAD)]
    prefetch(inner.starts, further)
    prefetch(inner.lengths, further)
    start = inner.starts[inner.rows[i]]
    for vector in range(0, 4, 2):
        prefetch(inner.counts, start + vector * WIDTH)
        prefetch(inner.topics, start + vector * WIDTH)


@step
def _prefetch_rows(
    counts: np.ndarray, start: np.uint64, width: np.uint64, fetched: np.uint64
) -> np.uint64:
    """Fetch a few more lines of the three rows after this one: all at once would stall."""
    fetched = min(max(fetched, start + width), start + np.uint64(4) * width)
    for _ in range(6):
        prefetch(counts, fetched)
        fetched += _WIDTH + _WIDTH
    return fetched


# Where the current outer row starts in its counts, and in its priors.
_At = tuple[np.uint64, np.uint64]


@step
def _compute_factors(outer: Outer, at: _At, inner_priors: np.ndarray, work: Work) -> np.float32:
    """Compute a row's factors and the sums of the smoothing part, and return that part's total."""
    width, total = np.uint64(len(work.factors)), splat(0)
    for span in range(len(work.blocks) // WIDTH):
        block, k = splat(0), np.uint64(span * _SPAN)
        end = min(k + np.uint64(_SPAN), width)
        while k < end:
            weight = load(outer.counts, at[0] + k) + load(outer.priors, at[1] + k)
            factor = weight * load(work.inverses, k)
            store(work.factors, k, factor)
            block, k = multiply_add(factor, load(inner_priors, k), block), after(k)
        store(work.blocks, span * WIDTH, block)
        total = total + block
    return sum_lanes(total)


@step
def _factor(outer: Outer, at: _At, topic: np.uint64, weight: np.int32, work: Work) -> np.float32:
    """A topic's factor if its count were `weight` higher."""
    count = np.float32(outer.counts[at[0] + topic] + weight)
    return (count + outer.priors[at[1] + topic]) * work.inverses[topic]


@step
def _change(
    outer: Outer, at: _At, topic: np.uint64, weight: np.int32, inner_priors: np.ndarray, work: Work
) -> np.float32:
    """Add to one count of the outer row, and return the change in the smoothing part."""
    factor = _factor(outer, at, topic, weight, work)
    outer.counts[at[0] + topic] += weight
    return _set_factor(topic, factor, inner_priors, work)


@step
def _set_factor(
    topic: np.uint64, factor: np.float32, inner_priors: np.ndarray, work: Work
) -> np.float32:
    change = (factor - work.factors[topic]) * inner_priors[topic]
    work.factors[topic] = factor
    work.blocks[topic // np.uint64(_SPAN) * _WIDTH + topic % _WIDTH] += change
    return change


@step
def _weigh_list(
    inner: Inner, start: np.uint64, length: np.uint64, old: np.uint64, work: Work
) -> tuple[np.float32, np.uint64]:
    """The total weight of the listed topics, and the place of `old`."""
    total, j, old_place = splat(0), np.uint64(0), length
    while j < length:
        old_place = _seek(inner.topics, start, j, old, old_place)
        factors = look_up(inner.topics, start + j, work.factors)
        total = multiply_add(load(inner.counts, start + j), factors, total)
        store(work.running, j, total)
        j = after(j)
    return _store_edges(work.edges, total), old_place


@step
def _take_out(
    inner: Inner, start: np.uint64, length: np.uint64, place: np.uint64, weight: np.int32
) -> np.uint64:
    """Subtract from a cell, and return the list's length. An emptied cell takes over the last."""
    counts, topics = inner.counts, inner.topics
    left = counts[start + place] = counts[start + place] - weight
    length -= np.uint64(left == 0)
    source = start + (length if left == 0 else place)
    topics[start + place], counts[start + place] = topics[source], counts[source]
    counts[start + length] = 0
    return length


@step
def _find(topics: np.ndarray, start: np.uint64, length: np.uint64, topic: np.uint64) -> np.uint64:
    """A topic's place in a list, or the list's length."""
    place, j = length, np.uint64(0)
    while j < length:
        place = _seek(topics, start, j, topic, place)
        j = after(j)
    return place


@step
def _seek(
    topics: np.ndarray, start: np.uint64, first: np.uint64, topic: np.uint64, place: np.uint64
) -> np.uint64:
    """The topic's place if it is in the list's vector at `first` and before `place`."""
    lane = place_of(topics, start + first, topic)
    return min(place, first + lane if lane < _WIDTH else place)


@step
def _store_edges(edges: np.ndarray, totals: Lanes) -> np.float32:
    """Keep the lanes' running sum, after a zero, and return its end."""
    store(edges, WIDTH, cumulate(totals))
    return edges[2 * WIDTH - 1]


@step
def _pick(work: Work, size: np.uint64, target: np.float32) -> tuple[np.uint64, np.float32]:
    """The cell on which `target` falls, by lane and then by vector, and what is left of it."""
    lane = min(
        np.uint64(count_bits(bits_less(load(work.edges, WIDTH), splat(target)))), _WIDTH - _ONE
    )
    target -= work.edges[lane + _WIDTH - _ONE]
    place, at = lane, lane
    while at + _WIDTH < size:
        place += _WIDTH * np.uint64(work.running[at] < target)
        at = after(at)
    return place, target - (work.running[place - _WIDTH] if place > lane else np.float32(0))


@step
def _draw_smoothing(
    work: Work, inner_priors: np.ndarray, target: np.float32, n_topics: int
) -> np.uint64:
    total = splat(0)
    for j in range(0, len(work.blocks), WIDTH):
        total = total + load(work.blocks, j)
        store(work.running, j, total)
    _store_edges(work.edges, total)
    block, target = _pick(work, np.uint64(len(work.blocks)), target)
    topic = k = block // _WIDTH * np.uint64(_SPAN) + block % _WIDTH
    end = min(k + np.uint64(_SPAN), np.uint64(n_topics))
    while k + _WIDTH < end:
        target -= work.factors[k] * inner_priors[k]
        topic, k = topic + _WIDTH * np.uint64(target > 0), after(k)
    return min(topic, np.uint64(n_topics - 1))

"""The Gibbs sweep for many topics, which weighs only those that a row has.

A token's weight for topic k is (outer_k + a_k) / (n_k + V * beta) * (inner_k + b_k), where outer
and inner are its term and its document, or the other way round. Tokens are sorted by their outer
row, whose factor is spread out over all topics. The weight then has two parts: the factor times
the inner row's few counts, and the factor times b, whose sums are kept up to date.
"""

from typing import NamedTuple

import numpy as np

from .compiling import kernel, step
from .lanes import (
    WIDTH,
    Lanes,
    after,
    aligned_scratch,
    bits_less,
    count_bits,
    cumulate,
    gather,
    load,
    lowest_bit,
    multiples,
    multiply_add,
    padded_table,
    positive,
    prefetch,
    splat,
    store,
    sum_lanes,
    uniforms,
    where_less,
)
from .layout import Tokens, weight_of
from .schedule import Board, Sweep, claim_tile, finish_tile
from .tables import Table

_SPAN = WIDTH * WIDTH  # the topics of one lane within a span make a block
_AHEAD = 4  # tokens whose lists are on their way into the cache
_SHORT = 16  # tokens in a mean document; below it, spreading one out does not pay
_ONE, _WIDTH = np.uint64(1), np.uint64(WIDTH)


class Axis(NamedTuple):
    """Documents or terms: each token's row, and each row's list of topics."""

    rows: np.ndarray
    counts: np.ndarray
    starts: np.ndarray
    topics: np.ndarray
    lengths: np.ndarray
    priors: np.ndarray  # padded rows, flattened
    prior_rows: np.ndarray  # empty if all rows share the first


class Lists:
    """The two axes of a chain. It sorts the tokens by the one that is to be the outer."""

    def __init__(
        self, tokens: Tokens, documents: Table, terms: Table, prior_rows: np.ndarray | None
    ) -> None:
        def axis(rows: np.ndarray, table: Table, prior_rows: np.ndarray | None) -> Axis:
            assert table.topics is not None
            lengths, priors = np.zeros(table.n_rows, np.uint32), np.empty(0)
            prior_rows = np.zeros(0, np.uint32) if prior_rows is None else prior_rows
            return Axis(rows, table.counts, table.starts, table.topics, lengths, priors, prior_rows)

        self._documents = axis(tokens.documents, documents, prior_rows)
        self._terms = axis(tokens.terms, terms, None)
        self._by_term = prior_rows is None and len(tokens.terms) < _SHORT * documents.n_rows
        tokens.sort_tiles(tokens.terms if self._by_term else tokens.documents)

    def axes(self, sweep: Sweep) -> tuple[Axis, Axis]:
        """The outer and the inner."""
        betas = padded_table(np.full((1, sweep.n_topics), sweep.beta)).ravel()
        documents = self._documents._replace(priors=sweep.document_priors)
        terms = self._terms._replace(priors=betas)
        return (terms, documents) if self._by_term else (documents, terms)


class _Spread(NamedTuple):
    """The current outer row, over all topics."""

    counts: np.ndarray
    touched: np.ndarray  # the topics that may have a count
    inverses: np.ndarray
    factors: np.ndarray
    smoothing: np.ndarray  # factors * b
    blocks: np.ndarray  # its sums
    running: np.ndarray
    edges: np.ndarray


@kernel
def sample_tiles(
    sweep: Sweep, board: Board, tokens: Tokens, outer: Axis, inner: Axis, home: int
) -> None:
    """Redraw tiles from the board."""
    width = len(board.totals)
    spans = (width + _SPAN - 1) // _SPAN
    spread = _Spread(
        aligned_scratch(width).view(np.int32),
        np.zeros(width + sweep.refresh, np.uint16),
        aligned_scratch(width),
        aligned_scratch(width),
        aligned_scratch(spans * _SPAN),
        aligned_scratch(spans * WIDTH),
        aligned_scratch(width),
        aligned_scratch(2 * WIDTH),
    )
    fractions = aligned_scratch(sweep.refresh + WIDTH)
    for _ in range(sweep.max_tiles):
        tile = claim_tile(board, home)
        if tile < 0:
            return
        totals = board.tile_totals[tile // len(board.tile_totals)]
        stop = tokens.tile_starts[tile + 1]
        for start in range(tokens.tile_starts[tile], stop, sweep.refresh):
            for j in range(0, sweep.refresh, WIDTH):
                store(fractions, j, uniforms(sweep.seed, start + j))
            run = np.uint64(start), np.uint64(min(start + sweep.refresh, stop))
            _sample_run(sweep, run, tokens, outer, inner, totals, spread, fractions)
        finish_tile(board)


@step
def _sample_run(
    sweep: Sweep,
    run: tuple[np.uint64, np.uint64],
    tokens: Tokens,
    outer: Axis,
    inner: Axis,
    totals: np.ndarray,
    spread: _Spread,
    fractions: np.ndarray,
) -> None:
    """Redraw the tokens between two readings of the topic totals."""
    first, stop = run
    own = weight_of(tokens, first) * sweep.placed
    for k in range(sweep.n_topics):
        total = totals[k] - own * (k == tokens.topics[first])
        spread.inverses[k] = np.float32(1) / (np.float32(total) + sweep.beta_sum)
    i = first
    while i < stop:
        row = outer.rows[i]
        prior = np.uint64(outer.prior_rows[row] * len(totals) if len(outer.prior_rows) else 0)
        n_touched = _open(outer, row, spread)
        smoothing = _spread_out(spread, outer.priors, prior, inner.priors)
        while i < stop and outer.rows[i] == row:
            _prefetch_list(inner, i + np.uint64(_AHEAD))
            old, weight = np.uint64(tokens.topics[i]), weight_of(tokens, i)
            removed = weight * sweep.placed
            smoothing += _change(
                spread, old, -removed, outer.priors[prior + old], inner.priors[old]
            )
            new = _redraw(
                inner, i, old, removed, weight, spread, smoothing, fractions[i - first], sweep
            )
            smoothing += _change(spread, new, weight, outer.priors[prior + new], inner.priors[new])
            totals[old] -= removed
            totals[new] += weight
            tokens.topics[i] = spread.touched[n_touched] = new
            i, n_touched = i + _ONE, n_touched + _ONE
        _close(outer, row, spread, n_touched)


@step
def _prefetch_list(axis: Axis, i: np.uint64) -> None:
    further = axis.rows[i + np.uint64(_AHEAD)]
    prefetch(axis.starts, further)
    prefetch(axis.lengths, further)
    start = axis.starts[axis.rows[i]]
    for vector in range(4):
        prefetch(axis.counts, start + vector * WIDTH)
    for vector in range(2):
        prefetch(axis.topics, start + 2 * vector * WIDTH)


@step
def _open(axis: Axis, row: int, spread: _Spread) -> np.uint64:
    """Move a row's list into the spread."""
    counts, starts, topics = axis.counts, axis.starts, axis.topics
    start, length = np.uint64(starts[row]), np.uint64(axis.lengths[row])
    for j in range(length):
        topic = spread.touched[j] = topics[start + j]
        spread.counts[topic], counts[start + j] = counts[start + j], 0
    return length


@step
def _close(axis: Axis, row: int, spread: _Spread, n_touched: np.uint64) -> None:
    """Move the spread back into the row's list."""
    counts, starts, topics = axis.counts, axis.starts, axis.topics
    start = end = np.uint64(starts[row])
    for j in range(n_touched):
        topic = topics[end] = spread.touched[j]
        count = counts[end] = spread.counts[topic]
        spread.counts[topic] = 0
        end += np.uint64(count > 0)
    axis.lengths[row] = end - start


@step
def _spread_out(
    spread: _Spread, priors: np.ndarray, prior: np.uint64, inner_priors: np.ndarray
) -> np.float32:
    """Compute the factors and the smoothing part, and return that part's total."""
    width, total = np.uint64(len(spread.counts)), splat(0)
    for span in range(len(spread.blocks) // WIDTH):
        block, k = splat(0), np.uint64(span * _SPAN)
        end = min(k + np.uint64(_SPAN), width)
        while k < end:
            factor = (load(spread.counts, k) + load(priors, prior + k)) * load(spread.inverses, k)
            smoothing = factor * load(inner_priors, k)
            store(spread.factors, k, factor)
            store(spread.smoothing, k, smoothing)
            block, k = block + smoothing, after(k)
        store(spread.blocks, span * WIDTH, block)
        total = total + block
    return sum_lanes(total)


@step
def _change(
    spread: _Spread, topic: np.uint64, weight: np.int32, prior: np.float32, inner_prior: np.float32
) -> np.float32:
    """Add to one count of the outer row, and return the change in the smoothing part."""
    count = spread.counts[topic] = spread.counts[topic] + weight
    factor = spread.factors[topic] = (np.float32(count) + prior) * spread.inverses[topic]
    change = factor * inner_prior - spread.smoothing[topic]
    spread.smoothing[topic] = factor * inner_prior
    spread.blocks[topic // np.uint64(_SPAN) * _WIDTH + topic % _WIDTH] += change
    return change


@step
def _redraw(
    inner: Axis,
    i: np.uint64,
    old: np.uint64,
    removed: np.int32,
    weight: np.int32,
    spread: _Spread,
    smoothing: np.float32,
    fraction: np.float32,
    sweep: Sweep,
) -> np.uint64:
    """Draw token i's topic, and move its weight there in the inner row's list."""
    counts, starts, topics = inner.counts, inner.starts, inner.topics
    row = inner.rows[i]
    start, length = np.uint64(starts[row]), np.uint64(inner.lengths[row])
    total, j, old_place = splat(0), np.uint64(0), length
    while j < length:
        listed, count = load(topics, start + j), load(counts, start + j)
        distance = (listed - splat(old)) * (listed - splat(old))
        matches = bits_less(distance, splat(1))
        old_place = min(old_place, j + np.uint64(lowest_bit(matches)) if matches else length)
        count = where_less(distance, splat(1), positive(count - splat(removed)), count)
        total = multiply_add(count, gather(spread.factors, listed), total)
        store(spread.running, j, total)
        j = after(j)
    listed_total = _store_edges(spread.edges, total)
    target = fraction * (listed_total + max(smoothing, np.float32(0)))
    if target < listed_total:
        new_place = min(_pick(spread, j, target)[0], length - _ONE)
        new = np.uint64(topics[start + new_place])
    else:
        new = min(_draw_smoothing(spread, target - listed_total), np.uint64(sweep.n_topics - 1))
        new_place = _find(topics, start, length, new)
        topics[start + new_place] = new
        length += np.uint64(new_place == length)
    counts[start + new_place] += weight
    if sweep.placed:  # an emptied cell takes over the last one
        left = counts[start + old_place] = counts[start + old_place] - weight
        length -= np.uint64(left == 0)
        source = start + (length if left == 0 else old_place)
        topics[start + old_place], counts[start + old_place] = topics[source], counts[source]
        counts[start + length] = 0
    inner.lengths[row] = length
    return new


@step
def _find(topics: np.ndarray, start: np.uint64, length: np.uint64, topic: np.uint64) -> np.uint64:
    """A topic's place in a list, or the list's length."""
    place, j = length, np.uint64(0)
    while j < length:
        offset = load(topics, start + j) - splat(topic)
        matches = bits_less(offset * offset, splat(1))
        place = min(place, j + np.uint64(lowest_bit(matches)) if matches else length)
        j = after(j)
    return place


@step
def _store_edges(edges: np.ndarray, totals: Lanes) -> np.float32:
    """Keep the lanes' running sum, after a zero, and return its end."""
    store(edges, WIDTH, cumulate(totals))
    return edges[2 * WIDTH - 1]


@step
def _pick(spread: _Spread, size: np.uint64, target: np.float32) -> tuple[np.uint64, np.float32]:
    """The cell on which `target` falls, by lane and then by vector, and what is left of it."""
    lane = min(
        np.uint64(count_bits(bits_less(load(spread.edges, WIDTH), splat(target)))), _WIDTH - _ONE
    )
    target -= spread.edges[lane + _WIDTH - _ONE]
    place, at = lane, lane
    while at + _WIDTH < size:
        place += _WIDTH * np.uint64(spread.running[at] < target)
        at = after(at)
    return place, target - (spread.running[place - _WIDTH] if place > lane else np.float32(0))


@step
def _draw_smoothing(spread: _Spread, target: np.float32) -> np.uint64:
    total = splat(0)
    for j in range(0, len(spread.blocks), WIDTH):
        total = total + load(spread.blocks, j)
        store(spread.running, j, total)
    _store_edges(spread.edges, total)
    block, target = _pick(spread, np.uint64(len(spread.blocks)), target)
    first = block // _WIDTH * np.uint64(_SPAN) + block % _WIDTH
    edges = cumulate(gather(spread.smoothing, multiples(WIDTH) + splat(first)))
    return first + _WIDTH * min(
        np.uint64(count_bits(bits_less(edges, splat(target)))), _WIDTH - _ONE
    )

"""The Gibbs sweep that weighs every topic.

WIDTH tokens from far-apart places are removed, weighed, drawn and put back together, so that no
load waits for the previous draw. There is no running sum over all topics: weights accumulate lane
by lane, and a draw picks a lane and then a vector within it.
"""

from typing import Any

import numpy as np

from .authorship import Authorship, draw_authors, mix_bylines, move_author
from .compiling import Int, kernel, step
from .lanes import (
    WIDTH,
    Lanes,
    after,
    aligned_scratch,
    gather,
    load,
    multiples,
    multiply_add,
    prefetch,
    splat,
    store,
    transpose,
    uniforms,
    where_less,
)
from .layout import SPARE_TOKENS, Tokens, weight_of
from .schedule import Board, Sweep, claim_tile, finish_tile

_WIDTH, _BLOCK = np.uint64(WIDTH), np.uint64(WIDTH * WIDTH)


@kernel
def sample_tiles(
    sweep: Sweep,
    board: Board,
    tokens: Tokens,
    document_counts: np.ndarray,
    term_counts: np.ndarray,
    prior_rows: np.ndarray | None,
    authors: Authorship | None,
    home: int,
) -> None:
    """Redraw tiles from the board. With `authors`, the rows of `document_counts` are theirs."""
    width = len(board.totals)
    inverses, running = aligned_scratch(width), aligned_scratch(WIDTH * width)
    edges, spare = aligned_scratch(WIDTH * WIDTH), aligned_scratch(WIDTH)
    scratch = inverses, running, edges
    prior_sum = np.float32(0)
    if authors is not None:
        mixed = aligned_scratch(WIDTH * width).reshape(WIDTH, width)
        in_order = np.zeros(SPARE_TOKENS, np.uint32)
        for j in range(WIDTH):
            in_order[j] = j
        for k in range(width):
            prior_sum += sweep.document_priors[k]
    for _ in range(sweep.max_tiles):
        tile = claim_tile(board, home)
        if tile < 0:
            return
        totals = board.tile_totals[tile // len(board.tile_totals)]
        tables = document_counts, term_counts, totals
        start, stop = tokens.tile_starts[tile], tokens.tile_starts[tile + 1]
        for position in range(start, stop, sweep.batch):
            first, size = np.uint64(position), np.uint64(min(sweep.batch, stop - position))
            if sweep.placed:
                _move(tokens, first, size, np.int32(-1), tables, authors, prior_sum)
            if (position - start) & (sweep.refresh - 1) == 0:
                for k in range(sweep.n_topics):
                    inverses[k] = np.float32(1) / (np.float32(totals[k]) + sweep.beta_sum)
            terms = term_counts, tokens.terms, first
            if authors is None:
                documents = document_counts, tokens.documents, first
                _weigh(sweep, size, documents, terms, prior_rows, scratch)
            if authors is not None:
                mix_bylines(authors, tokens, first, size, document_counts, mixed, spare)
                _weigh(sweep, size, (mixed, in_order, np.uint64(0)), terms, None, scratch)
            store(edges, 0, _draw(sweep.n_topics, running, edges, uniforms(sweep.seed, position)))
            for j in range(size):
                tokens.topics[first + j] = np.int32(edges[j])
            if authors is not None:
                store(spare, 0, load(spare, 0) * uniforms(~sweep.seed, position))
                prior = sweep.document_priors
                draw_authors(authors, tokens, first, size, document_counts, prior, mixed, spare)
            _move(tokens, first, size, np.int32(1), tables, authors, prior_sum)
        finish_tile(board)


@step
def _move(
    tokens: Tokens,
    first: np.uint64,
    size: np.uint64,
    sign: np.int32,
    tables: tuple[np.ndarray, np.ndarray, np.ndarray],
    authors: Authorship | None,
    prior_sum: np.float32,
) -> None:
    """Put a batch into the counts, or take it out."""
    document_counts, term_counts, totals = tables
    width = np.uint64(len(totals))
    for i in range(first, first + size):
        row, topic, weight = tokens.documents[i], tokens.topics[i], sign * weight_of(tokens, i)
        if authors is not None:
            row = move_author(authors, i, row, weight, prior_sum)
        document_counts[row * width + topic] += weight
        term_counts[tokens.terms[i] * width + topic] += weight
        totals[topic] += weight


# A table, the table's row for each token, and the position of the batch's first token.
_Side = tuple[np.ndarray, np.ndarray, np.uint64]


@step
def _weigh(
    sweep: Sweep,
    size: np.uint64,
    documents: _Side,
    terms: _Side,
    prior_rows: np.ndarray | None,
    scratch: tuple[np.ndarray, np.ndarray, np.ndarray],
) -> None:
    """running[v, j] = token j's weights summed over vectors 0 to v; edges[j] = over all.

    Four tokens at a time share the loads of priors and inverses.
    """
    inverses, running, edges = scratch
    width, beta = np.uint64(len(inverses)), splat(sweep.beta)
    tables = documents[0], terms[0], sweep.document_priors, running
    for j in range(np.uint64(0), size, np.uint64(4)):
        a = _offsets(documents, terms, prior_rows, j, width)
        b = _offsets(documents, terms, prior_rows, j + np.uint64(1), width)
        c = _offsets(documents, terms, prior_rows, j + np.uint64(2), width)
        d = _offsets(documents, terms, prior_rows, j + np.uint64(3), width)
        sums, k = (splat(0), splat(0), splat(0), splat(0)), np.uint64(0)
        while k < width:
            inverse = load(inverses, k)
            shared = k, inverse, inverse * beta, load(sweep.document_priors, k)
            sums = (
                _add_vector(sums[0], a, tables, shared, prior_rows),
                _add_vector(sums[1], b, tables, shared, prior_rows),
                _add_vector(sums[2], c, tables, shared, prior_rows),
                _add_vector(sums[3], d, tables, shared, prior_rows),
            )
            k = after(k)
        for offset in range(4):
            store(edges, (np.int64(j) + offset) * WIDTH, sums[offset])


@step
def _offsets(
    documents: _Side, terms: _Side, prior_rows: np.ndarray | None, j: Int, width: np.uint64
) -> tuple[Any, ...]:
    """Where token j's rows start, then those of the token that follows it in the next batch."""
    document, term = documents[1][documents[2] + j], terms[1][terms[2] + j]
    return (
        document * width,
        term * width,
        np.uint64(0) if prior_rows is None else prior_rows[document] * width,
        j * _WIDTH,
        documents[1][documents[2] + j + _WIDTH] * width,
        terms[1][terms[2] + j + _WIDTH] * width,
    )


@step
def _add_vector(
    total: Lanes,
    offsets: tuple[np.uint64, ...],
    tables: tuple[np.ndarray, ...],
    shared: tuple[np.uint64, Lanes, Lanes, Lanes],
    prior_rows: np.ndarray | None,
) -> Lanes:
    """Add (n_dk + alpha_dk) * (n_kw + beta) / (n_k + V * beta) for WIDTH topics from k on."""
    document, term, prior_row, place, next_document, next_term = offsets
    document_counts, term_counts, priors, running = tables
    k, inverse, smoothing, prior = shared
    prefetch(document_counts, next_document + k)
    prefetch(term_counts, next_term + k)
    if prior_rows is not None:
        prior = load(priors, prior_row + k)
    term_share = multiply_add(load(term_counts, term + k), inverse, smoothing)
    total = multiply_add(load(document_counts, document + k) + prior, term_share, total)
    store(running, k * _WIDTH + place, total)
    return total


@step
def _draw(n_topics: int, running: np.ndarray, edges: np.ndarray, fractions: Lanes) -> Lanes:
    """The topics of a whole batch, one token to a lane."""
    transpose(edges)
    total = splat(0)
    for lane in range(WIDTH):
        total = total + load(edges, lane * WIDTH)
        store(edges, lane * WIDTH, total)
    target, topic, below = fractions * total, splat(0), splat(0)
    for lane in range(WIDTH - 1):
        edge = load(edges, lane * WIDTH)
        topic = where_less(edge, target, splat(lane + 1), topic)
        below = where_less(edge, target, edge, below)
    target, at = target - below, multiples(WIDTH) + topic
    n_vectors = np.uint64(len(running)) // _BLOCK
    while n_vectors > 1:  # bisection
        half = n_vectors // np.uint64(2)
        further = at + splat(half * _BLOCK)
        passed = gather(running, further - splat(_BLOCK))
        at = where_less(passed, target, further, at)
        topic = where_less(passed, target, topic + splat(half * _WIDTH), topic)
        n_vectors -= half
    last = splat(n_topics - 1)  # rounding can overshoot into the padding
    return where_less(topic, last, topic, last)

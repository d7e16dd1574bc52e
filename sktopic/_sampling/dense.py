"""The Gibbs sweep that weighs every topic.

WIDTH tokens from far-apart places are removed, weighed, drawn and put back together, so that no
load waits for the previous draw. There is no running sum over all topics: weights accumulate lane
by lane.
"""

from typing import NamedTuple

import numpy as np

from .allocating import aligned_scratch, aligned_zeros
from .authorship import Authorship, draw_authors, mix_bylines, move_author
from .compiling import kernel, step
from .emitting import WIDTH
from .lanes import (
    Lanes,
    after,
    load,
    multiply_add,
    prefetch,
    prefetch_two,
    scale_into,
    splat,
    store,
    uniforms,
)
from .layout import Tokens, weight_of
from .schedule import Board, Sweep, claim_tile, finish_tile
from .wheel import draw_topics

_WIDTH = np.uint64(WIDTH)
_AHEAD = 8 * WIDTH  # tokens on their way into the cache


class _Side(NamedTuple):
    """A table, and where in it the rows of this batch start, then those of the next."""

    table: np.ndarray
    starts: np.ndarray


class Work(NamedTuple):
    """One thread's scratch space."""

    inverses: np.ndarray
    running: np.ndarray
    spare: np.ndarray
    mixed: np.ndarray  # a row for each token's byline
    starts: np.ndarray  # a row for each side

    @classmethod
    def of(cls, width: int) -> Work:
        inverses, running, spare = aligned_scratch(width, WIDTH * (width + WIDTH), WIDTH)
        mixed = aligned_zeros(WIDTH, width, np.float32)
        return cls(inverses, running, spare, mixed, aligned_zeros(3, 2 * WIDTH, np.uint64))


@kernel
def sample_tiles(
    sweep: Sweep,
    board: Board,
    tokens: Tokens,
    document_counts: np.ndarray,
    term_counts: np.ndarray,
    prior_rows: np.ndarray | None,
    authors: Authorship | None,
    work: Work,
    home: int,
) -> None:
    """Redraw tiles from the board. With `authors`, the rows of `document_counts` are theirs."""
    inverses, running, spare, mixed, starts = work
    documents, terms = _Side(document_counts, starts[0]), _Side(term_counts, starts[1])
    priors, prior_sum, width = _Side(sweep.document_priors, starts[2]), np.float32(0), len(inverses)
    if authors is not None:
        bylines = _Side(mixed, documents.starts)
        for j in range(WIDTH):
            bylines.starts[j] = j * width
        for k in range(width):
            prior_sum += sweep.document_priors[k]
    for _ in range(sweep.max_tiles):
        tile = claim_tile(board, home)
        if tile < 0:
            return
        totals = board.tile_totals[tile // len(board.tile_totals)]
        tables = documents, terms, totals
        start, stop = tokens.tile_starts[tile], tokens.tile_starts[tile + 1]
        for position in range(start, stop, sweep.batch):
            first, size = np.uint64(position), np.uint64(min(sweep.batch, stop - position))
            prefetch(tokens.documents, position + _AHEAD)
            prefetch(tokens.terms, position + _AHEAD)
            prefetch(tokens.topics, position + _AHEAD)
            scale_into(tokens.terms, position, width, terms.starts)
            if authors is None:
                scale_into(tokens.documents, position, width, documents.starts)
            if prior_rows is not None:
                for j in range(size):
                    priors.starts[j] = prior_rows[tokens.documents[first + j]] * np.uint64(width)
            if sweep.placed:
                _move(tokens, first, size, np.int32(-1), tables, authors, prior_sum)
            if (position - start) & (sweep.refresh - 1) == 0:
                for k in range(sweep.n_topics):
                    inverses[k] = np.float32(1) / (np.float32(totals[k]) + sweep.beta_sum)
            if authors is None:
                _weigh(sweep.beta, (documents, terms, priors), prior_rows, inverses, running)
            if authors is not None:
                mix_bylines(authors, tokens, first, size, document_counts, mixed, spare)
                _weigh(sweep.beta, (bylines, terms, priors), None, inverses, running)
                fractions = load(spare, 0) * uniforms(~sweep.seed, position)
            store(spare, 0, draw_topics(sweep, first, load(tokens.topics, first), running))
            for j in range(size):
                tokens.topics[first + j] = np.int32(spare[j])
            if authors is not None:
                store(spare, 0, fractions)
                prior = sweep.document_priors
                draw_authors(authors, tokens, first, size, document_counts, prior, mixed, spare)
            _move(tokens, first, size, np.int32(1), tables, authors, prior_sum)
        finish_tile(board, tile)


@step
def _move(
    tokens: Tokens,
    first: np.uint64,
    size: np.uint64,
    sign: np.int32,
    tables: tuple[_Side, _Side, np.ndarray],
    authors: Authorship | None,
    prior_sum: np.float32,
) -> None:
    """Put a batch into the counts, or take it out."""
    documents, terms, totals = tables
    for j in range(size):
        i, start = first + j, documents.starts[j]
        topic, weight = tokens.topics[i], sign * weight_of(tokens, i)
        if authors is not None:
            row = move_author(authors, i, tokens.documents[i], weight, prior_sum)
            start = row * np.uint64(len(totals))
        documents.table[start + topic] += weight
        terms.table[terms.starts[j] + topic] += weight
        totals[topic] += weight


# A vector's first topic, and its 1 / (n_k + V * beta), beta times that, and first row of priors.
_Shared = tuple[np.uint64, Lanes, Lanes, Lanes]


@step
def _weigh(
    beta: np.float32,
    sides: tuple[_Side, _Side, _Side],
    prior_rows: np.ndarray | None,
    inverses: np.ndarray,
    running: np.ndarray,
) -> None:
    """Fill `running` for `draw_topics`, two vectors at a time: a cache line of narrow counts."""
    documents, terms, priors = sides
    width, k = np.uint64(len(inverses)), np.uint64(0)
    while k < width:
        paired = k + _WIDTH < width
        left = _shared(k, beta, inverses, priors)
        right = _shared(k + _WIDTH if paired else k, beta, inverses, priors)
        for j in range(np.uint64(0), _WIDTH):
            prefetch_two(documents.table, documents.starts[j + _WIDTH] + k)
            prefetch_two(terms.table, terms.starts[j + _WIDTH] + k)
            starts, at = (documents.starts[j], terms.starts[j], priors.starts[j]), (k + j) * _WIDTH
            total = _add_vector(load(running, at), sides, starts, left, prior_rows)
            store(running, at + _WIDTH * _WIDTH, total)
            if paired:
                total = _add_vector(total, sides, starts, right, prior_rows)
                store(running, at + (_WIDTH + _WIDTH) * _WIDTH, total)
        k = after(k + _WIDTH)


@step
def _shared(k: np.uint64, beta: np.float32, inverses: np.ndarray, priors: _Side) -> _Shared:
    return k, load(inverses, k), load(inverses, k) * splat(beta), load(priors.table, k)


@step
def _add_vector(
    total: Lanes,
    sides: tuple[_Side, _Side, _Side],
    starts: tuple[np.uint64, np.uint64, np.uint64],
    shared: _Shared,
    prior_rows: np.ndarray | None,
) -> Lanes:
    """Add (n_dk + alpha_dk) * (n_kw + beta) / (n_k + V * beta) for WIDTH topics from k on."""
    (documents, terms, priors), (document, term, prior_row) = sides, starts
    k, inverse, smoothing, prior = shared
    if prior_rows is not None:
        prior = load(priors.table, prior_row + k)
    term_share = multiply_add(load(terms.table, term + k), inverse, smoothing)
    return multiply_add(load(documents.table, document + k) + prior, term_share, total)

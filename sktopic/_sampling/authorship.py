"""What AuthorTopic adds to a sweep: each token also has one of its document's authors.

The joint draw is made in two exact steps: a topic from the byline's mixture, then an author given
that topic. An author who writes in several groups of documents has a copy of their row in each,
and the copies are reconciled after every sweep.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from .allocating import CACHE_LINE, aligned_zeros
from .compiling import Int, kernel, step
from .emitting import WIDTH
from .lanes import after, load, multiply_add, prefetch, splat, store
from .layout import Tokens
from .schedule import Threads
from .tables import rows_per_job

_ONE = np.uint64(1)
_TOTALS_APART = np.uint64(CACHE_LINE // 8)  # the stride of `totals`, which `prefetch` ignores


class Authorship(NamedTuple):
    """Document d is written by table rows rows[starts[d] : starts[d + 1]]."""

    starts: np.ndarray
    rows: np.ndarray
    places: np.ndarray  # of each token's author in the byline
    totals: np.ndarray  # weight of each row
    inverses: np.ndarray  # 1 / (total + sum of the prior)
    copied: np.ndarray  # the authors, in order, of the rows that follow the originals

    @classmethod
    def of(cls, bylines: csr_array, document_groups: np.ndarray, n_tokens: int) -> Authorship:
        n_authors, n_groups = bylines.shape[1], document_groups.max() + 1
        groups = np.repeat(document_groups, np.diff(bylines.indptr))
        keys = bylines.indices.astype(np.int64) * n_groups + groups
        pairs, pair_of_entry = np.unique(keys, return_inverse=True)
        authors = pairs // n_groups
        shared = np.bincount(authors)[authors] > 1
        rows = np.where(shared, n_authors + np.cumsum(shared) - 1, authors)
        # A cache line for each row: neighbours belong to other groups, and so to other threads.
        lines = aligned_zeros(n_authors + shared.sum(), int(_TOTALS_APART), np.int64)
        return cls(
            bylines.indptr.astype(np.uint64),
            rows[pair_of_entry].astype(np.uint32),
            np.zeros(n_tokens, np.uint16),
            lines[:, 0],
            lines.view(np.float32)[:, 2],
            authors[shared],
        )


@step
def move_author(
    authors: Authorship, i: Int, document: int, weight: Int, prior_sum: np.float32
) -> int:
    """Add `weight` to the total of token i's author, and return that author's row."""
    row = authors.rows[authors.starts[document] + authors.places[i]]
    authors.totals[row] += weight
    authors.inverses[row] = np.float32(1) / (np.float32(authors.totals[row]) + prior_sum)
    return row


@step
def mix_bylines(
    authors: Authorship,
    tokens: Tokens,
    first: np.uint64,
    size: np.uint64,
    counts: np.ndarray,
    mixed: np.ndarray,
    norms: np.ndarray,
) -> None:
    """mixed[j] + prior = the sum over token j's authors of (counts + prior) * inverse / norm."""
    width, line = np.uint64(mixed.shape[1]), np.uint64(CACHE_LINE // counts.itemsize)
    for j in range(size):
        document, ahead = (
            tokens.documents[first + j],
            tokens.documents[first + j + np.uint64(WIDTH)],
        )
        start, stop = authors.starts[document], authors.starts[document + _ONE]
        if ahead != document:
            for entry in range(authors.starts[ahead], authors.starts[ahead + _ONE]):
                row, k = authors.rows[entry], np.uint64(0)
                prefetch(authors.totals, row * _TOTALS_APART)
                while k < width:
                    prefetch(counts, row * width + k)
                    k += line
        norm = np.float32(0)
        for entry in range(start, stop):
            norm += authors.inverses[authors.rows[entry]]
        norms[j], scale = norm, np.float32(1) / norm
        for entry in range(start, stop, np.uint64(2)):  # two at a time halve the stores
            paired = np.uint64(entry) + _ONE < stop
            a, b = authors.rows[entry], authors.rows[np.uint64(entry) + np.uint64(paired)]
            share_a = splat(authors.inverses[a] * scale)
            share_b, k = splat(authors.inverses[b] * scale * np.float32(paired)), np.uint64(0)
            while k < width:
                total = load(mixed, j * width + k) if entry > start else splat(0)
                total = multiply_add(load(counts, a * width + k), share_a, total)
                total = multiply_add(load(counts, b * width + k), share_b, total)
                store(mixed, j * width + k, total)
                k = after(k)


@step
def draw_authors(
    authors: Authorship,
    tokens: Tokens,
    first: np.uint64,
    size: np.uint64,
    counts: np.ndarray,
    prior: np.ndarray,
    mixed: np.ndarray,
    fractions: np.ndarray,
) -> None:
    """Give each token an author for its new topic; `fractions` are uniform draws times norms."""
    width = np.uint64(mixed.shape[1])
    for j in range(size):
        document, topic = tokens.documents[first + j], tokens.topics[first + j]
        left, place = fractions[j] * (mixed[j, topic] + prior[topic]), 0
        last = authors.starts[document + _ONE] - _ONE
        for entry in range(authors.starts[document], last):
            row = authors.rows[entry]
            left -= (np.float32(counts[row * width + topic]) + prior[topic]) * authors.inverses[row]
            place += left > 0
        authors.places[first + j] = place


def reconcile(authors: Authorship, counts: np.ndarray, threads: Threads) -> None:
    """Give each author's row, and its copies, the changes that all the copies have seen."""
    copied = authors.copied

    def job(start: int, end: int) -> None:
        for table in counts, authors.totals[:, None]:
            _reconcile(table, copied, start, end, np.empty_like(table[0]))

    starts = np.searchsorted(copied, copied[:: rows_per_job(counts)])  # no author is split
    threads.run(partial(job, *span) for span in pairwise([*starts, len(copied)]))


@kernel
def _reconcile(
    table: np.ndarray, copied: np.ndarray, start: int, end: int, before: np.ndarray
) -> None:
    n_authors, width = len(table) - len(copied), table.shape[1]
    while start < end:
        author, stop = copied[start], start
        original = table[author]
        for k in range(width):
            before[k] = original[k]
        while stop < end and copied[stop] == author:
            copy = table[n_authors + stop]
            for k in range(width):
                original[k] += copy[k] - before[k]
            stop += 1
        for row in range(n_authors + start, n_authors + stop):
            copy = table[row]
            for k in range(width):
                copy[k] = original[k]
        start = stop

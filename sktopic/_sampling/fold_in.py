"""Topic shares of documents under fixed topics, and their held-out likelihood.

Each entry keeps expected counts by topic, updated with its own token left out (CVB0). A document
may have several priors, one per author: its tokens then also divide among those. Nothing is
random and no document sees another.
"""

from functools import partial
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from .allocating import aligned_scratch, aligned_zeros, padded, padded_table
from .compiling import Int, frozen, kernel, step
from .emitting import WIDTH
from .entries import Entries, Rows, n_tokens_in, scramble
from .lanes import (
    Lanes,
    after,
    count_bits,
    load,
    multiply_add,
    positive,
    splat,
    store,
    sum_lanes,
    where_less,
)
from .schedule import Threads

MAX_PASSES = 30
TOLERANCE = 4e-3  # a pass that moves less than this share of the weight is the last
_FLIPPED_TOKENS = 1024  # of one entry; any more are halved evenly
_CELLS_PER_JOB = 2**22  # entries x topics
_SMALLEST_PROBABILITY = 1e-25


class _Work(NamedTuple):
    """One thread's scratch space."""

    rows: np.ndarray  # for each entry seen: where its term's probabilities start,
    amounts: np.ndarray  # its weight,
    token_weights: np.ndarray  # that of one of its tokens,
    splits: np.ndarray  # its division among topics,
    scales: np.ndarray  # and the factor that makes that sum to 1. The last entry is a blank.
    leaving: np.ndarray  # the mass that a block's entries had
    norms: np.ndarray
    mass: np.ndarray  # the document's weight by topic
    before: np.ndarray
    squares: np.ndarray  # over the mass, how much of a topic is typically one token's own
    base: np.ndarray  # a topic's share is base + gain * mass
    gain: np.ndarray
    claims: np.ndarray  # for each prior, its part of the mass of each topic
    hidden: np.ndarray  # for each entry, the weight that is to be predicted

    @classmethod
    def of(cls, n_entries: int, n_priors: int, width: int) -> _Work:
        size = n_entries + 1  # with the blank
        sizes = (
            size,
            size,
            size * width,
            size,
            width,
            n_priors,
            *[width] * 5,
            n_priors * width,
            size,
        )
        return cls(np.zeros(size, np.int64), *aligned_scratch(*sizes))


def topic_shares(
    entries: Entries, topics: np.ndarray, priors: np.ndarray, prior_rows: Rows, threads: Threads
) -> np.ndarray:
    """Documents x topics. `prior_rows` lists at least one row of `priors` for each document."""
    shares = np.empty((len(entries.starts) - 1, len(topics)))
    _fold_in_jobs(entries, topics, priors, prior_rows, threads, False, shares)
    return shares / shares.sum(axis=1, keepdims=True)


def completion_scores(
    entries: Entries, topics: np.ndarray, priors: np.ndarray, prior_rows: Rows, threads: Threads
) -> np.ndarray:
    """Documents x 2: the log-likelihood of each half given the other, summed, and the weight."""
    scores = np.zeros((len(entries.starts) - 1, 2))
    _fold_in_jobs(entries, topics, priors, prior_rows, threads, True, scores)
    return scores


def _fold_in_jobs(
    entries: Entries,
    topics: np.ndarray,
    priors: np.ndarray,
    prior_rows: Rows,
    threads: Threads,
    complete: bool,
    out: np.ndarray,
) -> None:
    n_topics, n_terms = topics.shape
    present = np.zeros(n_terms, bool)
    present[entries.terms] = True
    term_rows = np.cumsum(present, dtype=np.int64) - 1
    table = aligned_zeros(term_rows[-1] + 1, padded(n_topics), np.float32)
    _copy_terms(frozen(topics.T, np.float64), np.flatnonzero(present), table)
    cells = (entries.starts + prior_rows.starts) * padded(n_topics)
    ends = np.flatnonzero(np.diff(cells // _CELLS_PER_JOB)) + 1
    shared = entries, term_rows, table, padded_table(priors), prior_rows, complete, out

    def job(first: int, last: int) -> None:
        n_entries, n_priors = (
            int(np.diff(rows.starts[first : last + 1]).max()) for rows in (entries, prior_rows)
        )
        _fold_in(first, last, *shared, _Work.of(n_entries, n_priors, table.shape[1]))

    threads.run(partial(job, *span) for span in pairwise(sorted({0, *ends.tolist(), len(out)})))


@kernel
def _copy_terms(term_topic: np.ndarray, terms: np.ndarray, table: np.ndarray) -> None:
    for row in range(len(terms)):
        source, target = term_topic[terms[row]], table[row]
        for k in range(len(source)):
            target[k] = max(source[k], _SMALLEST_PROBABILITY)


@kernel
def _fold_in(
    first: int,
    last: int,
    entries: Entries,
    term_rows: np.ndarray,
    table: np.ndarray,
    priors: np.ndarray,
    prior_rows: Rows,
    complete: bool,
    out: np.ndarray,
    work: _Work,
) -> None:
    width, hidden = table.shape[1], work.hidden
    for document in range(first, last):
        start, stop = entries.starts[document], entries.starts[document + 1]
        own_priors = prior_rows.columns[
            prior_rows.starts[document] : prior_rows.starts[document + 1]
        ]
        content = np.uint64(0)
        for i in range(start, stop):
            content = scramble(
                content + np.uint64(entries.terms[i] + (n_tokens_in(entries.values[i]) << 32))
            )
        for half in range(2 if complete else 1):
            n_seen = np.int64(0)
            for i in range(start, stop):
                n_tokens = seen = n_tokens_in(entries.values[i])
                if complete:
                    heads = _heads(n_tokens, content + np.uint64(i - start))
                    seen = n_tokens - heads if half else heads
                weight = entries.values[i] / np.float32(n_tokens)
                hidden[i - start] = weight * (n_tokens - seen)
                work.rows[n_seen] = term_rows[entries.terms[i]] * width
                work.amounts[n_seen], work.token_weights[n_seen] = weight * seen, weight
                n_seen += seen > 0
            _settle(work, int(n_seen), table, priors, own_priors)
            if not complete:
                for k in range(out.shape[1]):
                    out[document, k] = work.base[k]
                continue
            for i in range(start, stop):
                if hidden[i - start] > 0:
                    row, total = term_rows[entries.terms[i]] * width, splat(0)
                    for k in range(0, width, WIDTH):
                        total = multiply_add(load(table, row + k), load(work.base, k), total)
                    out[document, 0] += hidden[i - start] * np.log(sum_lanes(total))
                    out[document, 1] += hidden[i - start]


@step
def _heads(n_tokens: int, seed: np.uint64) -> int:
    """How many of an entry's tokens fall in the first half, by a hashed coin each."""
    flipped = min(n_tokens, _FLIPPED_TOKENS)
    heads = (n_tokens - flipped) // 2
    for done in range(0, flipped, 64):
        seed = scramble(seed)
        heads += count_bits(seed >> np.uint64(64 - min(flipped - done, 64)))
    return heads


@step
def _settle(
    work: _Work, n_seen: int, table: np.ndarray, priors: np.ndarray, own_priors: np.ndarray
) -> None:
    """Iterate the seen entries to a fixed point, and leave the topic shares in `work.base`."""
    width, length = table.shape[1], np.float32(0)
    for i in range(n_seen):
        length += work.amounts[i]
        work.scales[i] = 0
    for k in range(0, width, WIDTH):
        store(work.mass, k, splat(0))
        store(work.squares, k, splat(0))
    for k in range(0, len(own_priors) * width, WIDTH):
        store(work.claims, k, splat(0))
    for k in range(0, n_seen * width, WIDTH):
        store(work.splits, k, splat(0))
    block, settled = min(1 + n_seen // 8, 4) if n_seen < 56 else 8, n_seen == 0
    for done in range(MAX_PASSES + 1):
        settled |= done == MAX_PASSES
        if len(own_priors) > 1:
            _add_squares(work, n_seen, width)
        if done <= 1 or settled or len(own_priors) > 1:
            _blend(work, priors, own_priors)
        if settled:
            break
        for k in range(0, width, WIDTH):
            store(work.before, k, load(work.mass, k))
            if done == 0:  # every entry starts from the prior alone, so that none leads
                store(work.gain, k, splat(0))
        for start in range(0, n_seen, block):
            _update_block(work, start, min(start + block, n_seen), table)
        moved = splat(0)
        for k in range(0, width, WIDTH):
            change = load(work.mass, k) - load(work.before, k)
            moved = moved + positive(change) + positive(splat(0) - change)
        settled = sum_lanes(moved) < TOLERANCE * length
    for k in range(0, width, WIDTH):
        store(
            work.base,
            k,
            multiply_add(load(work.gain, k), positive(load(work.mass, k)), load(work.base, k)),
        )


@step
def _update_block(work: _Work, start: int, stop: int, table: np.ndarray) -> None:
    """Divide some entries anew against the same mass, so that none waits for the one before.

    Four at a time share their loads and stores. Large blocks would make a short text oscillate.
    """
    width = np.uint64(table.shape[1])
    for i in range(start, stop, 4):
        a, b, c, d = _four_entries(work, i, stop, width)
        sum_a = sum_b = sum_c = sum_d = splat(0)
        k = np.uint64(0)
        while k < width:
            shared = k, load(work.mass, k), load(work.gain, k), load(work.base, k)
            sum_a, leaving = _divide(work, a, table, shared, sum_a, load(work.leaving, k))
            if i + 1 < stop:
                sum_b, leaving = _divide(work, b, table, shared, sum_b, leaving)
                sum_c, leaving = _divide(work, c, table, shared, sum_c, leaving)
                sum_d, leaving = _divide(work, d, table, shared, sum_d, leaving)
            store(work.leaving, k, leaving)
            k = after(k)
        work.scales[a[0]] = np.float32(1) / sum_lanes(sum_a)
        if i + 1 < stop:
            work.scales[b[0]] = np.float32(1) / sum_lanes(sum_b)
            work.scales[c[0]] = np.float32(1) / sum_lanes(sum_c)
            work.scales[d[0]] = np.float32(1) / sum_lanes(sum_d)
    for i in range(start, stop, 4):
        a, b, c, d = _four_entries(work, i, stop, width)
        k = np.uint64(0)
        while k < width:
            change = load(work.splits, a[1] + k) * a[4] - load(work.leaving, k)
            if i + 1 < stop:
                change = multiply_add(load(work.splits, b[1] + k), b[4], change)
                change = multiply_add(load(work.splits, c[1] + k), c[4], change)
                change = multiply_add(load(work.splits, d[1] + k), d[4], change)
            store(work.mass, k, load(work.mass, k) + change)
            store(work.leaving, k, splat(0))
            k = after(k)


# An entry's number, where its split and its term's probabilities start, and the factors that turn
# its split into minus the mass of one token and into the mass of all.
_Entry = tuple[np.uint64, np.uint64, np.uint64, Lanes, Lanes]


@step
def _four_entries(work: _Work, i: int, stop: int, width: np.uint64) -> tuple[_Entry, ...]:
    return (
        _entry(work, i, stop, width),
        _entry(work, i + 1, stop, width),
        _entry(work, i + 2, stop, width),
        _entry(work, i + 3, stop, width),
    )


@step
def _entry(work: _Work, number: Int, stop: int, width: np.uint64) -> _Entry:
    i = np.uint64(number if number < stop else len(work.rows) - 1)
    one, every = -work.token_weights[i] * work.scales[i], work.amounts[i] * work.scales[i]
    return i, i * width, np.uint64(work.rows[i]), splat(one), splat(every)


@step
def _divide(
    work: _Work,
    entry: _Entry,
    table: np.ndarray,
    shared: tuple[np.uint64, Lanes, Lanes, Lanes],
    total: Lanes,
    leaving: Lanes,
) -> tuple[Lanes, Lanes]:
    """Renew a split for WIDTH topics. It is added to `total`, and its old mass to `leaving`."""
    (_, split, row, one, every), (k, mass, gain, base) = entry, shared
    old = load(work.splits, split + k)
    new = multiply_add(gain, positive(multiply_add(one, old, mass)), base) * load(table, row + k)
    store(work.splits, split + k, new)
    return total + new, multiply_add(every, old, leaving)


@step
def _add_squares(work: _Work, n_seen: int, width: int) -> None:
    for k in range(0, width, WIDTH):
        store(work.squares, k, splat(0))
    for i in range(n_seen):
        scale, weight = splat(work.scales[i]), splat(work.amounts[i] * work.token_weights[i])
        for k in range(0, width, WIDTH):
            split = load(work.splits, i * width + k) * scale
            store(work.squares, k, multiply_add(split * weight, split, load(work.squares, k)))


@step
def _blend(work: _Work, priors: np.ndarray, own_priors: np.ndarray) -> None:
    """Divide the mass among the priors, and set `base` and `gain` to the mean of their shares.

    Prior a gives topic k the share (prior_ak + claim_ak * mass_k) / (its sum over k). A token's own
    mass has no say in who claims it.
    """
    width, n_priors = priors.shape[1], len(own_priors)
    for stage in range(2):  # the first renews the claims, the second their norms
        for a in range(n_priors):
            total = splat(0)
            for k in range(0, width, WIDTH):
                claimed = load(work.claims, a * width + k) * positive(load(work.mass, k))
                total = total + claimed + load(priors, own_priors[a] * width + k)
            work.norms[a] = np.float32(1) / (sum_lanes(total) * np.float32(n_priors))
        for k in range(0, width, WIDTH):
            base, gain = splat(0), splat(0)
            for a in range(n_priors):
                norm, prior = splat(work.norms[a]), load(priors, own_priors[a] * width + k)
                base = multiply_add(prior, norm, base)
                gain = multiply_add(load(work.claims, a * width + k), norm, gain)
            store(work.base, k, base)
            store(work.gain, k, gain)
            if stage == 0:
                mass, squares = positive(load(work.mass, k)), load(work.squares, k)
                mass = where_less(squares, mass * mass, mass - squares / mass, splat(0))
                share = multiply_add(gain, mass, base)
                for a in range(n_priors):
                    prior = load(priors, own_priors[a] * width + k)
                    part = multiply_add(load(work.claims, a * width + k), mass, prior) * splat(
                        work.norms[a]
                    )
                    store(
                        work.claims,
                        a * width + k,
                        where_less(splat(0), share, part / share, splat(0)),
                    )

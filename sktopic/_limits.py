"""The sizes that the samplers refuse, all set far above real use."""

import numpy as np
from scipy.sparse import csr_array

MAX_TOKENS = 2_000_000_000  # a count fits in int32
MAX_TOPICS = 65_535  # a token's topic fits in uint16
MAX_AUTHORS_PER_DOCUMENT = 65_535  # and so does its author's place in the byline
MAX_TABLE_CELLS = 4_000_000_000


def check_tokens(n_tokens: float) -> None:
    if not n_tokens <= MAX_TOKENS:
        raise ValueError(
            f"X holds {n_tokens:.4g} tokens, and the limit for one fit is {MAX_TOKENS:,}. If its "
            "entries are weights, scale them down; if not, use partial_fit or sktopic.distributed."
        )


def check_block(n_tokens: float) -> None:
    if not n_tokens <= MAX_TOKENS:
        raise ValueError(
            f"A block holds {n_tokens:.4g} tokens, and the limit is {MAX_TOKENS:,}. If its entries "
            "are weights, scale them down; if not, cut the documents into more blocks."
        )


def check_shared_row(n_tokens: int) -> None:
    if n_tokens > MAX_TOKENS:
        raise ValueError(
            f"One term or author has {n_tokens:.4g} tokens in all blocks together, and the limit "
            f"is {MAX_TOKENS:,}. Leave out the most frequent terms, or scale weights down."
        )


def check_largest_entry(largest: float) -> None:
    if not largest <= MAX_TOKENS:
        raise ValueError(
            f"An entry of X stands for {largest:.4g} tokens, and the limit is {MAX_TOKENS:,}."
        )


def check_tables(n_topics: int, **n_rows: int) -> None:
    for name, count in n_rows.items():
        if int(count) * int(n_topics) > MAX_TABLE_CELLS:
            raise ValueError(
                f"{count:,} {name} x {n_topics:,} topics is past the limit of "
                f"{MAX_TABLE_CELLS:,} cells in one table. Use fewer {name} or fewer topics."
            )


def check_result(n_documents: int, n_candidates: int) -> None:
    if int(n_documents) * n_candidates > MAX_TABLE_CELLS:
        raise ValueError(
            f"{n_documents:,} documents x {n_candidates:,} candidates is past the limit of "
            f"{MAX_TABLE_CELLS:,} cells in one table. Name fewer candidates or documents."
        )


def check_bylines(bylines: csr_array) -> None:
    longest = np.diff(bylines.indptr).max()
    if longest > MAX_AUTHORS_PER_DOCUMENT:
        raise ValueError(
            f"A document has {longest:,} authors, and the limit is {MAX_AUTHORS_PER_DOCUMENT:,}."
        )

"""One list of authors, or one encoding of metadata, for all the blocks."""

import numpy as np
from scipy.sparse import csr_array, vstack

from sktopic._author_topic import AuthorTopic
from sktopic._base import SampledTopicModel, Setup
from sktopic._corpus import Corpus
from sktopic._dmr import DMR
from sktopic._metadata import MetadataEncoding
from sktopic._sampling.dirichlet import Alpha
from sktopic._sampling.starting import Start
from sktopic.distributed._block import Block
from sktopic.distributed._hosts import Hosts


def set_up(
    model: SampledTopicModel, hosts: Hosts, parts: frozenset[str], alpha: Alpha, start: Start
) -> tuple[Setup, dict[int, np.ndarray]]:
    """Do what `model._set_up` does. Also returns each block's rows of the priors."""
    if isinstance(model, DMR) and "metadata" in parts:
        return _set_up_metadata(model, hosts, alpha, start)
    names = []
    if isinstance(model, AuthorTopic) and "authors" in parts:
        known = [] if start is Start.FRESH else model.authors_.tolist()
        names = list(set(known).union(*hosts.each(Block.list_authors, known).values()))
    # An empty document by each author tells the model all that it needs.
    roll_call = Corpus(csr_array((len(names), 1)), authors=names or None)
    setup = model._set_up(roll_call, alpha, start)
    if names:
        hosts.each(Block.encode_authors, model.authors_)
    return setup, {number: np.zeros(1, int) for share in hosts.shares for number in share}


def _set_up_metadata(
    model: DMR, hosts: Hosts, alpha: Alpha, start: Start
) -> tuple[Setup, dict[int, np.ndarray]]:
    earlier = None if start is Start.FRESH else model.metadata_encoding_
    merged = MetadataEncoding.merge(list(hosts.each(Block.describe_metadata, earlier).values()))
    encoding = merged.without_ids() if earlier is None else earlier.extended_by(merged)
    blocks = hosts.each(Block.encode_metadata, encoding)
    designs, repeats = zip(*blocks.values(), strict=True)
    design = vstack(designs, format="csr")
    alpha = model._regression(encoding, design, np.concatenate(repeats), alpha, start)
    rows = np.zeros(design.shape[0], int) if alpha.rows is None else alpha.rows
    by_block = np.split(rows, np.cumsum([len(each) for each in repeats[:-1]], dtype=int))
    return Setup(alpha), dict(zip(blocks, by_block, strict=True))

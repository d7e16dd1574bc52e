"""The estimators' fit, with the tokens on a cluster."""

from typing import Any, NamedTuple

import numpy as np
from dask import delayed
from distributed import Client, Future, get_client
from scipy.sparse import csr_array
from sklearn.base import clone

from sktopic import _limits
from sktopic._base import SampledTopicModel, Setup, weight_scale
from sktopic._corpus import Corpus, as_corpus
from sktopic._sampling.chain import Counts
from sktopic._sampling.merging import with_spares
from sktopic._sampling.starting import Start, place_tokens, unit_and_guide
from sktopic._topic_model import check_not_empty
from sktopic.distributed._hosts import Hosts, hosting
from sktopic.distributed._input import in_block, naming_lost_blocks, row_blocks
from sktopic.distributed._sampler import ClusterSampler
from sktopic.distributed._side_data import set_up

_PARTS = "authors", "metadata", "vocabulary"


class Outline(NamedTuple):
    """What the client knows of a block."""

    n_documents: int
    n_entries: int
    total: float
    parts: frozenset[str]

    @classmethod
    def of(cls, corpus: Corpus) -> Outline:
        parts = frozenset(name for name in _PARTS if getattr(corpus, name) is not None)
        total = float(abs(corpus.dtm.data).sum(dtype=np.float64))  # signs are checked later
        return cls(len(corpus), corpus.dtm.nnz, total, parts)


def fit[Model: SampledTopicModel](model: Model, X: Any) -> Model:
    """Fit one model on the current Dask `Client`, to documents that stay on its workers.

    In each sweep, every block is sampled against the counts that the last sweep left (Newman et
    al. 2009). The result depends on `random_state` and the blocks, not on the workers.

    Parameters
    ----------
    model : LDA, AuthorTopic or DMR
        It is fitted in place. Its `n_jobs` is not used: each worker runs all of its threads.
    X : Dask array, or list of delayed or future blocks
        Blocks of documents over the same terms. A block is a `Corpus`, which carries authors,
        metadata and the vocabulary, or a matrix of counts.

    Returns
    -------
    model
        An ordinary fitted estimator, which needs no cluster.

    Raises
    ------
    RuntimeError
        If a worker is lost while it holds tokens. After any error the model is as it was.

    Examples
    --------
    >>> from distributed import Client
    >>> from sktopic import LDA, Corpus
    >>> from sktopic.distributed import fit
    >>> words = ["apple", "pear", "bark", "dog"]
    >>> fruit = Corpus([[9, 6, 0, 0], [8, 7, 0, 0]], vocabulary=words)
    >>> mixed = Corpus([[0, 0, 4, 6], [3, 2, 2, 3]], vocabulary=words)
    >>> with Client(processes=False, protocol="tcp", dashboard_address=None) as client:
    ...     model = fit(LDA(2, max_iter=50, random_state=0), client.scatter([fruit, mixed]))
    >>> model.top_words(2)
    [['apple', 'pear'], ['dog', 'bark']]
    """
    if not isinstance(model, SampledTopicModel):
        raise TypeError(f"model must be an LDA, AuthorTopic or DMR; got {type(model).__name__}.")
    model._validate_params()
    start = Start.WARM if model.warm_start and hasattr(model, "components_") else Start.FRESH
    alpha, beta = model._starting_priors(start)
    blocks, client = row_blocks(X), get_client()
    with model._all_or_nothing(), naming_lost_blocks(), model._threads() as threads:
        corpora, outlines = _survey(client, blocks)
        first, sizes = min(outlines), {number: each.total for number, each in outlines.items()}
        inspector = _learn_terms(model, client.submit(_stand_in, corpora[first]).result(), start)
        n_entries = sum(each.n_entries for each in outlines.values())
        model.weight_scale_ = weight_scale(sum(sizes.values()), n_entries)
        with hosting(client, corpora, sizes, inspector, model.weight_scale_) as hosts:
            setup, prior_rows = set_up(model, hosts, outlines[first].parts, alpha, start)
            sampler, guide = _new_sampler(model, hosts, setup, prior_rows, start)
            rng = model._generator()
            seed = int(rng.integers(2**63))
            sums = place_tokens(sampler, setup.alpha, beta, start, guide, seed, threads)
            outcome = model._sample(sampler, setup.alpha, beta, start, sums, rng, threads)
        model._keep(setup, outcome, None, start)
        n_documents = sum(each.n_documents for each in outlines.values())
        model._count_corpus(n_documents, sampler.term_weights, start)
    return model


def _survey(client: Client, blocks: list[Any]) -> tuple[dict[int, Future], dict[int, Outline]]:
    """Compute the blocks on the workers, and keep those that have documents, by number."""
    read = delayed(in_block, pure=False)
    corpora = client.compute([read(n, as_corpus, block) for n, block in enumerate(blocks)])
    outlines = client.gather(client.map(Outline.of, corpora))
    check_not_empty(sum(outline.n_entries for outline in outlines))
    kept = [number for number, outline in enumerate(outlines) if outline.n_documents]
    for number in kept:
        if odd := outlines[number].parts ^ outlines[kept[0]].parts:
            raise ValueError(
                f"Of blocks {kept[0]} and {number}, only one has {min(odd)}. Give it to every "
                "block or to none."
            )
    return {n: corpora[n] for n in kept}, {n: outlines[n] for n in kept}


def _stand_in(corpus: Corpus) -> Corpus:
    """A made-up document over the same terms."""
    return Corpus(csr_array(np.ones((1, corpus.shape[1]))), vocabulary=corpus.vocabulary)


def _learn_terms[Model: SampledTopicModel](model: Model, stand_in: Corpus, start: Start) -> Model:
    """Record or compare the terms. Returns a model that knows them alone, to check the blocks."""
    model._check_input(stand_in, reset=start is Start.FRESH)
    inspector = clone(model)
    inspector._check_input(stand_in, reset=True)
    return inspector


def _new_sampler(
    model: SampledTopicModel,
    hosts: Hosts,
    setup: Setup,
    prior_rows: dict[int, np.ndarray],
    start: Start,
) -> tuple[ClusterSampler, Counts | None]:
    """A sampler with no token placed, and the counts that are to guide it."""
    n_topics, n_terms = len(setup.alpha.alpha), model.n_features_in_
    n_authors = 0 if setup.bylines is None else setup.bylines.shape[1]
    _limits.check_tables(n_topics, **{"terms and authors": n_terms + n_authors})
    shared, heaviest = np.zeros(n_terms + n_authors, np.int64), 0
    for row_tokens, own in hosts.call("count_tokens", len(shared)):
        shared += row_tokens
        heaviest = max(heaviest, own)
    _limits.check_shared_row(shared.max())
    warm = start is Start.WARM
    earlier = Counts(model._fitted_counts(), setup.earlier_authors) if warm else None
    unit, guide = unit_and_guide(max(heaviest, shared.max()), start, earlier)
    n_topics = n_topics if warm else with_spares(n_topics)
    return ClusterSampler(hosts, prior_rows, n_topics, n_terms, n_authors, unit), guide

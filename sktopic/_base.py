"""What LDA, AuthorTopic and DMR share: their parameters, `fit`, `transform` and `score`."""

from numbers import Integral, Real
from typing import Any, NamedTuple, Self

import numba
import numpy as np
from joblib import effective_n_jobs
from numpy.typing import ArrayLike
from scipy.sparse import csr_array
from sklearn.utils import Tags, check_random_state
from sklearn.utils._param_validation import Interval, StrOptions
from tqdm import trange

from sktopic import _limits
from sktopic._corpus import Corpus
from sktopic._routing import refuse_unrouted_keywords
from sktopic._sampling import fitting, fold_in
from sktopic._sampling.chain import Counts
from sktopic._sampling.dirichlet import ALPHA_MODE, BETA_MODE, LARGEST_PRIOR, SMALLEST_PRIOR, Alpha
from sktopic._sampling.entries import Entries, Margins, Rows
from sktopic._sampling.fitting import Outcome, Sampler
from sktopic._sampling.schedule import Threads
from sktopic._sampling.starting import Start, annealing, new_chain, place_tokens
from sktopic._sampling.streaming import STREAM_MEMORY, add_batch
from sktopic._sampling.sums import widen
from sktopic._topic_model import TopicModel, check_not_empty

_PRIOR = [StrOptions({"auto"}), Interval(Real, SMALLEST_PRIOR, LARGEST_PRIOR, closed="both")]
_SMALLEST_MEAN = 1e-300


class Setup(NamedTuple):
    """What a model makes of its side data."""

    alpha: Alpha
    bylines: csr_array | None = None
    earlier_authors: np.ndarray | None = None  # counts for the columns of `bylines`


class SampledTopicModel(TopicModel):
    """Base class of the models fitted by Gibbs sampling. Without overrides it is LDA."""

    __metadata_request__fit = {"authors": True, "metadata": True}
    __metadata_request__partial_fit = {"authors": True, "metadata": True}
    __metadata_request__transform = {"authors": True, "metadata": True}
    __metadata_request__score = {"authors": True, "metadata": True}

    _parameter_constraints: dict[str, list[Any]] = {
        "n_components": [Interval(Integral, 1, _limits.MAX_TOPICS, closed="both")],
        "alpha": [*_PRIOR, "array-like"],
        "beta": _PRIOR,
        "max_iter": [Interval(Integral, 1, None, closed="left")],
        "n_jobs": [None, Integral],
        "warm_start": ["boolean"],
        "random_state": ["random_state"],
        "verbose": ["verbose"],
    }

    alpha_: np.ndarray
    beta_: float
    topic_counts_: np.ndarray
    n_documents_: int
    weight_scale_: float

    def __init__(
        self,
        n_components: int = 10,
        *,
        alpha: str | ArrayLike = "auto",
        beta: str | float = "auto",
        max_iter: int = 120,
        n_jobs: int | None = None,
        warm_start: bool = False,
        random_state: int | np.random.RandomState | None = None,
        verbose: int = 0,
    ) -> None:
        self.n_components = n_components
        self.alpha = alpha
        self.beta = beta
        self.max_iter = max_iter
        self.n_jobs = n_jobs
        self.warm_start = warm_start
        self.random_state = random_state
        self.verbose = verbose

    def fit(self, X: Any, y: Any = None, *, authors: Any = None, metadata: Any = None) -> Self:
        """Learn topics from documents.

        Parameters
        ----------
        X : Corpus, sparse matrix, array or data frame of shape (n_documents, n_terms)
            Counts of terms, or non-negative weights such as TF-IDF.
        y : ignored
        authors, metadata : default=None
            Side data as `Corpus` takes it, if `X` does not hold it. A model ignores the kind that
            it does not use.

        Returns
        -------
        self
        """
        return self._fit(X, authors, metadata, Start.WARM if self.warm_start else Start.FRESH)

    def partial_fit(
        self, X: Any, y: Any = None, *, authors: Any = None, metadata: Any = None
    ) -> Self:
        """Add a batch of documents to the model, in `max_iter` sweeps over that batch.

        Only counts are kept, so memory does not grow with the documents seen. Topics keep their
        numbers; new authors and labels are taken as they come. Parameters are those of `fit`.

        The first batch, or an earlier `fit`, lays out the topics, and a theme that it lacks gets no
        topic of its own. Make it a large random sample, and shuffle the rest if you can.

        Returns
        -------
        self
        """
        return self._fit(X, authors, metadata, Start.STREAM)

    def fit_transform(
        self, X: Any, y: Any = None, *, authors: Any = None, metadata: Any = None
    ) -> np.ndarray:
        """`fit`, then `transform` of the same documents."""
        self.fit(X, authors=authors, metadata=metadata)
        return self.transform(X, authors=authors, metadata=metadata)

    def transform(self, X: Any, *, authors: Any = None, metadata: Any = None) -> np.ndarray:
        """Find each document's shares of the topics. Parameters are those of `fit`.

        A row's answer is deterministic and depends on no other row. An empty row gets its prior.

        Returns
        -------
        ndarray of shape (n_documents, n_components)
            Rows sum to 1.
        """
        corpus = self._check_input(X, reset=False, authors=authors, metadata=metadata)
        entries, priors = self._entries_to_fold(corpus), self._priors(corpus)
        with self._threads() as threads:
            return fold_in.topic_shares(entries, self.components_, *priors, threads)

    def score(
        self,
        X: Any,
        y: Any = None,
        sample_weight: ArrayLike | None = None,
        *,
        authors: Any = None,
        metadata: Any = None,
    ) -> float:
        """Measure the log-likelihood per token of held-out documents; higher is better.

        Each document's tokens fall into two halves, by a hash of its content. The topics of each
        half predict the other, so no token is scored that was used to infer.

        Scores over different vocabularies or weightings cannot be compared. To search over a
        vectorizer's settings, use `sktopic.metrics.coherence_scorer`.

        Parameters
        ----------
        X, y, authors, metadata
            As in `fit`.
        sample_weight : array-like of shape (n_documents,), default=None
            How many times each document counts.

        Returns
        -------
        float
        """
        corpus = self._check_input(X, reset=False, authors=authors, metadata=metadata)
        weights = self._check_sample_weight(sample_weight, len(corpus))
        entries, priors = self._entries_to_fold(corpus), self._completion_priors(corpus)
        with self._threads() as threads:
            scores = fold_in.completion_scores(entries, self.components_, *priors, threads)
        log_likelihood, n_tokens = (scores * weights[:, None]).sum(axis=0)
        if n_tokens == 0:
            raise ValueError("There is no token to score: every document that counts is empty.")
        return float(log_likelihood / n_tokens)

    def perplexity(self, X: Any, *, authors: Any = None, metadata: Any = None) -> float:
        """Measure ``exp(-score)``; lower is better.

        Perplexities over different vocabularies or weightings cannot be compared.
        """
        return float(np.exp(-self.score(X, authors=authors, metadata=metadata)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = tags.input_tags.positive_only = True
        return tags

    # What is particular to a model.

    def _set_up(self, corpus: Corpus, alpha: Alpha, start: Start) -> Setup:
        """Learn the names in the side data, and say how it enters the sampler."""
        return Setup(alpha)

    def _keep_side_results(
        self, setup: Setup, outcome: Outcome, order: np.ndarray, start: Start
    ) -> None:
        """Set the model's own attributes; `order` lists the sampler's topics in their new order."""

    def _priors(self, corpus: Corpus) -> tuple[np.ndarray, Rows]:
        """Rows of priors, and the one that each document has in `transform`."""
        return self.alpha_[None], Rows.one_each(np.zeros(len(corpus), np.int32))

    def _completion_priors(self, corpus: Corpus) -> tuple[np.ndarray, Rows]:
        """The same for `score`, where a document may have several."""
        return self._priors(corpus)

    # The fit.

    def _fit(self, X: Any, authors: Any, metadata: Any, start: Start) -> Self:
        self._validate_params()
        if authors is not None or metadata is not None:
            refuse_unrouted_keywords()
        if not hasattr(self, "components_"):
            start = Start.FRESH
        with self._all_or_nothing(), self._threads() as threads:
            corpus = self._check_input(
                X, reset=start is Start.FRESH, authors=authors, metadata=metadata
            )
            entries, margins = self._entries_to_fit(corpus.dtm, start)
            alpha, beta = self._starting_priors(start)
            setup = self._set_up(corpus, alpha, start)
            earlier = (
                None
                if start is Start.FRESH
                else Counts(self._fitted_counts(), setup.earlier_authors)
            )
            chain, guide = new_chain(
                entries, margins, setup.alpha, setup.bylines, start, earlier, threads
            )
            del entries  # here and below: free memory before the next table is filled
            threads.n_threads = min(threads.n_threads, chain.grid.n_groups)  # more would only wait
            rng = self._generator()
            sums = place_tokens(
                chain, setup.alpha, beta, start, guide, int(rng.integers(2**63)), threads
            )
            outcome = self._sample(chain, setup.alpha, beta, start, sums, rng, threads)
            del chain, guide
            kept = earlier.terms if earlier is not None and start is Start.STREAM else None
            self._keep(setup, outcome, kept, start)
            self._count_corpus(len(corpus), margins.term_weights, start)
        return self

    def _entries_to_fit(self, dtm: csr_array, start: Start) -> tuple[Entries, Margins]:
        check_not_empty(dtm.nnz)
        _limits.check_tables(self.n_components, documents=dtm.shape[0], terms=dtm.shape[1])
        total = float(dtm.data.sum(dtype=np.float64))
        if start is not Start.STREAM:
            self.weight_scale_ = weight_scale(total, dtm.nnz)
        _limits.check_tokens(total * self.weight_scale_)
        entries = Entries.of(dtm, self.weight_scale_)
        margins = Margins.of(entries, dtm.shape[1])
        _limits.check_tokens(margins.term_tokens.sum())
        return entries, margins

    def _starting_priors(self, start: Start) -> tuple[Alpha, float]:
        n_topics, fresh = self.n_components, start is Start.FRESH
        if not fresh and n_topics != len(self.components_):
            raise ValueError(
                f"n_components is {n_topics}, but the fit being continued has "
                f"{len(self.components_)} topics. Use fit with warm_start=False to change it."
            )
        beta = (BETA_MODE if fresh else self.beta_) if self.beta == "auto" else float(self.beta)
        if not isinstance(self.alpha, str):
            return Alpha(_fixed_alpha(self.alpha, n_topics), learnt=False), beta
        if start is Start.STREAM:
            # Each earlier document tells of alpha_k about as much as alpha_k new ones would.
            strength = 1 + STREAM_MEMORY * self.n_documents_ * self.alpha_
            return Alpha(self.alpha_, True, self.alpha_, strength), beta
        return Alpha(np.full(n_topics, ALPHA_MODE) if fresh else self.alpha_, learnt=True), beta

    def _sample(
        self,
        sampler: Sampler,
        alpha: Alpha,
        beta: float,
        start: Start,
        sums: Counts | None,
        rng: np.random.Generator,
        threads: Threads,
    ) -> Outcome:
        name, n_sweeps = f"{type(self).__name__}, {self.n_components} topics", int(self.max_iter)
        with trange(1, n_sweeps + 1, desc=name, unit="sweep", disable=not self.verbose) as bar:
            return fitting.run(
                sampler,
                alpha,
                beta,
                sums,
                learn_beta=self.beta == "auto" and start is not Start.STREAM,
                annealing=annealing(start, len(alpha.alpha)),
                n_sweeps=n_sweeps,
                progress=bar,
                rng=rng,
                threads=threads,
            )

    def _keep(self, setup: Setup, outcome: Outcome, kept: np.ndarray | None, start: Start) -> None:
        """Set the fitted attributes from the mean counts, added to those `kept` from before."""
        means, order = outcome.means.terms, np.arange(len(setup.alpha.alpha))
        if start is Start.FRESH and not setup.alpha.names_topics:
            order = np.argsort(-means.sum(axis=0, dtype=np.float64)[order], kind="stable")
        counts = widen(means, order) if kept is None else add_batch(kept, means)
        self.topic_counts_ = counts.sum(axis=0)
        counts += outcome.beta
        counts /= self.topic_counts_ + len(counts) * outcome.beta
        self.components_ = counts.T
        self._keep_side_results(setup, outcome, order, start)
        self.alpha_, self.beta_ = setup.alpha.estimate[order], float(outcome.beta)
        self.n_iter_, self.history_ = int(self.max_iter), outcome.history

    def _count_corpus(self, n_documents: int, term_weights: np.ndarray, start: Start) -> None:
        if start is Start.STREAM:
            n_documents, term_weights = (
                n_documents + self.n_documents_,
                term_weights + self.term_counts_,
            )
        self.n_documents_, self.term_counts_ = n_documents, term_weights

    def _fitted_counts(self) -> np.ndarray:
        """The terms x topics counts behind `components_`."""
        totals = self.topic_counts_ + self.n_features_in_ * self.beta_
        counts = np.multiply(self.components_.T, totals, order="C")
        counts -= self.beta_
        return np.maximum(counts, 0, out=counts)

    def _entries_to_fold(self, corpus: Corpus) -> Entries:
        _limits.check_tables(len(self.components_), documents=len(corpus))
        _limits.check_largest_entry(float(corpus.dtm.data.max(initial=0)) * self.weight_scale_)
        return Entries.of(corpus.dtm, self.weight_scale_)

    def _generator(self) -> np.random.Generator:
        return np.random.default_rng(check_random_state(self.random_state).randint(2**31, size=4))

    def _threads(self) -> Threads:
        # In a parallel search, joblib sets numba's limit to each worker's share of the cores.
        limit = vars(numba.config)["NUMBA_NUM_THREADS"]
        return Threads(min(int(effective_n_jobs(self.n_jobs)), limit))


def weight_scale(total: float, n_entries: int) -> float:
    """The factor that lifts the mean entry to 1; below that, priors would swamp the data."""
    if total / n_entries < _SMALLEST_MEAN:
        raise ValueError(f"The entries of X average below {_SMALLEST_MEAN:g}, too small to scale.")
    return max(n_entries / total, 1.0)


def _fixed_alpha(alpha: Any, n_topics: int) -> np.ndarray:
    expected = f"alpha must be 'auto', a number, or one number for each of the {n_topics} topics"
    try:
        values = np.array(alpha, dtype=np.float64)
    except (TypeError, ValueError) as error:
        raise ValueError(f"{expected}: {error}") from error
    if values.shape not in {(), (n_topics,)}:
        raise ValueError(f"{expected}; got shape {values.shape}.")
    if not np.all((values >= SMALLEST_PRIOR) & (values <= LARGEST_PRIOR)):
        raise ValueError(f"Every alpha must be between {SMALLEST_PRIOR:g} and {LARGEST_PRIOR:g}.")
    return np.full(n_topics, values)

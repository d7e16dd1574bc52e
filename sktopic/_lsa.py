"""Latent semantic analysis."""

from numbers import Integral
from typing import Any, Self

import numpy as np
import scipy.sparse as sp
from sklearn.decomposition import TruncatedSVD
from sklearn.utils import Tags, check_array, gen_batches
from sklearn.utils._param_validation import Interval, StrOptions
from sklearn.utils.validation import check_is_fitted

from sktopic._incremental_svd import update_svd
from sktopic._topic_model import TopicModel

_COORDINATES_PER_BLOCK = 2**20


class LSA(TopicModel):
    """Latent semantic analysis: the truncated SVD of a documents x terms matrix.

    With ``X ≈ U S Vᵀ``, documents are the rows of ``U S`` and terms the rows of ``V S``. `X` is
    not centred. It may hold counts, TF-IDF or any real numbers, and is computed in float64.

    Parameters
    ----------
    n_components : int, default=2
        Dimensions to keep, at most the smaller side of `X`.
    algorithm : {"auto", "arpack", "randomized"}, default="auto"
        The solver of `fit`. "auto" is exact and uses no seed: block Lanczos, or a dense solver
        when that is cheaper. The other two are those of
        `sklearn.decomposition.TruncatedSVD`; "randomized" is approximate. When `n_components`
        equals the smaller side of `X`, the dense solver is always used.
    n_iter : int, default=5
        Power iterations of the "randomized" solver.
    random_state : int, RandomState instance or None, default=None
        Seed of the "arpack" and "randomized" solvers.

    Attributes
    ----------
    components_ : ndarray of shape (n_components, n_terms)
        ``Vᵀ``: orthonormal rows, each signed so that its largest loading is positive.
    singular_values_ : ndarray of shape (n_components,)
        The diagonal of ``S``, largest first.
    term_vectors_ : ndarray of shape (n_terms, n_components)
        ``V S``.
    explained_variance_ : ndarray of shape (n_components,)
        Variance of the training documents along each component.
    explained_variance_ratio_ : ndarray of shape (n_components,)
        The same as a share of their total variance, or zeros if they do not vary.
    term_counts_ : ndarray of shape (n_terms,)
        Column sums of the training documents.
    n_documents_seen_ : int
        Their number.
    sum_of_squares_ : float
        The sum of their squared entries.
    spare_vectors_ : ndarray of shape (n_terms, n_spare)
        Approximate further columns of ``V S``, which keep `partial_fit` accurate.
    vocabulary_ : ndarray of shape (n_terms,) or None
        The terms, if `X` was a data frame or a `Corpus` that had them.
    n_features_in_ : int
        Number of terms.

    Examples
    --------
    >>> from sktopic import LSA
    >>> X = [
    ...     [0, 0, 0, 1, 0, 1, 1, 0, 0],
    ...     [0, 0, 0, 1, 1, 0, 1, 0, 0],
    ...     [0, 1, 1, 0, 2, 0, 0, 0, 0],
    ...     [1, 0, 0, 0, 0, 0, 0, 1, 1],
    ... ]
    >>> LSA(4).fit(X).singular_values_.round(2)
    array([2.69, 2.05, 1.73, 0.77])
    >>> LSA(2).fit_transform(X).shape
    (4, 2)
    """

    _parameter_constraints = {
        "n_components": [Interval(Integral, 1, None, closed="left")],
        "algorithm": [StrOptions({"auto", "arpack", "randomized"})],
        "n_iter": [Interval(Integral, 0, None, closed="left")],
        "random_state": ["random_state"],
    }

    def __init__(
        self,
        n_components: int = 2,
        *,
        algorithm: str = "auto",
        n_iter: int = 5,
        random_state: int | np.random.RandomState | None = None,
    ) -> None:
        self.n_components = n_components
        self.algorithm = algorithm
        self.n_iter = n_iter
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Decompose `X`, forgetting any earlier fit.

        Parameters
        ----------
        X : Corpus, sparse matrix or array-like of shape (n_documents, n_terms)
            The documents.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self
        """
        self._validate_params()
        with self._all_or_nothing():
            matrix = self._matrix(X, reset=True)
            if self.n_components > min(matrix.shape):
                raise ValueError(
                    f"n_components={self.n_components} exceeds the smaller side of X, which has "
                    f"n_samples={matrix.shape[0]} documents and n_features={matrix.shape[1]} "
                    f"terms. Use at most {min(matrix.shape)}."
                )
            self._add_totals(matrix, reset=True)
            nothing = np.empty((matrix.shape[1], 0))
            if self.algorithm == "auto" or self.n_components == min(matrix.shape):
                # The solver passes about this many directions on its way, so they come free.
                self._update(nothing, matrix, n_kept=2 * self.n_components + 20)
            else:
                svd = TruncatedSVD(**self.get_params())
                with np.errstate(invalid="ignore", divide="ignore"):  # if all rows are equal
                    svd.fit(matrix)
                self._keep(svd.singular_values_, svd.components_.T, nothing)
                self._keep_variances(svd.explained_variance_)
        return self

    def partial_fit(self, X: Any, y: Any = None) -> Self:
        """Add documents to the decomposition, after `fit` or from nothing.

        Memory does not grow with the documents seen. The result is close to one `fit` on all of
        them: it carries ``n_components + 120`` spare directions from batch to batch. A batch may
        have any size; until `n_components` documents have come, the last singular values are 0.
        Components can turn and change places, so transform earlier documents again.

        Parameters
        ----------
        X : Corpus, sparse matrix or array-like of shape (n_documents, n_terms)
            New documents, with the same terms and weighting as the earlier ones.
        y : ignored
            Present for pipelines.

        Returns
        -------
        self
        """
        self._validate_params()
        first = not hasattr(self, "components_")
        with self._all_or_nothing():
            matrix = self._matrix(X, reset=first)
            if self.n_components > matrix.shape[1]:
                raise ValueError(
                    f"n_components={self.n_components} exceeds the n_features={matrix.shape[1]} "
                    "terms of X."
                )
            if first:
                sketch = np.empty((matrix.shape[1], 0))
            elif self.n_components == len(self.components_):
                sketch = np.hstack([self.term_vectors_, self.spare_vectors_])
            else:
                raise ValueError(
                    f"n_components changed from {len(self.components_)} to {self.n_components} "
                    "since the last batch. Set it back, or call fit to start again."
                )
            self._add_totals(matrix, reset=first)
            # Every batch loses what the spares miss, so here they are more, and better solved.
            n_kept = 2 * self.n_components + 120
            self._update(sketch, matrix, n_kept=n_kept, min_basis=n_kept + 180)
        return self

    def transform(self, X: Any) -> np.ndarray:
        """Place documents or queries in the latent space: ``X V``, which is ``U S`` in training.

        Parameters
        ----------
        X : Corpus, sparse matrix or array-like of shape (n_documents, n_terms)
            The documents.

        Returns
        -------
        ndarray of shape (n_documents, n_components)
            Their coordinates; zeros for an empty document.
        """
        return self._matrix(X, reset=False) @ self.components_.T

    def inverse_transform(self, X: Any) -> np.ndarray:
        """Map coordinates back to terms.

        Parameters
        ----------
        X : array-like of shape (n_documents, n_components)
            Coordinates, as from `transform`.

        Returns
        -------
        ndarray of shape (n_documents, n_terms)
            The low-rank reconstruction, which is dense.
        """
        check_is_fitted(self)
        coordinates = check_array(X, dtype=np.float64, input_name="X")
        if coordinates.shape[1] != len(self.components_):
            raise ValueError(
                f"X has {coordinates.shape[1]} columns, but this LSA has "
                f"{len(self.components_)} components."
            )
        return coordinates @ self.components_

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Score held-out documents by bi-cross-validation, so that a search can choose K.

        Each document is placed by least squares on one fixed half of the terms, and its other
        half is predicted. Unlike the error of reconstruction, this error rises again once
        components fit noise. The halves depend on the number of terms alone. Scores over
        different vocabularies or weightings cannot be compared: to search over the vectorizer,
        use `sktopic.metrics.coherence_scorer`.

        Parameters
        ----------
        X : Corpus, sparse matrix or array-like of shape (n_documents, n_terms)
            Documents that `fit` has not seen.
        y : ignored
            Present for pipelines.
        sample_weight : array-like of shape (n_documents,), default=None
            Weight of each document in the mean.

        Returns
        -------
        float
            Minus the mean, over documents, of the squared error summed over the predicted terms.
        """
        matrix = self._matrix(X, reset=False)
        weights = self._check_sample_weight(sample_weight, matrix.shape[0])
        return -float(np.average(_completion_errors(matrix, self.components_.T), weights=weights))

    def top_words(
        self, n: int = 10, *, vocabulary: Any = None, relevance: float = 1.0, pole: str = "positive"
    ) -> list[list[str]]:
        """List the words at one end of each component.

        Parameters
        ----------
        n : int, default=10
            Words per component, or all of them if the vocabulary is smaller.
        vocabulary : sequence of str, default=None
            The term of each column. Needed unless the model was fitted on a data frame or on a
            `Corpus` with a vocabulary.
        relevance : float, default=1.0
            Must be 1: other values need probabilities, which loadings are not.
        pole : {"positive", "negative"}, default="positive"
            Whether to start from the highest loading or from the lowest.

        Returns
        -------
        list of list of str
            For each row of `components_`, its words from the pole inwards.
        """
        check_is_fitted(self)
        if relevance != 1:
            raise ValueError("relevance needs probabilities of words, which LSA does not give.")
        if pole not in ("positive", "negative"):
            raise ValueError(f"pole must be 'positive' or 'negative'; got {pole!r}.")
        loadings = self.components_ if pole == "positive" else -self.components_
        return self._best_words(loadings, n, vocabulary)

    @property
    def term_vectors_(self) -> np.ndarray:
        """The terms' coordinates, ``V S``."""
        check_is_fitted(self)
        return self.components_.T * self.singular_values_

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = True
        return tags

    def _matrix(self, X: Any, *, reset: bool) -> sp.csr_array:
        counts = self._check_input(X, reset=reset).dtm
        values = counts.data.astype(np.float64, copy=False)
        return sp.csr_array((values, counts.indices, counts.indptr), shape=counts.shape)

    def _add_totals(self, matrix: sp.csr_array, *, reset: bool) -> None:
        if reset:
            self.n_documents_seen_, self.sum_of_squares_ = 0, 0.0
            self.term_counts_ = np.zeros(matrix.shape[1])
        self.n_documents_seen_ += matrix.shape[0]
        self.sum_of_squares_ += float(np.einsum("i,i", matrix.data, matrix.data))
        if not 1e-100 < self.sum_of_squares_ < 1e100:  # the solver squares this again
            raise ValueError(
                f"The squares of X sum to {self.sum_of_squares_:.3g}, outside the range from "
                "1e-100 to 1e100 in which LSA computes. Rescale X."
            )
        self.term_counts_ = self.term_counts_ + matrix.sum(axis=0)

    def _update(self, sketch: np.ndarray, matrix: sp.csr_array, **effort: int) -> None:
        self._keep(*update_svd(sketch, matrix, self.n_components, **effort))
        means = self.components_ @ self.term_counts_ / self.n_documents_seen_
        self._keep_variances(self.singular_values_**2 / self.n_documents_seen_ - means**2)

    def _keep(self, values: np.ndarray, vectors: np.ndarray, spares: np.ndarray) -> None:
        # Of loadings equal but for rounding the first decides, so that every solver agrees.
        sizes = np.abs(vectors)
        deciding = np.argmax(sizes >= (1 - 1e-6) * sizes.max(axis=0), axis=0)
        signs = np.sign(vectors[deciding, np.arange(len(values))])
        # A term's loadings lie together, which is how sparse products read them.
        self.components_ = np.multiply(vectors, signs, order="C").T
        self.singular_values_ = np.ascontiguousarray(values)
        self.spare_vectors_ = np.ascontiguousarray(spares)

    def _keep_variances(self, variances: np.ndarray) -> None:
        mean = self.term_counts_ / self.n_documents_seen_
        mean_square = self.sum_of_squares_ / self.n_documents_seen_
        total = mean_square - mean @ mean
        self.explained_variance_ = np.maximum(variances, 0)
        varies = total > 1e-12 * mean_square
        self.explained_variance_ratio_ = self.explained_variance_ / (total if varies else np.inf)


def _seen_terms(n_terms: int) -> np.ndarray:
    """Mark half of the terms, the same in every release: NumPy never changes `RandomState`."""
    return np.random.RandomState(0).permutation(n_terms) < n_terms // 2


def _completion_errors(matrix: sp.csr_array, vectors: np.ndarray) -> np.ndarray:
    """Each row's squared error on the hidden terms, without forming the dense prediction."""
    seen = _seen_terms(len(vectors))
    seen_vectors, hidden_vectors = vectors[seen], vectors[~seen]
    # The two halves' Gram matrices sum to the identity, so these axes make both diagonal.
    seen_shares, axes = np.linalg.eigh(seen_vectors.T @ seen_vectors)
    visible = seen_shares > 1e-10
    seen_shares, axes = seen_shares[visible], axes[:, visible]
    errors = np.empty(matrix.shape[0])
    for block in gen_batches(len(errors), max(1, _COORDINATES_PER_BLOCK // vectors.shape[1])):
        rows = matrix[block]
        hidden = rows[:, ~seen]
        places = rows[:, seen] @ seen_vectors @ (axes / seen_shares)
        targets = hidden @ hidden_vectors @ axes
        gains = np.einsum("ij,ij->i", places, 2 * targets - places * (1 - seen_shares))
        errors[block] = hidden.power(2).sum(axis=1) - gains
    return np.maximum(errors, 0)

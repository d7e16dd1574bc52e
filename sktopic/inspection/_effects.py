"""How the expected shares of DMR's topics depend on metadata, with intervals."""

import warnings
from collections.abc import Sequence
from functools import cached_property
from numbers import Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from numpy.typing import ArrayLike
from scipy.special import expit, logit, softmax, stdtrit
from sklearn.utils import check_scalar

from sktopic._fitted import final_model, model_corpus
from sktopic._labels import abridged, as_label, is_collection
from sktopic._sampling.dirichlet import ALPHA_MODE
from sktopic._sampling.regression import clipped_exp, distinct_rows
from sktopic.inspection._covariates import ColumnKey, covariates_of, effect_columns
from sktopic.inspection._information import CoefficientCovariance
from sktopic.inspection._tables import Table, Topics, chosen_topics

_GRID_POINTS = 40
# Shares are averaged over every document, but their variances over a sample, which adds about
# one part in _SAMPLE_PER_FEATURE to them.
_MIN_SAMPLE, _SAMPLE_PER_FEATURE = 2000, 40
_MAX_COVARIANCE_ENTRIES = 10**8


class UnidentifiedEffectWarning(UserWarning):
    """The data cannot tell an effect apart from those of other metadata."""


def topic_effects(
    model: Any,
    X: Any,
    column: str | Sequence[str] | None = None,
    *,
    values: ArrayLike | None = None,
    reference: Any = None,
    by: str | Sequence[str] | None = None,
    by_values: ArrayLike | None = None,
    topic: Topics = None,
    level: float = 0.95,
    metadata: Any = None,
) -> Table:
    """Estimate how each topic's expected share differs by group or moves with a number.

    For each value, every document is given that value in `column` and keeps its other metadata;
    the expected shares of the documents are then averaged. Intervals treat documents as
    independent, and the topics as those of this fit.

    Parameters
    ----------
    model : fitted DMR, pipeline or search
        The model. With a `metadata_encoder`, pass the whole pipeline to get effects in the
        columns of the frame.
    X : input of `model`
        The training documents.
    column : str or list of str, default=None
        A name from `effect_columns`, or the names of 0/1 columns that encode one label (their
        names are then the values, and None stands for a dropped level). None means all the
        metadata, which must be a single column or a one-hot matrix.
    values : array-like, default=None
        Labels, numbers or dates as they stand in the column. None means all labels, or up to 40
        values found in `X`, spread over its range.
    reference : label, number or date, default=None
        The value that differences are taken from. None means the first of `values`.
    by : str or list of str, default=None
        A second column, for an interaction: the effect is given within each of its values.
    by_values : array-like, default=None
        Those values, with the same default as `values`.
    topic : int or list of int, default=None
        The topics to report; None means all.
    level : float, default=0.95
        Confidence level of each interval, with no correction for their number.
    metadata : optional
        The metadata, if `X` does not carry it.

    Returns
    -------
    dict of arrays
        A row for each topic, group and value, in that order. The columns are `topic`, `group`
        (only with `by`), `value`, `share`, `share_low`, `share_high`, `difference` (the share
        minus that at `reference`), `difference_low`, `difference_high` and `identified`.

    Warns
    -----
    UnidentifiedEffectWarning
        If a row has ``identified == False``: its value, or the reference, is one that the other
        metadata rule out, so its numbers come from the prior on the coefficients.

    Examples
    --------
    >>> from sktopic import DMR, Corpus
    >>> from sktopic.inspection import topic_effects
    >>> counts = [[9, 8, 0, 1]] * 40 + [[1, 0, 5, 4]] * 40
    >>> corpus = Corpus(counts, metadata=["A"] * 40 + ["B"] * 40)
    >>> effects = topic_effects(DMR(2, random_state=0).fit(corpus), corpus, topic=0)
    >>> effects["value"].tolist(), bool(effects["difference_high"][1] < 0)
    (['A', 'B'], True)
    """
    check_scalar(level, "level", Real, min_val=0, max_val=1, include_boundaries="neither")
    table, confounded = Effects(model, X, metadata, topic).of(
        column, values=values, reference=reference, by=by, by_values=by_values, level=level
    )
    if not table["identified"].all():
        warnings.warn(
            "The data cannot identify the effect in the rows with identified=False: they combine "
            "metadata in a way that no documents support, so they reflect the prior. The features "
            f"involved are {abridged(confounded)}. Refit without a column that another "
            "determines, or ask only for values that occur together.",
            UnidentifiedEffectWarning,
            stacklevel=2,
        )
    return table


class Effects:
    """The work on the training documents that the effects of all columns share."""

    def __init__(self, model: Any, X: Any, metadata: Any, topic: Topics = None) -> None:
        self.model, self.topics = final_model(model), chosen_topics(model, topic)
        self.names = effect_columns(model)
        if not self.names:
            raise ValueError(
                f"This {type(self.model).__name__} has no effects: they need a DMR that was fitted "
                "with metadata that varies."
            )
        corpus = model_corpus(model, X, metadata=metadata)
        self.covariates = covariates_of(model, X, corpus)
        self.tokens = corpus.dtm.sum(axis=1, dtype=np.float64) * self.model.weight_scale_
        _check_training_documents(self.model, self.tokens)

    @cached_property
    def regression(self) -> _Regression:
        return _Regression(self.model, self.covariates.features, self.tokens, self.topics)

    def of(
        self,
        column: str | Sequence[str] | None,
        *,
        values: ArrayLike | None = None,
        reference: Any = None,
        by: str | Sequence[str] | None = None,
        by_values: ArrayLike | None = None,
        level: float = 0.95,
    ) -> tuple[Table, list[str]]:
        """The table of `topic_effects`, and the features behind its unidentified rows."""
        covariates, key = self.covariates, _column_key(column, self.names)
        observed = covariates.observed(key)
        grid = _values(values, observed, key)
        base = grid[0] if reference is None else _values([reference], observed, key)[0]
        groups = None
        within: list[dict[ColumnKey, Any]] = [{}]
        if by is not None:
            by_key = _column_key(by, self.names)
            if set(np.atleast_1d(by_key)) & set(np.atleast_1d(key)):
                raise ValueError(f"by must name another column than {key!r}.")
            groups = _values(by_values, covariates.observed(by_key), by_key)
            within = [{by_key: group} for group in groups]
        elif by_values is not None:
            raise ValueError("by_values needs by= to name their column.")

        cells, confounded = [], np.zeros(len(covariates.feature_names), dtype=bool)
        for setting in within:
            baseline = _Scenario(self.regression, covariates.features_if(setting | {key: base}))
            for value in grid:
                features = covariates.features_if(setting | {key: value})
                scenario = _Scenario(self.regression, features)
                cells.append(_compare(scenario, baseline, level))
                confounded |= scenario.confounded | baseline.confounded

        table = {"topic": np.repeat(self.topics, len(cells))}
        if groups is not None:
            table["group"] = np.tile(np.repeat(groups, len(grid)), len(self.topics))
        table["value"] = np.tile(grid, len(self.topics) * len(within))
        for name in cells[0]:
            table[name] = np.column_stack([cell[name] for cell in cells]).ravel()
        return table, np.array(covariates.feature_names)[confounded].tolist()


def _column_key(column: str | Sequence[str] | None, names: list[str]) -> ColumnKey:
    if column is None:
        column = names
    chosen = tuple(dict.fromkeys(map(str, column))) if is_collection(column) else (str(column),)
    if not chosen or not set(chosen) <= set(names):
        raise ValueError(
            f"{column!r} is not among the columns of metadata that varied in fit: "
            f"{abridged(names)}."
        )
    return chosen if len(chosen) > 1 else chosen[0]


def _values(given: Any, observed: np.ndarray, key: ColumnKey) -> np.ndarray:
    """Check the values that the user asks for, or choose some, in the dtype of `observed`."""
    if given is None:
        if observed.dtype == object or len(observed) <= _GRID_POINTS:
            return observed
        line = observed.astype(np.float64)
        even = np.linspace(line[0], line[-1], _GRID_POINTS)
        return observed[np.unique(np.rint(np.interp(even, line, np.arange(len(line)))).astype(int))]
    if not is_collection(given) or len(given) == 0:
        raise ValueError(f"The values of {key!r} must be a list of one or more; got {given!r}.")
    if observed.dtype == object:
        labels, known = list(map(as_label, given)), set(observed)
        if unknown := [label for label in labels if label not in known]:
            raise ValueError(f"{key!r} has no {abridged(unknown)}, only {abridged(observed)}.")
        return np.array(labels, dtype=object)
    is_date = observed.dtype.kind == "M"
    problem = f"The values of {key!r} must be {'dates' if is_date else 'finite numbers'}."
    try:
        numbers = np.array(list(given), dtype=observed.dtype)
    except (TypeError, ValueError) as error:
        raise ValueError(problem) from error
    # numpy would read the number 2020 as milliseconds since 1970.
    numbers_for_dates = is_date and any(isinstance(value, Real) for value in given)
    if numbers.ndim != 1 or numbers_for_dates or not np.isfinite(numbers).all():
        raise ValueError(problem)
    return numbers


def _check_training_documents(model: Any, tokens: np.ndarray) -> None:
    if not tokens.any():
        raise ValueError("Every document in X is empty; effects need the training documents.")
    ratio = tokens.sum() / model.term_counts_.sum()
    if abs(ratio - 1) > 0.01:
        warnings.warn(
            f"X has {ratio:.3g} times the tokens that the model was fitted on. The intervals are "
            "right only if X is the training documents.",
            stacklevel=4,
        )


class _Regression:
    """The fitted regression and its uncertainty, with the intercept as feature 0."""

    def __init__(
        self, model: Any, features: sp.csr_array, tokens: np.ndarray, topics: np.ndarray
    ) -> None:
        self.topics = topics
        self.coef = np.column_stack([np.log(model.alpha_), model.coef_])
        self.draws = np.dstack([np.log(model.alpha_draws_), model.coef_draws_])
        if len(self.draws) < 2:
            raise ValueError(
                "Intervals need several Gibbs samples, and this fit kept one. Raise max_iter."
            )
        self.n_independent = _effective_number(self.draws)
        n_topics, n_features = self.coef.shape
        if n_topics * n_features**2 > _MAX_COVARIANCE_ENTRIES:
            raise ValueError(
                f"Intervals for {n_topics} topics and {n_features - 1} features would take "
                f"{16e-9 * n_topics * n_features**2:.1f} GB. Merge rare labels."
            )
        self.documents = np.flatnonzero(tokens)
        sample_size = max(_MIN_SAMPLE, _SAMPLE_PER_FEATURE * n_features)
        self.sample = np.random.default_rng(0).permutation(len(self.documents))[:sample_size]
        design = self.design(features)

        precision = np.full(self.coef.shape, 1 / model.sigma**2)
        # The curvature of a learnt alpha's hyperprior, in log alpha. A given alpha cannot move.
        precision[:, 0] = model.alpha_ / ALPHA_MODE if isinstance(model.alpha, str) else 1e12
        lengths = np.rint(tokens[self.documents]).clip(1).astype(np.int64)
        priors = clipped_exp(design @ self.coef.T)
        self.covariance = CoefficientCovariance(design, priors, lengths, precision)

        # Combinations of features that are zero in every document, free of the features' units.
        gram = (design.T @ design).toarray()
        self.sizes = np.sqrt(gram.diagonal() / len(self.documents))
        self.sizes[self.sizes == 0] = 1
        spreads, directions = np.linalg.eigh(gram / np.outer(self.sizes, self.sizes))
        self.unseen = directions[:, spreads < 1e-10 * spreads[-1]]

    def design(self, features: sp.csr_array) -> sp.csr_array:
        """Add the intercept, and drop empty documents, which told the model nothing."""
        ones = sp.csr_array(np.ones((len(self.documents), 1)))
        return sp.hstack([ones, features[self.documents]], format="csr")

    def confounded(self, rows: sp.csr_array) -> np.ndarray:
        """Mark the features in which `rows` leave the span of the training rows."""
        outside = rows @ (self.unseen / self.sizes[:, None])
        outside[abs(outside) < 1e-4] = 0
        mixture = np.random.default_rng(0).normal(size=len(outside))  # so that rows cannot cancel
        loadings = abs(self.unseen @ (mixture @ outside))[1:]
        return loadings > 1e-4 * loadings.max()

    def margin(
        self, gradient: np.ndarray, features: np.ndarray, draws: np.ndarray, level: float
    ) -> np.ndarray:
        """Half an interval's width by Rubin's rules: the tokens' topics are the missing data."""
        n = self.n_independent
        between = draws.var(axis=0) * (n + 1) / (n - 1)
        total = np.maximum(self.covariance.variance(gradient, features), 0) + between
        missing = np.divide(between, total, out=np.zeros_like(total), where=total > 0)
        degrees_of_freedom = (n - 1) / np.maximum(missing, 1e-3) ** 2
        return stdtrit(degrees_of_freedom, (1 + level) / 2) * np.sqrt(total)


class _Scenario:
    """The mean expected shares of documents with the given features, and how they could vary."""

    def __init__(self, regression: _Regression, features: sp.csr_array) -> None:
        self.regression = regression
        topics, design = regression.topics, regression.design(features)
        rows, weights = _weighted_rows(design)
        self.share = (weights @ softmax(rows @ regression.coef.T, axis=1))[topics]
        self.confounded = regression.confounded(rows)

        rows, weights = _weighted_rows(design[regression.sample])
        self.features = np.unique(rows.indices)
        rows = rows[:, self.features]
        draws = regression.draws[:, :, self.features]
        self.draws = np.array([weights @ softmax(rows @ x.T, axis=1) for x in draws])[:, topics]

        # d share_k / d coef_lf is the mean over documents of x_f * p_k * ((k == l) - p_l).
        shares = softmax(rows @ regression.coef[:, self.features].T, axis=1)
        by_feature = (sp.diags_array(weights) @ rows).tocsc()
        self.gradient = np.empty((shares.shape[1], len(topics), len(self.features)))
        for feature in range(len(self.features)):
            stored = slice(*by_feature.indptr[feature : feature + 2])
            having = shares[by_feature.indices[stored]]
            weighted = having[:, topics] * by_feature.data[stored, None]
            slopes = -having.T @ weighted
            slopes[topics, np.arange(len(topics))] += weighted.sum(axis=0)
            self.gradient[:, :, feature] = slopes

    def gradient_in(self, features: np.ndarray) -> np.ndarray:
        gradient = np.zeros((*self.gradient.shape[:2], len(features)))
        gradient[:, :, np.searchsorted(features, self.features)] = self.gradient
        return gradient


def _weighted_rows(design: sp.csr_array) -> tuple[sp.csr_array, np.ndarray]:
    """The distinct rows, and the fraction of all rows that each stands for."""
    rows, numbers = distinct_rows(design)
    return rows, np.bincount(numbers) / len(numbers)


def _compare(scenario: _Scenario, baseline: _Scenario, level: float) -> Table:
    """One row of the result for each topic."""
    regression, share = scenario.regression, scenario.share
    margin = regression.margin(scenario.gradient, scenario.features, scenario.draws, level)
    # On the logit scale, so that the interval of a small share stays above zero.
    margin /= np.maximum(share * (1 - share), 1e-300)

    features = np.union1d(scenario.features, baseline.features)
    gradient = scenario.gradient_in(features) - baseline.gradient_in(features)
    spread = regression.margin(gradient, features, scenario.draws - baseline.draws, level)
    difference = share - baseline.share
    log_odds = logit(share.clip(0, 1))
    return {
        "share": share,
        "share_low": expit(log_odds - margin),
        "share_high": expit(log_odds + margin),
        "difference": difference,
        "difference_low": np.maximum(difference - spread, -1),
        "difference_high": np.minimum(difference + spread, 1),
        "identified": np.full(len(share), not (scenario.confounded | baseline.confounded).any()),
    }


def _effective_number(draws: np.ndarray) -> float:
    """How many independent draws these are worth, taken as an autoregression of order one."""
    n_draws = len(draws)
    series = draws[:, np.ptp(draws, axis=0) > 0]
    if series.size == 0:
        return n_draws
    series = series - series.mean(axis=0)
    lagged = np.mean((series[1:] * series[:-1]).sum(axis=0) / (series**2).sum(axis=0))
    correlation = np.clip(lagged + (1 + 3 * lagged) / n_draws, 0, 1)  # a short series reads low
    return max(2.0, n_draws * (1 - correlation) / (1 + correlation))

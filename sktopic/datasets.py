"""Corpora that need no download: real docstrings, and synthetic text with known topics."""

import inspect
import re
from collections import Counter
from collections.abc import Iterator
from importlib import import_module
from numbers import Integral, Real
from typing import Any

import numpy as np
import scipy.sparse as sp
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.utils import Bunch, check_random_state, check_scalar

from sktopic._corpus import Corpus

__all__ = ["load_docstrings", "make_topic_corpus"]

# Listed, not discovered: walking a package would import its deprecated and private modules.
_SUBPACKAGES = {
    "numpy": "fft linalg polynomial.chebyshev polynomial.hermite polynomial.laguerre "
    "polynomial.legendre polynomial.polynomial random strings testing",
    "scipy": "cluster.hierarchy cluster.vq fft integrate interpolate io linalg ndimage optimize "
    "signal signal.windows sparse sparse.csgraph sparse.linalg spatial spatial.distance special "
    "stats",
    "sklearn": "calibration cluster compose covariance cross_decomposition datasets decomposition "
    "discriminant_analysis ensemble feature_extraction feature_extraction.text feature_selection "
    "gaussian_process gaussian_process.kernels impute inspection kernel_approximation "
    "linear_model manifold metrics metrics.pairwise mixture model_selection multiclass "
    "multioutput naive_bayes neighbors neural_network pipeline preprocessing semi_supervised svm "
    "tree",
}
_MIN_WORDS = 20
_MAX_COPIES = 10

_HEADING = re.compile(r"^ *(\w[\w ]*)\n *-{3,} *$", re.MULTILINE)
_PROSE_SECTIONS = {"notes"}
_FIELD_SECTIONS = {"parameters", "returns"}
_MARKUP = re.compile(
    r"""
      ^(?P<indent>[ ]*)\.\.[ ].*(?:\n(?:(?P=indent)[ ].*)?$)*   # a directive and its body
    | (?s:\*\*Array[ ]API[ ]Standard[ ]Support.*)               # appended to hundreds of texts
    | ^[ ]*>>>.*(?:\n.+)*                                       # a doctest and its output
    | ^.*(?:[=|]|-{3}).*$                                       # tables, formulas and signatures
    | Read[ ]more[ ]in[ ]the
    | (?::[\w:]+:)?`+[^`]*`+_*                                  # code, mathematics and links
    | https?://\S+
    | \[[\w.-]+\]_
    | \b\w*[\d_]\w*\b                                           # numbers and identifiers
    | \*+
    """,
    re.MULTILINE | re.VERBOSE,
)


def load_docstrings(*, as_frame: bool = False, as_corpus: bool = False) -> Bunch:
    """Load the docstrings of the installed NumPy, SciPy and scikit-learn as a corpus.

    Each public function or class gives one text: its description, its notes and what it says
    of its parameters and results, without examples, references, formulas, markup or stock
    sentences. The texts are the same on every call, and change with the libraries' versions.

    Parameters
    ----------
    as_frame : bool, default=False
        Also return the columns as a pandas frame.
    as_corpus : bool, default=False
        Also return the texts counted and ready to fit.

    Returns
    -------
    data : sklearn.utils.Bunch
        text, name, subpackage, library, kind : list of str
            For each document its text, and labels such as ``"scipy.linalg.svd"``,
            ``"scipy.linalg"``, ``"scipy"`` and ``"function"`` (or ``"class"``).
        frame : pandas.DataFrame
            With `as_frame`: those five columns.
        corpus : Corpus
            With `as_corpus`: counts of the words that occur in at least five texts and at most a
            fifth of them, without English stop words. The subpackage is the author and the
            library is the metadata.

    Examples
    --------
    >>> from sktopic.datasets import load_docstrings
    >>> data = load_docstrings()
    >>> sorted(set(data.library))
    ['numpy', 'scipy', 'sklearn']
    >>> data.subpackage[data.name.index("scipy.linalg.svd")]
    'scipy.linalg'
    """
    members = list(_public_members())
    texts = _without_boilerplate([_prose(member.__doc__ or "") for _, _, member in members])
    documents: dict[str, tuple[str, ...]] = {}
    for (module, name, member), text in zip(members, texts, strict=True):
        if len(text.split()) >= _MIN_WORDS:
            subpackage = ".".join(module.split(".")[:2])
            kind = "class" if inspect.isclass(member) else "function"
            # Keyed by text, so that an alias does not repeat a document.
            documents.setdefault(
                text, (text, f"{module}.{name}", subpackage, module.split(".")[0], kind)
            )
    if not documents:
        raise RuntimeError("There are no docstrings to load: run Python without -OO.")
    names = ("text", "name", "subpackage", "library", "kind")
    columns = {name: [row[i] for row in documents.values()] for i, name in enumerate(names)}
    data = Bunch(**columns)
    if as_frame:
        data.frame = import_module("pandas").DataFrame(columns)
    if as_corpus:
        vectorizer = CountVectorizer(min_df=5, max_df=0.2, stop_words="english")
        data.corpus = Corpus(
            vectorizer.fit_transform(data.text),
            authors=data.subpackage,
            metadata=data.library,
            vocabulary=vectorizer.get_feature_names_out(),
        )
    return data


def _public_members() -> Iterator[tuple[str, str, Any]]:
    """Yield the module's name, the name and the object of each public function and class."""
    modules = ["numpy"] + [
        f"{library}.{name}" for library, names in _SUBPACKAGES.items() for name in names.split()
    ]
    for module in modules:
        # Reading the namespace, unlike getattr, triggers no deprecation warning.
        namespace = vars(import_module(module))
        for name in sorted(namespace.get("__all__", ())):
            if not name.startswith("_") and callable(namespace.get(name)):
                yield module, name, namespace[name]


def _prose(docstring: str) -> str:
    """Reduce a numpydoc docstring to its sentences."""
    description, *sections = _HEADING.split(inspect.cleandoc(docstring))
    parts = [description]
    for heading, body in zip(sections[::2], sections[1::2], strict=True):
        if heading.lower() in _PROSE_SECTIONS:
            parts.append(body)
        elif heading.lower() in _FIELD_SECTIONS:
            # The lines that are not indented hold a name and a type.
            parts.append(re.sub(r"^\S.*$", "", body, flags=re.MULTILINE))
    words = (word for part in parts for word in _MARKUP.sub(" ", part).split())
    return " ".join(word for word in words if any(map(str.isalpha, word)) or word == ".")


def _without_boilerplate(texts: list[str]) -> list[str]:
    """Drop the sentences that are pasted into many texts: each would become a topic."""
    split = [re.split(r"(?<=\.) ", text) for text in texts]
    copies = Counter(sentence for sentences in split for sentence in set(sentences))
    return [" ".join(s for s in sentences if copies[s] <= _MAX_COPIES) for sentences in split]


def make_topic_corpus(
    n_documents: int = 500,
    n_terms: int = 500,
    n_topics: int = 8,
    *,
    document_length: float = 100,
    alpha: Any = 0.1,
    beta: float = 0.05,
    n_authors: int = 0,
    max_authors_per_document: int = 3,
    n_groups: int = 0,
    effect_size: float = 1.0,
    as_frame: bool = False,
    random_state: int | np.random.RandomState | None = None,
) -> tuple[Corpus, Bunch]:
    """Draw a corpus from a topic model whose parameters are known.

    The model is LDA, or the author-topic model with `n_authors`, or DMR with `n_groups`.

    Parameters
    ----------
    n_documents, n_terms, n_topics : int, default=500, 500 and 8
        Size of the corpus and of the model.
    document_length : float, default=100
        Mean tokens in a document: one plus a Poisson draw, so no document is empty.
    alpha : float or array-like of shape (n_topics,), default=0.1
        Dirichlet prior on the topic shares of a document, or of an author.
    beta : float, default=0.05
        Dirichlet prior on the terms of a topic.
    n_authors : int, default=0
        Number of authors. Each token comes from one of its document's authors.
    max_authors_per_document : int, default=3
        A document has from one to this many authors.
    n_groups : int, default=0
        Number of groups. Each document gets a group and a year from 1950 to 2020, and both
        shift its prior: ``alpha * exp(features @ coef.T)``. With `n_authors` too, the same factor
        tilts the shares that the authors give.
    effect_size : float, default=1.0
        Standard deviation of the effects: of a group, and of one standard deviation of the year.
    as_frame : bool, default=False
        Give the metadata as a pandas frame with the columns ``group`` and ``year``. Otherwise it
        is a matrix with one column of 0 and 1 for each group, then the year.
    random_state : int, RandomState instance or None, default=None
        Seed of the draws.

    Returns
    -------
    corpus : Corpus
        Counts and vocabulary, with authors and metadata if they were asked for.
    truth : sklearn.utils.Bunch
        components : ndarray of shape (n_topics, n_terms)
            The topics; rows sum to 1.
        document_topic : ndarray of shape (n_documents, n_topics)
            The shares from which each document's tokens were drawn.
        alpha, beta : ndarray of shape (n_topics,) and float
            The priors.
        authors, author_topic : list of str and ndarray of shape (n_authors, n_topics)
            With `n_authors`: the names, in sorted order, and their shares.
        group, year : ndarray of shape (n_documents,)
            With `n_groups`: each document's label and year.
        metadata_names, coef : list of str and ndarray of shape (n_topics, n_groups + 1)
            With `n_groups`: the groups and then ``"year"``, and their effects on the log prior.
            A topic's group effects sum to zero.
        document_prior : ndarray of shape (n_documents, n_topics)
            With `n_groups`: each document's prior.

    Examples
    --------
    >>> from sktopic.datasets import make_topic_corpus
    >>> corpus, truth = make_topic_corpus(200, 300, 5, n_groups=3, random_state=0)
    >>> corpus.shape, truth.components.shape
    ((200, 300), (5, 300))
    >>> truth.metadata_names
    ['group 0', 'group 1', 'group 2', 'year']
    """
    for name, value, minimum in [
        ("n_documents", n_documents, 1),
        ("n_terms", n_terms, 1),
        ("n_topics", n_topics, 1),
        ("n_authors", n_authors, 0),
        ("max_authors_per_document", max_authors_per_document, 1),
        ("n_groups", n_groups, 0),
    ]:
        check_scalar(value, name, Integral, min_val=minimum)
    check_scalar(document_length, "document_length", Real, min_val=1)
    check_scalar(effect_size, "effect_size", Real, min_val=0)
    if np.shape(alpha) not in [(), (n_topics,)]:
        raise ValueError(f"alpha must be one number or {n_topics}; got shape {np.shape(alpha)}.")
    for name, prior in [("alpha", alpha), ("beta", beta)]:
        if not np.all(np.isfinite(prior) & np.greater(prior, 0)):
            raise ValueError(f"{name} must be positive and finite; got {prior!r}.")

    rng = np.random.default_rng(check_random_state(random_state).randint(2**31 - 1))
    truth = Bunch(alpha=np.full(n_topics, alpha, dtype=np.float64), beta=beta)
    truth.components = rng.dirichlet(np.full(n_terms, beta), n_topics)

    metadata = bylines = None
    tilts = np.ones((n_documents, n_topics))
    if n_groups:
        labels = _numbered("group ", n_groups)
        groups = rng.permutation(n_documents) % n_groups
        truth.group = np.array(labels)[groups]
        truth.year = rng.integers(1950, 2021, n_documents)
        truth.metadata_names = [*labels, "year"]
        truth.coef = rng.normal(0, effect_size, (n_topics, n_groups + 1))
        truth.coef[:, :-1] -= truth.coef[:, :-1].mean(axis=1, keepdims=True)
        years = (truth.year - truth.year.mean()) / (truth.year.std() or 1)
        tilts = np.exp(truth.coef.T[groups] + np.outer(years, truth.coef[:, -1]))
        truth.document_prior = truth.alpha * tilts
        if as_frame:
            metadata = import_module("pandas").DataFrame({"group": truth.group, "year": truth.year})
        else:
            metadata = np.column_stack([groups[:, None] == np.arange(n_groups), truth.year])

    if n_authors:
        truth.authors = _numbered("author ", n_authors)
        truth.author_topic = rng.dirichlet(truth.alpha, n_authors)
        sizes = rng.integers(1, min(max_authors_per_document, n_authors) + 1, n_documents)
        teams = [np.sort(rng.choice(n_authors, size, replace=False)) for size in sizes]
        bylines = [[truth.authors[author] for author in team] for team in teams]
        shares = tilts * [truth.author_topic[team].mean(axis=0) for team in teams]
        truth.document_topic = shares / shares.sum(axis=1, keepdims=True)
    else:
        truth.document_topic = np.array([rng.dirichlet(prior) for prior in truth.alpha * tilts])

    lengths = 1 + rng.poisson(document_length - 1, n_documents)
    counts = _draw_words(rng.multinomial(lengths, truth.document_topic), truth.components, rng)
    vocabulary = _numbered("term", n_terms)
    return Corpus(counts, authors=bylines, metadata=metadata, vocabulary=vocabulary), truth


def _numbered(prefix: str, count: int) -> list[str]:
    """Make names that sort in the order of their numbers."""
    return [f"{prefix}{number:0{len(str(count - 1))}}" for number in range(count)]


def _draw_words(
    topic_counts: np.ndarray, components: np.ndarray, rng: np.random.Generator
) -> sp.csr_array:
    """Count the terms drawn for a table of documents x topics token counts."""
    n_documents, n_terms = len(topic_counts), components.shape[1]
    documents, terms = [], []
    for tokens, topic in zip(topic_counts.T, components, strict=True):
        documents.append(np.repeat(np.arange(n_documents), tokens))
        terms.append(rng.choice(n_terms, tokens.sum(), p=topic))
    cells = np.concatenate(documents).astype(np.int32), np.concatenate(terms).astype(np.int32)
    return sp.csr_array((np.ones(len(cells[0]), np.int32), cells), shape=(n_documents, n_terms))

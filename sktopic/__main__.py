"""A tour on the docstrings of NumPy, SciPy and scikit-learn: `python -m sktopic`."""

from argparse import ArgumentParser
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.pipeline import make_pipeline
from sklearn.utils import Bunch
from tqdm import tqdm

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus, inspection
from sktopic._extras import require
from sktopic.datasets import load_docstrings
from sktopic.metrics import neg_perplexity_scorer

TOPICS, ALPHAS = [10, 20, 40], [0.01, "auto", 1.0]
FOLDS = KFold(3, shuffle=True, random_state=0)
QUERY = "remove noise from a signal"


def choose_lda(corpus: Corpus) -> LDA:
    n_fits = len(TOPICS) * len(ALPHAS) * FOLDS.get_n_splits()
    with tqdm(total=n_fits, desc="Searching (the first fit compiles)", leave=False) as bar:

        def scorer(model: LDA, held_out: Corpus) -> float:
            bar.update()
            return neg_perplexity_scorer(model, held_out)

        grid = {"n_components": TOPICS, "alpha": ALPHAS}
        search = GridSearchCV(LDA(random_state=0), grid, scoring=scorer, cv=FOLDS).fit(corpus)
    print("\nLDA: cross-validated perplexity (lower is better)")
    print(" " * 12 + "".join(f"{f'K={n_topics}':>8}" for n_topics in TOPICS))
    perplexities = -search.cv_results_["mean_test_score"].reshape(len(ALPHAS), len(TOPICS))
    for alpha, row in zip(ALPHAS, perplexities, strict=True):
        print(f"  alpha={alpha:<4}" + "".join(f"{value:8.0f}" for value in row))
    best = search.best_estimator_
    print(f"\nThe topics of the best, K={best.n_components} and alpha={best.alpha}")
    for topic, words in enumerate(best.top_words(8)):
        print(f"{topic:4}  {' '.join(words)}")
    return best


def show_authors(corpus: Corpus, n_topics: int) -> None:
    print("\nAuthorTopic: the main topic of the largest subpackages", flush=True)
    model = AuthorTopic(n_topics, random_state=0).fit(corpus)
    largest = np.argsort(-model.author_counts_)[:6]
    print_topics(model, model.authors_[largest], model.author_topic_[largest].argmax(axis=1))


def show_metadata(corpus: Corpus, n_topics: int) -> DMR:
    print("\nDMR: the topic that sets each library apart", flush=True)
    model = DMR(n_topics, random_state=0).fit(corpus)
    libraries = ["numpy", "scipy", "sklearn"]
    priors = model.topic_prior(libraries)
    shares = priors / priors.sum(axis=1, keepdims=True)
    print_topics(model, libraries, (shares - shares.mean(axis=0)).argmax(axis=1))
    return model


def print_topics(model: Any, names: Iterable[str], topics: np.ndarray) -> None:
    words = model.top_words(6)
    for name, topic in zip(names, topics, strict=True):
        print(f"  {name:<22}{' '.join(words[topic])}")


def show_query(data: Bunch) -> None:
    print(f"\nLSA: the docstrings closest to {QUERY!r}", flush=True)
    weights = TfidfVectorizer(stop_words="english", min_df=2, sublinear_tf=True)
    pipeline = make_pipeline(weights, LSA(100, random_state=0)).fit(data.text)
    found = inspection.similar_documents(pipeline, data.text, QUERY, n=5)
    for document, similarity in zip(found["document"], found["similarity"], strict=True):
        print(f"  {similarity:.2f}  {data.name[document]}")


def main(arguments: Sequence[str] | None = None) -> None:
    parser = ArgumentParser(prog="python -m sktopic", description=__doc__)
    parser.add_argument("--report", type=Path, metavar="PATH", help="also write an HTML report")
    report = parser.parse_args(arguments).report
    if report is not None:
        if report.is_dir() or not report.parent.is_dir():
            parser.error(f"--report needs a file name in a folder that exists; got {report}")
        try:
            require("jinja2", extra="report")
        except ModuleNotFoundError as error:
            parser.error(str(error))
    data = load_docstrings(as_corpus=True)
    corpus = data.corpus
    print(f"{len(corpus):,} docstrings, {corpus.shape[1]:,} terms, {corpus.dtm.sum():,} tokens")
    n_topics = choose_lda(corpus).n_components
    show_authors(corpus, n_topics)
    dmr = show_metadata(corpus, n_topics)
    show_query(data)
    if report is not None:
        texts = [f"{name}: {text}" for name, text in zip(data.name, data.text, strict=True)]
        inspection.save_report(dmr, corpus, report, texts=texts, title="Topics of the docstrings")
        print(f"\nWrote {report}")


if __name__ == "__main__":
    main()

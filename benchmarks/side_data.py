"""What authors and metadata add, on 20newsgroups, nips and federalist."""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import scipy.sparse as sp
import scoring
import tools
from documents import Documents
from measuring import print_header, print_row
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist
from sklearn.model_selection import StratifiedKFold
from tools import Fit, Job

import sktopic

N_SEEDS = 5


def newsgroups(corpora: Path, sweeps: int) -> None:
    train, test = Documents.load(corpora / "20newsgroups").split()
    dmr = Job(50, sweeps, threads=2, model="DMR", label="newsgroup", learn_priors=True)
    entrants = {
        "sktopic LDA": ("sktopic", replace(dmr, model="LDA")),
        "sktopic DMR": ("sktopic", dmr),
        "sktopic DMR, β = 0.01": ("sktopic", replace(dmr, learn_priors=False)),
        "sktopic DMR, β = 0.01, another seed": (
            "sktopic",
            replace(dmr, learn_priors=False, seed=2),
        ),
        "tomotopy DMR, β = 0.01": ("tomotopy", replace(dmr, threads=1)),
    }
    print_header(f"20newsgroups, K = 50, {sweeps} sweeps", "model", "perplexity", "NPMI")
    fits = {}
    for name, (tool, job) in entrants.items():
        fit = fits[name] = tools.fit(tool, train, job)
        npmi = scoring.npmi(fit.topics, train.counts)
        print_row(name, f"{fit.perplexity(test):.0f}", f"{npmi:.3f}")

    *_, first, second, peer = fits
    groups = train.take(np.unique(train.column(dmr.label), return_index=True)[1])
    columns = "beside", "matched topics", "correlation of log priors", "same likeliest newsgroup"
    print_header(f"The newsgroups' priors in {first}", *columns)
    for other in peer, second:
        ours, theirs = matched_log_priors(fits[first], fits[other], groups)
        for n in dmr.n_topics // 2, dmr.n_topics:
            correlation = np.corrcoef(ours[:n].ravel(), theirs[:n].ravel())[0, 1]
            same = np.sum(ours[:n].argmax(axis=1) == theirs[:n].argmax(axis=1))
            print_row(other, f"the closest {n}", f"{correlation:.2f}", same)


def matched_log_priors(one: Fit, other: Fit, groups: Documents) -> tuple[np.ndarray, np.ndarray]:
    """Topics x groups for each fit, with topics paired by total variation, closest first."""
    distances = cdist(one.topics, other.topics, "cityblock")
    rows, columns = linear_sum_assignment(distances)
    order = np.argsort(distances[rows, columns])
    return np.log(one.priors(groups)).T[rows[order]], np.log(other.priors(groups)).T[columns[order]]


def nips(corpora: Path, sweeps: int) -> None:
    train, test = Documents.load(corpora / "nips").split()
    settings = {"max_iter": sweeps, "n_jobs": -1, "random_state": 0}
    lda = sktopic.LDA(100, **settings).fit(train.counts)
    author_topic = sktopic.AuthorTopic(100, **settings).fit(train.counts, authors=train.authors)
    known = set(author_topic.authors_)
    test = test.take(np.flatnonzero([not known.isdisjoint(names) for names in test.authors]))
    title = f"nips, K = 100, {sweeps} sweeps: {len(test)} test papers with a known author"
    print_header(title, "tokens seen", "LDA's perplexity", "AuthorTopic's")
    available, hidden = scoring.halves(test.counts)
    for n_seen in 0, 1, 2, 4, 8, 16, 32, 64, 128, 256:
        seen, cells = some_tokens(available, n_seen), []
        for model in lda, author_topic:
            shares = model.transform(seen, authors=test.authors)
            cells.append(f"{scoring.perplexity_given(shares, model.components_, hidden):.0f}")
        print_row(n_seen, *cells)


def some_tokens(counts: sp.csr_array, n_tokens: int) -> np.ndarray:
    """So many random tokens of each document, or all that it has."""
    draw = np.random.default_rng(0).multivariate_hypergeometric
    return np.array([draw(row, min(n_tokens, row.sum())) for row in counts.toarray()])


def federalist(corpora: Path, sweeps: int) -> None:
    papers = Documents.load(corpora / "federalist")
    known, disputed = (
        papers.take(np.flatnonzero(papers.table["attribution"] == kind))
        for kind in ("known", "disputed")
    )
    authors, numbers = np.array(known.column("authors")), np.array(disputed.column("number"))
    print_header(
        f"federalist, {sweeps} sweeps, seeds 0 to {N_SEEDS - 1}",
        *("K", f"known papers named rightly in 5 folds, of {len(known)}"),
        *(f"disputed papers given to Madison, of {len(disputed)}", "ever given to another"),
    )
    for n_topics in 10, 50:
        right, to_madison = [], []
        for seed in range(N_SEEDS):
            model = sktopic.AuthorTopic(n_topics, max_iter=sweeps, n_jobs=-1, random_state=seed)
            named = np.empty(len(known), dtype=object)
            folds = StratifiedKFold(5, shuffle=True, random_state=seed)
            for train, test in folds.split(authors, authors):
                named[test] = attribute(model, known.take(train), known.take(test))
            right.append(np.sum(named == authors))
            to_madison.append(attribute(model, known, disputed) == "Madison")
        lists = right, np.sum(to_madison, axis=1), numbers[~np.all(to_madison, axis=0)]
        print_row(n_topics, *(", ".join(map(str, values)) for values in lists))


def attribute(model: sktopic.AuthorTopic, train: Documents, test: Documents) -> np.ndarray:
    model.fit(train.counts, authors=train.authors)
    return model.authors_[model.author_log_likelihood(test.counts).argmax(axis=1)]


def main() -> None:
    sections = {section.__name__: section for section in (newsgroups, nips, federalist)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="holds the corpus folders")
    parser.add_argument("--sections", nargs="+", choices=sections, default=list(sections))
    parser.add_argument("--sweeps", type=int, default=sktopic.LDA().max_iter)
    arguments = parser.parse_args()
    for section in arguments.sections:
        sections[section](arguments.corpora, arguments.sweeps)


if __name__ == "__main__":
    main()

"""How often do the 95% intervals of `topic_effects` cover the truth?

    python benchmarks/effect_coverage.py [--runs 40] [--cases short mixed]
    python benchmarks/effect_coverage.py --corpus FOLDER

The first form fits DMR to corpora drawn with known effects. The second gives the documents of a
real corpus (FOLDER/counts.npz) random metadata, so that every true difference is zero.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from scipy.special import softmax

from sktopic import DMR, Corpus
from sktopic.datasets import make_topic_corpus
from sktopic.inspection import topic_effects
from sktopic.metrics import match_topics

BASE = {"n_documents": 500, "n_terms": 500, "n_topics": 5, "n_groups": 3, "effect_size": 0.5}
CASES = {
    "typical": {},
    "short": {"n_documents": 2000, "document_length": 8},
    "mixed": {"alpha": 0.3, "beta": 0.2, "document_length": 50},
    "indistinct": {"alpha": 1.0, "beta": 0.5, "document_length": 50},
    "small-groups": {"n_documents": 300, "n_groups": 30},
    "many-topics": {"n_documents": 1000, "n_terms": 1000, "n_topics": 20},
}
YEARS = [1955, 1985, 2015]


def true_shares(truth, column):
    """Topics x values: the mean expected shares if all documents had one group, or one year."""
    labels = truth.metadata_names[:-1]
    by_group = truth.coef.T[[labels.index(label) for label in truth.group]]
    slope, mean, scale = truth.coef[:, -1], truth.year.mean(), truth.year.std()
    if column == "group":
        by_year = np.outer((truth.year - mean) / scale, slope)
        effects = [group + by_year for group in truth.coef.T[:-1]]
    else:
        effects = [by_group + (year - mean) / scale * slope for year in YEARS]
    shares = [softmax(np.log(truth.alpha) + effect, axis=1).mean(axis=0) for effect in effects]
    return np.column_stack(shares)


def outcomes(effects, name, truth):
    """Rows of (covered, error in half-widths) for one quantity; a reference row is left out."""
    low, high, truth = effects[f"{name}_low"], effects[f"{name}_high"], np.ravel(truth)
    kept = high > low
    error = (effects[name] - truth)[kept] / ((high - low)[kept] / 2)
    return np.column_stack([((low <= truth) & (truth <= high))[kept], error])


def planted_run(settings, seed):
    """The outcomes of one fit, and whether it found every planted topic."""
    corpus, truth = make_topic_corpus(**BASE | settings, as_frame=True, random_state=seed)
    model = DMR(len(truth.components), random_state=seed).fit(corpus)
    planted = DMR()
    planted.components_ = truth.components
    partners, overlaps = match_topics(model, planted)
    results = {"share": [], "difference": []}
    for column, values in [("group", None), ("year", YEARS)]:
        effects = topic_effects(model, corpus, column, values=values)
        shares = true_shares(truth, column)[partners]
        results["share"].append(outcomes(effects, "share", shares))
        results["difference"].append(outcomes(effects, "difference", shares - shares[:, :1]))
    return {name: np.concatenate(x) for name, x in results.items()}, overlaps.min() > 0.5


def null_run(counts, n_topics, seed):
    rng = np.random.default_rng(seed)
    n = counts.shape[0]
    metadata = {"group": rng.choice(list("ABCD"), n), "year": rng.integers(1950, 2021, n)}
    corpus = Corpus(counts, metadata=metadata)
    model = DMR(n_topics, random_state=seed).fit(corpus)
    results = [
        outcomes(topic_effects(model, corpus, column, values=values), "difference", 0.0)
        for column, values in [("group", None), ("year", YEARS[::2])]
    ]
    return {"difference": np.concatenate(results)}


def report(case, runs):
    for quantity in runs[0]:
        covered, error = np.concatenate([run[quantity] for run in runs]).T
        # Intervals of one fit are correlated, so the standard error is taken between fits.
        spread = np.std([run[quantity][:, 0].mean() for run in runs], ddof=1) / len(runs) ** 0.5
        print(
            f"{case:32}{quantity:12}{len(runs):5}{covered.mean():8.1%} ± {spread:4.1%}"
            f"{1.96 * np.sqrt(np.mean(error**2)):12.2f}",
            flush=True,
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--runs", type=int, default=40, help="fits per case")
    parser.add_argument("--cases", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--corpus", type=Path, help="a folder with counts.npz")
    parser.add_argument("--topics", type=int, default=20, help="for --corpus")
    arguments = parser.parse_args()
    seeds = range(arguments.runs)
    print(f"{'case':32}{'quantity':12}{'fits':>5}{'coverage':>15}{'error / SE':>12}")
    if arguments.corpus:
        counts = sp.load_npz(arguments.corpus / "counts.npz")
        report(arguments.corpus.name, [null_run(counts, arguments.topics, seed) for seed in seeds])
    else:
        for case in arguments.cases:
            runs = [planted_run(CASES[case], seed) for seed in seeds]
            report(case, [run for run, _ in runs])
            # A fit that merged two planted topics has no true effects to cover for them.
            whole = [run for run, found in runs if found]
            if 1 < len(whole) < len(runs):
                report(f"{case}, all topics found", whole)


if __name__ == "__main__":
    main()

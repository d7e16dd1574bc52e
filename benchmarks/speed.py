"""The whole table of speed and memory, each row beside the fastest peer in the same run."""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any, NamedTuple

import numpy as np
import scoring
import tools
from documents import Documents
from joblib import cpu_count
from matplotlib.figure import Figure
from measuring import megabytes, print_header, print_machine, print_row, timed, timed_best, times
from scipy.special import digamma
from sklearn.base import clone
from sklearn.decomposition import LatentDirichletAllocation, TruncatedSVD
from sklearn.feature_extraction.text import TfidfTransformer
from sklearn.model_selection import GridSearchCV, KFold
from threadpoolctl import threadpool_limits
from tools import Job

import sktopic

NEWS, TITLES, NIPS, TINY, LARGE = "20newsgroups", "acl-titles", "nips", "federalist", "un-debates"
GIBBS = "tomotopy", "topica", "MALLET"
DMR = Job(50, 100, model="DMR", label="newsgroup")
AUTHOR_TOPIC = Job(100, 100, model="AuthorTopic")


@dataclass(frozen=True)
class Run:
    """The command line's choices."""

    corpora: Path
    tools: list[str]
    only: str
    smoke: bool
    plot: Path

    def load(self, corpus: str) -> Documents:
        return Documents.load(self.corpora / corpus).sample(200 if self.smoke else None)

    def split(self, corpus: str, n_documents: int | None = None) -> tuple[Documents, Documents]:
        return self.load(corpus).sample(n_documents).split()

    def sized(self, job: Job) -> Job:
        return replace(job, sweeps=1 + job.sweeps // 50) if self.smoke else job

    def fit(self, tool: str, documents: Documents, job: Job) -> tools.Fit:
        return tools.fit(tool, documents, self.sized(job))

    def chosen(self, candidates: Sequence[str]) -> list[str]:
        return [tool for tool in candidates if tool in self.tools]

    def cases(self, cases: Sequence[Any]) -> list[Any]:
        """Those whose names hold the text of --only; each begins with a corpus and a job."""
        return [case for case in cases if self.only in name(*case[:2])]


class Result(NamedTuple):
    tool: str
    seconds: float
    quality: str = ""


def name(corpus: str, job: Job, sweeps: bool = True) -> str:
    parts = [job.model, corpus + " TF-IDF" * job.tfidf, f"K = {job.n_topics}"]
    parts += [f"{job.sweeps} sweeps"] * sweeps + [f"{job.threads} threads"] * (job.threads > 1)
    return ", ".join(parts)


def comparison_header(title: str, quality: str, *more: str) -> None:
    columns = "case", "sktopic, s", "fastest peer, s", "ratio", *more
    print_header(title, *columns, f"{quality}: sktopic", "that peer", "other peers, s")


def compare(case: str, ours: Result, peers: list[Result], *more: str) -> None:
    speed, quality = ["", ""], ["", ""]
    if peers:
        best, *others = sorted(peers, key=lambda peer: peer.seconds)
        speed = [f"{best.tool} {best.seconds:.3g}", times(best.seconds / ours.seconds)]
        rest = "; ".join(f"{peer.tool} {peer.seconds:.3g} ({peer.quality})" for peer in others)
        quality = [best.quality, rest]
    print_row(case, f"{ours.seconds:.3g}", *speed, *more, ours.quality, *quality)


def race_fits(run: Run, title: str, cases: Sequence[tuple[str, Job, Sequence[str], Any]]) -> None:
    """A case is a corpus, a job, peers, and how many documents to keep (None for all)."""
    comparison_header(title, "perplexity, NPMI", "sktopic learning its priors")
    for corpus, job, candidates, n_documents in run.cases(cases):
        train, test = run.split(corpus, n_documents)

        def result(tool: str, job: Job, train: Documents = train, test: Documents = test) -> Result:
            fit = run.fit(tool, train, job)
            # Weighted topics are not meant to predict counts.
            perplexity = "" if job.tfidf else f"{fit.perplexity(test):.0f}, "
            npmi = scoring.npmi(fit.topics, train.counts)
            return Result(tool, fit.seconds, f"{perplexity}{npmi:.3f}")

        ours, learning = result("sktopic", job), result("sktopic", replace(job, learn_priors=True))
        peers, seconds = [], [ours.seconds]
        for tool in run.chosen(candidates):  # a shared machine's speed drifts, so take turns
            peers.append(result(tool, job))
            seconds.append(run.fit("sktopic", train, job).seconds)
        ours = ours._replace(seconds=median(seconds))
        ratio = f", {times(min(p.seconds for p in peers) / learning.seconds)}" if peers else ""
        case = name(corpus, job) + (f", {len(train)} documents" if n_documents else "")
        compare(case, ours, peers, f"{learning.seconds:.3g} s{ratio} ({learning.quality})")


def lda(run: Run) -> None:
    cases = [
        (NEWS, Job(10, 100), GIBBS[:2]),
        (NEWS, Job(20, 100), GIBBS),
        (NEWS, Job(100, 100), GIBBS),
        (NEWS, Job(300, 50), GIBBS),
        (NEWS, Job(1000, 50), GIBBS),
        (TITLES, Job(100, 100), GIBBS),
        (NIPS, Job(100, 100), GIBBS[:2]),
        (TINY, Job(20, 200), GIBBS),
        (NEWS, Job(100, 100, threads=2), GIBBS),
        (LARGE, Job(100, 40, threads=2), GIBBS[:2]),
        (NEWS, Job(100, 100, tfidf=True), GIBBS[:1]),
    ]
    extremes = [
        ("poliblog5k", Job(3, 100), GIBBS[:2], None),
        ("sotu", Job(10, 100), GIBBS[:2], 300),
    ]
    race_fits(run, "LDA: fit", [(*case, None) for case in cases] + extremes)


def side(run: Run) -> None:
    cases = [
        (NEWS, DMR, GIBBS[:2], None),
        (NIPS, replace(AUTHOR_TOPIC, sweeps=50), ["topica"], 200),  # all would take it ten minutes
    ]
    race_fits(run, "DMR and AuthorTopic: fit", cases)
    print_header("Beside sktopic's own LDA", "case", "seconds", "LDA, s", "times LDA's")
    for corpus, job in run.cases([(NEWS, DMR), (NIPS, AUTHOR_TOPIC), (TITLES, AUTHOR_TOPIC)]):
        train, _ = run.split(corpus)
        jobs = [replace(job, model=model, learn_priors=True) for model in (job.model, "LDA")]
        rounds = [[run.fit("sktopic", train, each).seconds for each in jobs] for _ in range(3)]
        own, plain = np.array(rounds).T
        seconds = f"{median(own):.3g}", f"{median(plain):.3g}"
        print_row(name(corpus, job), *seconds, times(median(own / plain)))


def lsa(run: Run) -> None:
    comparison_header("LSA, beside TruncatedSVD's solvers", "error in the singular values")
    jobs = Job(20, 0, model="LSA"), Job(100, 0, model="LSA", tfidf=True)
    for corpus, job in run.cases([(NEWS, job) for job in jobs]):
        X = run.split(corpus)[0].counts.astype(np.float64)
        X = TfidfTransformer().fit_transform(X) if job.tfidf else X
        exact = TruncatedSVD(job.n_topics, algorithm="arpack", random_state=0)
        models = {"sktopic": sktopic.LSA(job.n_topics).fit(X)}
        if "scikit-learn" in run.tools:
            models |= {"ARPACK": exact, "randomized": TruncatedSVD(job.n_topics, random_state=0)}
        values = exact.fit(X).singular_values_
        for method in "fit", "transform":
            results = []
            for tool, model in models.items():
                seconds, _ = timed_best(getattr(model, method), X)
                error = np.abs(model.singular_values_ / values - 1).max()
                results.append(Result(tool, seconds, f"{error:.0e}"))
            compare(f"{name(corpus, job, sweeps=False)}: {method}", results[0], results[1:])
        seconds, _ = timed_best(models["sktopic"].score, X)
        compare(f"{name(corpus, job, sweeps=False)}: score", Result("sktopic", seconds), [])


def scikit_learn_twin(model: Any, threads: int) -> LatentDirichletAllocation:
    """scikit-learn's LDA with the topics of a fitted model."""
    twin = LatentDirichletAllocation(
        model.n_components, doc_topic_prior=tools.ALPHA, n_jobs=threads
    ).partial_fit(np.ones((1, model.n_features_in_)))
    totals = model.topic_counts_[:, None] + model.n_features_in_ * model.beta_
    twin.components_ = np.ascontiguousarray(model.components_ * totals)
    twin.exp_dirichlet_component_ = np.exp(digamma(twin.components_) - digamma(totals))
    return twin


def transform(run: Run) -> None:
    title = "transform of the test documents, beside scikit-learn's with the same topics"
    comparison_header(title, "perplexity from the shares", "score")
    cases = [
        *[(NEWS, Job(n_topics, 50)) for n_topics in (10, 20, 100, 300, 1000)],
        *[(corpus, Job(100, 50)) for corpus in (TITLES, NIPS)],
        (TINY, Job(20, 50)),
        (LARGE, Job(100, 30, threads=2)),
        (NEWS, Job(100, 50, tfidf=True)),
        (NEWS, replace(DMR, sweeps=50)),
        (NIPS, replace(AUTHOR_TOPIC, sweeps=50)),
    ]
    for corpus, job in run.cases(cases):
        train, test = run.split(corpus)
        matrices = [train.counts, test.counts, *scoring.halves(test.counts)]
        if job.tfidf:
            matrices = list(map(TfidfTransformer().fit(train.counts).transform, matrices))
        X_train, X, seen, hidden = matrices
        model = tools.sktopic_model(run.sized(job)).fit(X_train, **tools.side_data(train, job))
        score = partial(model.score, **tools.side_data(test, job))
        methods = {"sktopic": partial(model.transform, **tools.side_data(test, job))}
        if "scikit-learn" in run.tools:
            methods["scikit-learn"] = scikit_learn_twin(model, job.threads).transform
        results = []
        for tool, method in methods.items():
            perplexity = scoring.perplexity_given(method(seen), model.components_, hidden)
            results.append(Result(tool, timed_best(method, X)[0], f"{perplexity:.0f}"))
        ours, *peers = results
        score(X)  # compiles
        seconds, _ = timed_best(score, X)
        ratio = f", {times(peers[0].seconds / seconds)}" if peers else ""
        compare(name(corpus, job, sweeps=False), ours, peers, f"{seconds:.3g} s{ratio}")


def search(run: Run) -> None:
    train, test = run.split(NEWS, 3000)
    title = f"GridSearchCV on {len(train)} documents of {NEWS}: K = 10, 40; α = 0.1, 1; 3 folds"
    comparison_header(title, "the winner's perplexity")

    def result(tool: str, model: Any, alpha: str, n_jobs: int, X: Any = train.counts) -> Result:
        grid = {"n_components": [10, 40], alpha: [0.1, 1.0]}
        folds = KFold(3, shuffle=True, random_state=0)
        searching = partial(GridSearchCV, param_grid=grid, cv=folds, n_jobs=n_jobs)
        searching(model).set_params(param_grid=grid | {"max_iter": [1]}).fit(X[:100])  # starts up
        seconds, found = timed(searching(model, error_score="raise").fit, X)
        topics = tools.normalised(found.best_estimator_.components_)
        perplexity = scoring.perplexity(topics, found.best_params_[alpha], test.counts)
        return Result(tool, seconds, f"{perplexity:.0f}")

    for n_jobs in 1, 2:
        ours = result("sktopic", sktopic.LDA(random_state=0), "alpha", n_jobs)
        peers = [
            result(tool, LatentDirichletAllocation(random_state=0), "doc_topic_prior", n_jobs)
            for tool in run.chosen(["scikit-learn"])
        ]
        compare(f"LDA, n_jobs={n_jobs}", ours, peers)
    ours = result("sktopic", sktopic.LDA(random_state=0, n_jobs=-1), "alpha", 2)
    compare("LDA(n_jobs=-1), n_jobs=2", ours, peers)
    corpus = sktopic.Corpus(train.counts, authors=train.authors, metadata=train.column(DMR.label))
    for model in sktopic.DMR(random_state=0), sktopic.AuthorTopic(random_state=0):
        seconds = result("sktopic", model, "alpha", 2, corpus).seconds
        compare(f"{type(model).__name__}, n_jobs=2", Result("sktopic", seconds), [])


def threads(run: Run) -> None:
    columns = "tokens", "one, s", "two, s", "ratio", "two separate fits at once", "same bits"
    print_header("Two threads over one", "case", *columns)
    cases = [
        (TINY, Job(10, 300), 5),
        (TINY, Job(20, 300), None),
        (TITLES, Job(100, 100), None),
        (NEWS, Job(20, 100), None),
        (NEWS, Job(100, 100), None),
        (NEWS, Job(1000, 50), None),
        (NIPS, Job(100, 100), None),
        (LARGE, Job(100, 50), None),
        (NEWS, DMR, None),
        (NIPS, AUTHOR_TOPIC, None),
    ]
    for corpus, job, n_documents in run.cases(cases):
        train, _ = run.split(corpus, n_documents)
        jobs = [run.sized(replace(job, threads=n, learn_priors=True)) for n in (1, 2)]
        one, two, other = (tools.sktopic_model(each) for each in (*jobs, jobs[0]))
        side = tools.side_data(train, job)

        def fit_at_once(*models: Any, X: Any = train.counts, side: Any = side) -> None:
            with ThreadPoolExecutor() as pool:
                list(pool.map(lambda model: model.fit(X, **side), models))

        fit_at_once(clone(one).set_params(max_iter=2))  # compiles
        # Separate fits share nothing, so they show what the machine has to give.
        turns = [[one], [two], [one, other]]
        rounds = [[timed_best(fit_at_once, *models)[0] for models in turns] for _ in range(3)]
        alone, threaded, pair = np.array(rounds).T
        seconds = f"{median(alone):.3g}", f"{median(threaded):.3g}"
        ratios = times(median(alone / threaded)), times(median(2 * alone / pair))
        same = "yes" if np.array_equal(one.components_, two.components_) else "NO"
        print_row(name(corpus, job), f"{train.n_tokens:,}", *seconds, *ratios, same)


def cores(run: Run) -> None:
    n_cores = cpu_count()
    ladder = [2**power for power in range(n_cores.bit_length())]
    columns = "tokens", "one, s", *(f"{n} threads" for n in ladder[1:]), "same bits"
    print_header("Many threads over one", "case", *columns)
    cases = [
        (TITLES, Job(100, 120)),
        (NEWS, Job(100, 120)),
        (NEWS, Job(1000, 60)),
        (NIPS, Job(100, 120)),
        (LARGE, Job(100, 60)),
        (NEWS, DMR),
        (NIPS, replace(AUTHOR_TOPIC, sweeps=50)),
    ]
    for corpus, job in run.cases(cases):
        train = run.load(corpus)
        jobs = [replace(job, threads=n, learn_priors=True) for n in ladder]
        one, *others = (run.fit("sktopic", train, each) for each in jobs)
        ratios = [times(one.seconds / fit.seconds) for fit in others]
        same = "yes" if all(np.array_equal(one.topics, fit.topics) for fit in others) else "NO"
        print_row(name(corpus, job), f"{train.n_tokens:,}", f"{one.seconds:.3g}", *ratios, same)
    races = [(NEWS, Job(100, 100, n_cores)), (LARGE, Job(100, 60, n_cores))]
    race_fits(run, "LDA on every core", [(*case, GIBBS, None) for case in races])


def startup(run: Run) -> None:
    print_header("A new process", "case", "seconds", "beyond importing scikit-learn and numba")

    def seconds(code: str, cache: str) -> float:
        environment = os.environ | {"NUMBA_CACHE_DIR": cache, "PYTHONDONTWRITEBYTECODE": ""}
        return timed(subprocess.run, [sys.executable, "-c", code], env=environment, check=True)[0]

    with tempfile.TemporaryDirectory() as cache:
        baseline = min(seconds("import sklearn, numba", cache) for _ in range(3))

        def row(case: str, code: str, repeats: int = 1) -> None:
            best = min(seconds(f"import sktopic; {code}", cache) for _ in range(repeats))
            print_row(case, f"{best:.2f}", f"{best - baseline:.2f}")

        X = "[[3, 1, 0], [0, 2, 5]]"
        row("import", "", repeats=3)
        row("first LDA fit, compiling", f"sktopic.LDA(2).fit({X})")
        row("import and a tiny fit, cached", f"sktopic.LDA(2).fit({X})", repeats=3)
        row("then the first score", f"sktopic.LDA(2).fit({X}).score({X})")
        row("then the first DMR", f"sktopic.DMR(2).fit({X}, metadata=['a', 'b'])")
        row("then the first AuthorTopic", f"sktopic.AuthorTopic(2).fit({X}, authors=['a', 'b'])")


def memory(run: Run) -> None:
    print_header(
        "Peak memory of fit beyond its input, MB",
        *("case", "sktopic", "tomotopy", "16 bytes a token + 4 K (terms + documents)"),
        "size of components_",
    )
    cases = [(corpus, Job(100, 5)) for corpus in (NEWS, TITLES, NIPS, LARGE)]
    for corpus, job in run.cases([*cases, (NEWS, Job(1000, 5))]):
        train, _ = run.split(corpus)
        allowed = 16 * train.n_tokens + 4 * job.n_topics * (train.n_terms + len(train))
        peaks = {
            tool: run.fit(tool, train, replace(job, learn_priors=True)).meter.peak_bytes
            for tool in ["sktopic", *run.chosen(["tomotopy"])]
        }
        sizes = peaks["sktopic"], peaks.get("tomotopy"), allowed, 8 * job.n_topics * train.n_terms
        print_row(name(corpus, job, sweeps=False), *map(megabytes, sizes))


def scale(run: Run) -> None:
    job = Job(100, 20, threads=2, learn_priors=True)
    columns = "copies", "tokens", "seconds", "million tokens/s", "peak MB", "bytes a token"
    print_header(f"Copies of a corpus: {name(LARGE, job)}", *columns)
    one = run.load(LARGE)
    for copies in 1, 3, 10:
        documents = one.take(np.tile(np.arange(len(one)), copies))
        fit, n_tokens = run.fit("sktopic", documents, job), documents.n_tokens
        rate, peak = n_tokens * run.sized(job).sweeps / fit.seconds / 1e6, fit.meter.peak_bytes
        cells = f"{fit.seconds:.3g}", f"{rate:.0f}", megabytes(peak), f"{peak / n_tokens:.1f}"
        print_row(copies, f"{n_tokens:,}", *cells)


def defaults(run: Run) -> None:
    title = "Default settings beside tomotopy's 1,000 sweeps: perplexity, NPMI"
    print_header(title, "corpus", "K", "sktopic, mean of 3 seeds", "tomotopy")
    sizes = {"sotu": 50, "poliblog5k": 20, TITLES: 50, "korean-nsmc": 20, "korean-petitions": 50}
    sweeps = sktopic.LDA().max_iter
    for corpus, job in run.cases([(c, Job(k, 1000, learn_priors=True)) for c, k in sizes.items()]):
        train, test = run.split(corpus)
        ours = [run.fit("sktopic", train, replace(job, sweeps=sweeps, seed=s)) for s in range(3)]
        cells = []
        for fits in ours, *([run.fit(tool, train, job)] for tool in run.chosen(["tomotopy"])):
            scores = [(f.perplexity(test), scoring.npmi(f.topics, train.counts)) for f in fits]
            cells.append("{:.0f}, {:.3f}".format(*np.mean(scores, axis=0)))
        print_row(corpus, job.n_topics, *cells)


class Point(NamedTuple):
    sweeps: int
    seconds: float
    perplexity: float


def quality(run: Run) -> None:
    train, test = run.split(NEWS)
    title = f"Perplexity against time: {NEWS}, K = 100, one thread"
    print_header(title, "tool", "priors", "sweeps or passes", "seconds", "perplexity", "NPMI")
    ladder = 10, 15, 20, 25, 30, 40, 50, 60, 80, 100, 140, 200, 300
    plans = {
        ("sktopic", "fixed"): ladder,
        ("sktopic", "learnt"): ladder,
        ("tomotopy", "fixed"): (15, 50, 150, 1000),
        ("tomotopy", "learnt"): (15, 100, 1000),
        ("topica", "fixed"): (15, 50, 200),
        ("MALLET", "fixed"): (15, 50, 200),
        ("scikit-learn", "fixed"): (2, 10),
        ("gensim", "fixed"): (1, 5),
    }
    curves: dict[tuple[str, str], list[Point]] = {}
    for (tool, priors), lengths in plans.items():
        for sweeps in lengths if tool in run.tools else ():
            fit = run.fit(tool, train, Job(100, sweeps, learn_priors=priors == "learnt"))
            point = Point(sweeps, fit.seconds, fit.perplexity(test))
            curves.setdefault((tool, priors), []).append(point)
            scores = f"{point.perplexity:.0f}", f"{scoring.npmi(fit.topics, train.counts):.3f}"
            print_row(tool, priors, sweeps, f"{point.seconds:.3g}", *scores)
    if "tomotopy" in run.tools:
        comparison_header("Time to tomotopy's perplexity after 1,000 sweeps", "perplexity")
        for priors in "fixed", "learnt":
            goal, curve = curves["tomotopy", priors][-1], curves["sktopic", priors]
            peer = Result("tomotopy", goal.seconds, f"{goal.perplexity:.0f}")
            if point := next((p for p in curve if p.perplexity <= goal.perplexity), None):
                job = Job(100, point.sweeps, learn_priors=priors == "learnt")
                again = [run.fit("sktopic", train, job).seconds for _ in range(2)]
                ours = Result("sktopic", median([point.seconds, *again]), f"{point.perplexity:.0f}")
                compare(f"{priors} priors, {point.sweeps} sweeps", ours, [peer])
            else:
                print_row(f"{priors} priors", "not reached")
        plot_curves(curves, title).savefig(run.plot, dpi=130)


def plot_curves(curves: dict[tuple[str, str], list[Point]], title: str) -> Figure:
    figure = Figure(figsize=(8, 4.6), layout="constrained")
    axes = figure.subplots()
    for (tool, priors), points in curves.items():
        _, seconds, perplexities = zip(*points, strict=True)
        style, label = ("o--", f"{tool}, priors learnt") if priors == "learnt" else ("o-", tool)
        colour = f"C{list(tools.TOOLS).index(tool)}"
        axes.plot(seconds, perplexities, style, color=colour, markersize=4, label=label)
    axes.set(title=title, xlabel="seconds", ylabel="held-out perplexity (lower is better)")
    axes.set_xscale("log")
    axes.xaxis.set_major_formatter("{x:g}")
    axes.grid(alpha=0.25)
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(loc="outside right center", frameon=False)
    return figure


SECTIONS: dict[str, Callable[[Run], None]] = {
    section.__name__: section
    for section in (
        lda,
        side,
        lsa,
        transform,
        search,
        threads,
        cores,
        startup,
        memory,
        scale,
        defaults,
        quality,
    )
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpora", type=Path, help="holds the corpus folders")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--peers", nargs="*", choices=tools.TOOLS, default=tools.installed())
    parser.add_argument("--only", default="", help="in lists of cases, keep those named so")
    parser.add_argument("--smoke", action="store_true", help="tiny sizes, to check the script")
    parser.add_argument("--plot", type=Path, default=Path("race.png"))
    arguments = parser.parse_args()

    chosen = ["sktopic", *arguments.peers]
    run = Run(arguments.corpora, chosen, arguments.only, arguments.smoke, arguments.plot)
    print_machine(tools.PACKAGES)
    for section in arguments.sections:
        start = time.perf_counter()
        with threadpool_limits(1):
            SECTIONS[section](run)
        print(f"({section} took {time.perf_counter() - start:.0f} s)", file=sys.stderr)


if __name__ == "__main__":
    main()

"""Every tool's fit behind one call.

sktopic's time is its whole `fit`. A peer's is its initialisation and training: converting the
counts to its format and reading its topics out are not timed.
"""

import shutil
import subprocess
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import gensim
import numpy as np
import pandas as pd
import scoring
import tomotopy
import topica
from documents import Documents
from measuring import Meter, quickest
from sklearn.decomposition import LatentDirichletAllocation
from sklearn.feature_extraction.text import TfidfTransformer
from threadpoolctl import threadpool_limits

import sktopic

ALPHA, BETA = 0.1, 0.01
PACKAGES = "sktopic", "numba", "tomotopy", "topica", "scikit-learn", "gensim"
VARIATIONAL = "scikit-learn", "gensim"


@dataclass(frozen=True)
class Job:
    """What to fit."""

    n_topics: int
    sweeps: int  # or passes of a variational tool, which cost far more
    threads: int = 1
    model: str = "LDA"
    label: str = ""  # the column that DMR regresses on
    learn_priors: bool = False  # as sktopic and tomotopy do by default; the others keep theirs
    tfidf: bool = False  # for sktopic, and for tomotopy, which weighs each token by its IDF
    seed: int = 1


@dataclass(frozen=True)
class Fit:
    """What came of it."""

    meter: Meter
    topics: np.ndarray  # topics x terms; rows sum to 1
    priors: Callable[[Documents], Any] = lambda documents: ALPHA

    @property
    def seconds(self) -> float:
        return self.meter.seconds

    def perplexity(self, test: Documents) -> float:
        return scoring.perplexity(self.topics, self.priors(test), test.counts)


def fit(tool: str, documents: Documents, job: Job) -> Fit:
    with threadpool_limits(job.threads):
        if tool == "sktopic":  # compile the kernels that this corpus and K need
            _fit_sktopic(documents, replace(job, sweeps=2))
        return quickest(lambda: TOOLS[tool](documents, job), lambda result: result.seconds)


def installed() -> list[str]:
    return [tool for tool in TOOLS if tool != "MALLET" or shutil.which("mallet")]


def sktopic_model(job: Job) -> Any:
    # DMR's peers always learn alpha, as part of their regression.
    alpha = "auto" if job.learn_priors or job.model == "DMR" else ALPHA
    return getattr(sktopic, job.model)(
        job.n_topics,
        alpha=alpha,
        beta="auto" if job.learn_priors else BETA,
        max_iter=job.sweeps,
        n_jobs=job.threads,
        random_state=job.seed,
    )


def side_data(documents: Documents, job: Job) -> dict[str, Any]:
    if job.model == "AuthorTopic":
        return {"authors": documents.authors}
    return {"metadata": documents.column(job.label)} if job.model == "DMR" else {}


def bags_of_words(documents: Documents) -> list[list[tuple[int, int]]]:
    return list(gensim.matutils.Sparse2Corpus(documents.counts, documents_columns=False))


def normalised(weights: Any) -> np.ndarray:
    weights = np.asarray(weights, dtype=np.float64)
    return weights / weights.sum(axis=1, keepdims=True)


def _fit_sktopic(documents: Documents, job: Job) -> Fit:
    X = TfidfTransformer().fit_transform(documents.counts) if job.tfidf else documents.counts
    model, side = sktopic_model(job), side_data(documents, job)
    meter = Meter()
    with meter.timing():
        model.fit(X, **side)
    if job.model == "DMR":
        return Fit(meter, model.components_, lambda test: model.topic_prior(test.column(job.label)))
    # An author's alpha is no prior for a document.
    return Fit(meter, model.components_, lambda _: model.alpha_ if job.model == "LDA" else ALPHA)


def _fit_tomotopy(documents: Documents, job: Job) -> Fit:
    weighting = tomotopy.TermWeight.IDF if job.tfidf else tomotopy.TermWeight.ONE
    meter = Meter()
    model = getattr(tomotopy, f"{job.model}Model")(
        tw=weighting, k=job.n_topics, alpha=ALPHA, eta=BETA, seed=job.seed
    )
    if job.model == "DMR":
        for tokens, label in zip(_tokens(documents), documents.column(job.label), strict=True):
            model.add_doc(tokens, metadata=label)
    else:
        model.optim_interval = 10 if job.learn_priors else 0
        for tokens in _tokens(documents):
            model.add_doc(tokens)
    with meter.timing():
        model.train(job.sweeps, workers=job.threads)
    rows = [model.get_topic_word_dist(topic) for topic in range(job.n_topics)]
    topics = _over_all_terms(rows, list(model.used_vocabs), documents.n_terms)
    if job.model == "DMR":
        priors = {label: model.get_topic_prior(label) for label in model.metadata_dict}
        return Fit(meter, topics, lambda test: [priors[name] for name in test.column(job.label)])
    alpha = np.array(model.alpha)
    return Fit(meter, topics, lambda _: alpha)


def _fit_topica(documents: Documents, job: Job) -> Fit:
    meter = Meter()
    data = [topica.Corpus.from_documents(list(_tokens(documents)))]
    settings: dict[str, Any] = {"beta": BETA, "seed": job.seed}
    # Exactly so many sweeps: by default more follow, for averaging.
    options = {"num_samples": 1, "sample_interval": 0, "keep_theta_draws": False, "check_every": 0}
    if job.model == "LDA":
        settings |= {"alpha_sum": ALPHA * job.n_topics, "optimize_interval": 0}
        options["num_threads"] = job.threads
    elif job.model == "DMR":
        groups = pd.get_dummies(documents.column(job.label), dtype=float)
        data.append(groups.to_numpy())
        settings |= {"alpha": ALPHA, "optimize_interval": 10, "burn_in": 0}  # tomotopy's schedule
        options["num_threads"] = job.threads
    else:
        data.append(documents.authors)
        settings["alpha"], options = ALPHA, {}
    model = getattr(topica, job.model)(job.n_topics, **settings)
    with meter.timing():
        model.fit(*data, iters=job.sweeps, progress=False, **options)
    topics = _over_all_terms(model.topic_word, model.vocabulary, documents.n_terms)
    if job.model == "DMR":
        effects = np.asarray(model.feature_effects).T  # the intercept comes first
        priors = dict(zip(groups.columns, np.exp(effects[0] + effects[1:]), strict=True))
        return Fit(meter, topics, lambda test: [priors[name] for name in test.column(job.label)])
    return Fit(meter, topics)


def _fit_mallet(documents: Documents, job: Job) -> Fit:
    """Timed between two lines of its log, to leave out Java's start and the files."""
    with tempfile.TemporaryDirectory() as folder:
        text, data, counts = (Path(folder, name) for name in ("text", "data", "counts"))
        text.write_text("".join(f"- - {' '.join(tokens)}\n" for tokens in _tokens(documents)))
        _mallet("import-file", input=text, output=data, keep_sequence="true", token_regex=r"\d+")
        log = _mallet(
            "train-topics",
            input=data,
            num_topics=job.n_topics,
            num_iterations=job.sweeps,
            num_threads=job.threads,
            alpha=ALPHA * job.n_topics,
            beta=BETA,
            random_seed=job.seed,
            show_topics_interval=0,
            word_topic_counts_file=counts,
        )
        weights = np.full((job.n_topics, documents.n_terms), BETA)
        for _, term, *cells in map(str.split, counts.read_text().splitlines()):
            for topic, count in (cell.split(":") for cell in cells):
                weights[int(topic), int(term)] += int(count)
    meter = Meter()
    meter.seconds = log["Total time"] - log["Data loaded."]
    return Fit(meter, normalised(weights))


def _mallet(command: str, **options: object) -> dict[str, float]:
    """Run a command, and say when each line of its log came, by its text up to any colon."""
    arguments = ["mallet", command]
    for name, value in options.items():
        arguments += [f"--{name.replace('_', '-')}", str(value)]
    pipe = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen(arguments, text=True, **pipe) as process:
        log = {line.strip().split(":")[0]: time.perf_counter() for line in process.stdout}
    if process.returncode:
        raise RuntimeError("\n".join([f"mallet {command} failed:", *log]))
    return log


def _fit_scikit_learn(documents: Documents, job: Job) -> Fit:
    model = LatentDirichletAllocation(
        job.n_topics,
        doc_topic_prior=ALPHA,
        topic_word_prior=BETA,
        max_iter=job.sweeps,
        n_jobs=job.threads,
        random_state=job.seed,
    )
    meter = Meter()
    with meter.timing():
        model.fit(documents.counts)
    return Fit(meter, normalised(model.components_))


def _fit_gensim(documents: Documents, job: Job) -> Fit:
    meter = Meter()
    options = {
        "corpus": bags_of_words(documents),
        "id2word": gensim.utils.FakeDict(documents.n_terms),
        "num_topics": job.n_topics,
        "passes": job.sweeps,
        "alpha": ALPHA,
        "eta": BETA,
        "eval_every": None,
        "random_state": job.seed,
    }
    with meter.timing():
        if job.threads == 1:
            model = gensim.models.LdaModel(**options)
        else:
            model = gensim.models.LdaMulticore(workers=job.threads, **options)
    return Fit(meter, normalised(model.get_topics()))


def _tokens(documents: Documents) -> Iterator[list[str]]:
    """Each document as words; a term is spelt as its column number."""
    counts = documents.counts
    spelling = np.arange(documents.n_terms).astype(str).astype(object)
    for entries in map(slice, counts.indptr[:-1], counts.indptr[1:], strict=True):
        yield spelling[counts.indices[entries]].repeat(counts.data[entries]).tolist()


def _over_all_terms(rows: Any, words: Sequence[str], n_terms: int) -> np.ndarray:
    """Back in column order. A term that training lacks gets what a count of zero gets."""
    topics = np.min(rows, axis=1, keepdims=True) * np.ones(n_terms)
    topics[:, np.array(words, dtype=int)] = rows
    return normalised(topics)


TOOLS: dict[str, Callable[[Documents, Job], Fit]] = {
    "sktopic": _fit_sktopic,
    "tomotopy": _fit_tomotopy,
    "topica": _fit_topica,
    "MALLET": _fit_mallet,
    "scikit-learn": _fit_scikit_learn,
    "gensim": _fit_gensim,
}

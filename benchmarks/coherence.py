"""Time `coherence` beside gensim's CoherenceModel on the same topics, and compare the values.

    python benchmarks/coherence.py FOLDER [--topics 50] [--documents 5000]

FOLDER holds counts.npz. gensim counts NPMI in sliding windows, so it gets one window as long as
the longest document. Converting the counts to gensim's formats is not timed.
"""

import argparse
from pathlib import Path

import numpy as np
import scipy.sparse as sp
from gensim.corpora import Dictionary
from gensim.models import CoherenceModel
from measuring import timed_best

from sktopic import LDA
from sktopic.metrics import coherence


def gensim_coherence(settings):
    return CoherenceModel(topn=10, processes=1, **settings).get_coherence_per_topic()


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--topics", type=int, default=50)
    parser.add_argument("--documents", type=int, help="use only the first so many")
    arguments = parser.parse_args()

    counts = sp.load_npz(arguments.folder / "counts.npz").tocsr()[: arguments.documents]
    model = LDA(arguments.topics, max_iter=50, random_state=0).fit(counts)
    words = np.arange(counts.shape[1]).astype(str)
    # Each word once: gensim's fastest input, and only presence counts.
    texts = [words[terms].tolist() for terms in np.split(counts.indices, counts.indptr[1:-1])]
    dictionary = Dictionary(texts)
    common = {"topics": model.top_words(10, vocabulary=words), "dictionary": dictionary}
    peers = {
        "npmi": {"coherence": "c_npmi", "texts": texts, "window_size": max(map(len, texts))},
        "umass": {"coherence": "u_mass", "corpus": [dictionary.doc2bow(text) for text in texts]},
    }

    print(f"{arguments.folder.name}: {counts.shape[0]} documents, {arguments.topics} topics")
    print(f"{'measure':8}{'sktopic s':>10}{'gensim s':>10}{'ratio':>8}{'mean':>9}{'max diff':>10}")
    coherence(model, counts)  # compiles
    for measure, settings in peers.items():
        our_time, ours = timed_best(coherence, model, counts, measure)
        their_time, theirs = timed_best(gensim_coherence, common | settings)
        print(
            f"{measure:8}{our_time:10.4f}{their_time:10.4f}{their_time / our_time:8.1f}"
            f"{ours.mean():9.4f}{abs(ours - theirs).max():10.1e}"
        )


if __name__ == "__main__":
    main()

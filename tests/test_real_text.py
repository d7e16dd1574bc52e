"""What is known of real corpora. These tests skip where the corpora are absent."""

import numpy as np
import pytest
import reference
from sklearn.model_selection import StratifiedKFold, train_test_split

from sktopic import DMR, LDA, AuthorTopic, Corpus

pytestmark = pytest.mark.slow


def fitted(sampler, n_topics, corpus, max_iter=60, **parameters):
    return sampler(n_topics, max_iter=max_iter, random_state=0, **parameters).fit(corpus)


def signed(counts, columns, **side):
    return Corpus(counts, authors=[byline.split(";") for byline in columns["authors"]], **side)


@pytest.fixture(scope="module")
def newsgroups(real_corpus):
    counts, _, columns = real_corpus("20newsgroups")
    corpus = signed(counts, columns, metadata=np.array(columns["newsgroup"]))
    return train_test_split(corpus, test_size=0.1, random_state=0)


@pytest.fixture(scope="module")
def whole_fits(newsgroups):
    return {each: fitted(each, 32, newsgroups[0]) for each in (LDA, AuthorTopic, DMR)}


def test_the_newsgroup_helps_to_predict_a_post(newsgroups, whole_fits):
    assert whole_fits[DMR].perplexity(newsgroups[1]) < whole_fits[LDA].perplexity(newsgroups[1])


@pytest.mark.parametrize("sampler", [LDA, AuthorTopic, DMR])
def test_ten_batches_of_posts_end_within_8_percent_of_one_fit(newsgroups, whole_fits, sampler):
    (train, test), model = newsgroups, sampler(32, max_iter=60, random_state=0)
    for rows in np.array_split(np.arange(len(train)), 10):
        model.partial_fit(train[rows])
    assert model.perplexity(test) < 1.08 * whole_fits[sampler].perplexity(test)


def test_dmr_predicts_as_well_as_tomotopys_and_finds_its_priors(newsgroups):
    tomotopy = pytest.importorskip("tomotopy")
    train, test = newsgroups[0][:3000], newsgroups[1][:500]
    ours, theirs = fitted(DMR, 20, train, 100), tomotopy.DMRModel(k=20, seed=0)
    for row, label in zip(train.dtm.tocsr(), train.metadata, strict=True):
        theirs.add_doc(np.repeat(row.indices, row.data).astype(str).tolist(), metadata=label)
    theirs.train(100, workers=1)
    topics = np.zeros_like(ours.components_)
    topics[:, list(map(int, theirs.used_vocabs))] = [*map(theirs.get_topic_word_dist, range(20))]
    topics = reference.normalised(
        np.maximum(topics, np.min(topics, 1, where=topics > 0, initial=1, keepdims=True))
    )

    def their_priors(labels):
        return np.array([theirs.get_topic_prior(label) for label in labels], float)

    found = reference.perplexity(test.dtm, ours.components_, ours.topic_prior(test))
    assert found < reference.perplexity(test.dtm, topics, their_priors(test.metadata))
    order, groups = reference.match(topics, ours.components_)[0], np.unique(train.metadata)
    closest = np.argsort(abs(topics[order] - ours.components_).sum(axis=1))[:10]
    priors = ours.topic_prior(groups)[:, closest], their_priors(groups)[:, order[closest]]
    assert np.corrcoef(np.log(priors).reshape(2, -1))[0, 1] > 0.8


def test_authors_predict_a_paper_better_than_lda_while_few_words_are_seen(real_corpus):
    counts, _, columns = real_corpus("nips")
    train, test = train_test_split(signed(counts, columns), test_size=0.1, random_state=0)
    models = [fitted(each, 32, train, 40) for each in (LDA, AuthorTopic)]
    test = test[np.array([np.isin(names, models[1].authors_).any() for names in test.authors])]
    counts, draw = test.dtm.toarray(), np.random.default_rng(0).multivariate_hypergeometric

    def gain(n_seen):
        """AuthorTopic's log-likelihood for each hidden token, less LDA's."""
        seen = np.array([draw(row, min(n_seen, row.sum())) for row in counts])
        lda, ours = (m.transform(seen, authors=test.authors) @ m.components_ for m in models)
        return np.average(np.log(ours / lda), weights=counts - seen)

    assert gain(0) > 0.05 and gain(2) > 0 and gain(0) > gain(256)


def test_madison_wrote_the_disputed_federalist_papers(real_corpus):
    counts, _, columns = real_corpus("federalist")
    authors, kinds = np.array(columns["authors"]), np.array(columns["attribution"])
    known, disputed = np.flatnonzero(kinds == "known"), np.flatnonzero(kinds == "disputed")

    def named(train, test):
        model = fitted(AuthorTopic, 10, Corpus(counts[train], authors=authors[train]), 100)
        return model.authors_[model.author_log_likelihood(counts[test]).argmax(axis=1)]

    assert np.sum(named(known, disputed) == "Madison") >= 10
    folds = StratifiedKFold(5, shuffle=True, random_state=0).split(known, authors[known])
    right = [named(known[train], known[test]) == authors[known[test]] for train, test in folds]
    assert np.concatenate(right).mean() > 0.85  # always naming Hamilton gives 0.73

import io
import warnings
from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.exceptions import NotFittedError
from sklearn.feature_extraction.text import CountVectorizer
from sklearn.pipeline import make_pipeline

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus
from sktopic.datasets import make_topic_corpus
from sktopic.inspection import (
    AuthorTopicDisplay,
    ConvergenceDisplay,
    EffectsDisplay,
    SpectrumDisplay,
    TopicMapDisplay,
    TopWordsDisplay,
    UnidentifiedEffectWarning,
    topic_effects,
)
from sktopic.inspection._plots._text import shorten

matplotlib = pytest.importorskip("matplotlib")
pd = pytest.importorskip("pandas")
matplotlib.use("Agg")
plt = pytest.importorskip("matplotlib.pyplot")

# As mathematics, "$x_$" is a syntax error and "$a$" loses its dollars.
AWKWARD = ["</script><b>", "$x_$", "_under", "$a$", r"\$5 & 10%", "{}"]


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


@pytest.fixture(scope="module")
def corpus():
    planted, truth = make_topic_corpus(150, 60, 4, document_length=40, n_groups=3, random_state=0)
    rows = np.arange(150)
    metadata = pd.DataFrame(
        {
            "group": truth.group,
            "year": truth.year,
            "side": np.where(rows % 2, "$x_$", "_under"),
            "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(rows, "D"),
        }
    )
    words = [f"word{term}" for term in range(60)]
    authors = [AWKWARD[row % 6] for row in rows]
    return Corpus(planted.dtm, authors=authors, metadata=metadata, vocabulary=words)


@pytest.fixture(scope="module")
def lda(corpus):
    return LDA(4, max_iter=50, random_state=0).fit(corpus)


@pytest.fixture(scope="module")
def lsa(corpus):
    return LSA(4).fit(corpus)


@pytest.fixture(scope="module")
def dmr(corpus):
    return DMR(4, max_iter=100, random_state=0).fit(corpus)


@pytest.fixture(scope="module")
def author_topic(corpus):
    return AuthorTopic(4, max_iter=50, random_state=0).fit(corpus)


def strings(texts):
    return [text.get_text() for text in texts]


def drawn_text(display):
    """Every string as the renderer received it; a missing glyph is an error."""
    from xml.etree import ElementTree

    file = io.BytesIO()
    with matplotlib.rc_context({"svg.fonttype": "none"}), warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)
        display.figure_.savefig(file, format="svg")
    return [node.text for node in ElementTree.fromstring(file.getvalue()).findall(".//{*}text")]


def test_top_words_bars_are_the_largest_entries_of_components(lda):
    display = TopWordsDisplay.from_estimator(lda, topic=[3, 1], n_words=5)
    for ax, topic in zip(display.axes_, [3, 1], strict=True):
        terms = np.argsort(-lda.components_[topic], kind="stable")[:5]
        assert ax.get_title("left").startswith(f"Topic {topic} ")
        assert strings(ax.texts) == [f"word{term}" for term in terms]
        assert [bar.get_width() for bar in ax.patches] == pytest.approx(
            lda.components_[topic, terms]
        )
        assert ax.yaxis_inverted()


def test_top_words_of_lsa_show_both_poles(lsa):
    display = TopWordsDisplay.from_estimator(lsa, topic=2, n_words=12)
    loadings = lsa.components_[2]
    expected = {
        f"{'−' if loadings[term] < 0 else '+'} word{term}"
        for term in np.argsort(-abs(loadings))[:12]
    }
    assert set(strings(display.axes_[0].texts)) == expected
    assert {word[0] for word in expected} == {"+", "−"}


def test_words_come_from_a_pipeline():
    texts = ["apple pear apple", "pug collie pug"] * 5
    pipe = make_pipeline(CountVectorizer(), LDA(2, random_state=0)).fit(texts)
    assert set(TopWordsDisplay.from_estimator(pipe, n_words=1).words.ravel()) == {"apple", "pug"}


def test_the_users_axes_are_used_and_counted(lda):
    figure, axes = plt.subplots(2, 2)
    display = TopWordsDisplay.from_estimator(lda, ax=axes)
    assert display.figure_ is figure and list(display.axes_) == figure.axes
    with pytest.raises(ValueError, match="4 panels, but ax holds 2"):
        display.plot(axes[0])


def test_convergence_overlays_histories(lda, dmr):
    first = ConvergenceDisplay.from_estimator(lda, name="$x_$")
    second = ConvergenceDisplay.from_estimator(dmr, name="DMR", ax=first.ax_)
    for display, model in [(first, lda), (second, dmr)]:
        assert np.array_equal(display.line_.get_xdata(), model.history_["sweep"])
        assert np.array_equal(display.line_.get_ydata(), model.history_["log_likelihood"])
    assert {"$x_$", "DMR"} <= set(drawn_text(second))


def test_spectrum_matches_a_dense_svd(lsa, corpus):
    expected = np.linalg.svd(corpus.dtm.toarray(), compute_uv=False)[:4]
    display = SpectrumDisplay.from_estimator(lsa)
    assert display.line_.get_ydata() == pytest.approx(expected, rel=1e-4)
    assert display.ax_.get_ylim()[0] == 0
    total = display.plot(kind="variance").line_.get_ydata()[-1]
    assert total == pytest.approx(lsa.explained_variance_ratio_.sum())


def test_author_cells_match_their_labels(author_topic):
    display = AuthorTopicDisplay.from_estimator(author_topic, topic=[2, 0])
    names = strings(display.ax_.get_xticklabels())
    topics = [int(label.split(":")[0]) for label in strings(display.ax_.get_yticklabels())]
    rows = [list(author_topic.authors_).index(name) for name in names]
    assert topics == [2, 0]
    assert np.array_equal(display.im_.get_array(), author_topic.author_topic_[rows][:, topics].T)
    assert set(AWKWARD) <= set(drawn_text(display))


def test_authors_are_the_most_prolific_or_those_named(author_topic):
    prolific = np.asarray(author_topic.authors_)[np.argsort(-author_topic.author_counts_)[:3]]
    assert set(AuthorTopicDisplay.from_estimator(author_topic, n_authors=3).authors) == set(
        prolific
    )
    named = AuthorTopicDisplay.from_estimator(author_topic, authors=["{}", "$a$"])
    assert named.authors == ["{}", "$a$"]
    with pytest.raises(ValueError, match="nobody"):
        AuthorTopicDisplay.from_estimator(author_topic, authors=["nobody"])


def with_topics(components, sizes):
    model = LDA(len(components))
    model.components_ = components / components.sum(axis=1, keepdims=True)
    model.topic_counts_ = np.asarray(sizes, dtype=float)
    return model


@given(st.integers(1, 40), st.sampled_from([0.05, 1, 50]), st.booleans(), st.integers(0, 99))
def test_map_circles_have_the_topics_areas_and_never_overlap(n_topics, evenness, identical, seed):
    rng = np.random.default_rng(seed)
    components = np.ones((n_topics, 30)) if identical else rng.gamma(0.3, size=(n_topics, 30))
    sizes = rng.dirichlet(np.full(n_topics, evenness))
    display = TopicMapDisplay.from_estimator(with_topics(components, sizes))
    plt.close(display.figure_)
    areas = np.array([circle.radius**2 for circle in display.circles_])
    assert areas / areas.sum() == pytest.approx(sizes)
    for a, b in combinations(display.circles_, 2):
        assert np.linalg.norm(np.subtract(a.center, b.center)) >= 0.99 * (a.radius + b.radius)


def test_map_keeps_families_of_topics_together():
    rng = np.random.default_rng(0)
    family = np.arange(40) % 8
    components = rng.gamma(0.1, size=(8, 500))[family] + rng.gamma(0.1, size=(40, 500))
    centres = TopicMapDisplay.from_estimator(with_topics(components, np.ones(40))).centres
    nearest = np.linalg.norm(centres[:, None] - centres, axis=2).argsort(axis=1)[:, 1]
    assert (family[nearest] == family).mean() >= 0.9


def test_curves_and_bands_are_the_tables(dmr, corpus):
    display = EffectsDisplay.from_estimator(dmr, corpus, "year", topic=[2, 0], level=0.8)
    for ax, topic in zip(display.axes_, [2, 0], strict=True):
        table = topic_effects(dmr, corpus, "year", topic=topic, level=0.8)
        assert ax.get_title("left").startswith(f"{topic}: word")
        assert ax.lines[0].get_xydata() == pytest.approx(np.c_[table["value"], table["share"]])
        band = ax.collections[0].get_paths()[0].vertices[:, 1]
        assert np.unique(band) == pytest.approx(
            np.unique([table["share_low"], table["share_high"]])
        )
    assert {"year", "80% interval"} <= set(drawn_text(display))


def test_points_stand_beside_their_labels(dmr, corpus):
    (ax,) = EffectsDisplay.from_estimator(dmr, corpus, "group", topic=1).axes_
    table = topic_effects(dmr, corpus, "group", topic=1)
    intervals, points = ax.collections[:2]
    assert strings(ax.get_yticklabels()) == list(map(str, table["value"]))
    assert np.asarray(points.get_offsets()) == pytest.approx(np.c_[table["share"], ax.get_yticks()])
    ends = np.array(intervals.get_segments())[:, :, 0]
    assert ends == pytest.approx(np.c_[table["share_low"], table["share_high"]])


@pytest.mark.parametrize(("reference", "other"), [("$x_$", "_under"), ("_under", "$x_$")])
def test_a_difference_of_two_labels_ranks_the_topics(dmr, corpus, reference, other):
    display = EffectsDisplay.from_estimator(
        dmr, corpus, "side", kind="difference", reference=reference
    )
    (ax,) = display.axes_
    table = topic_effects(dmr, corpus, "side")
    expected = table["share"][table["value"] == other] - table["share"][table["value"] == reference]
    topics = [int(label.split(":")[0]) for label in strings(ax.get_yticklabels())]
    assert topics == np.argsort(-expected).tolist()
    assert np.asarray(ax.collections[1].get_offsets())[:, 0] == pytest.approx(expected[topics])
    assert f"{other} − {reference}" in drawn_text(display)


def test_groups_get_a_curve_each_and_a_legend(dmr, corpus):
    display = EffectsDisplay.from_estimator(dmr, corpus, "year", by="side", topic=0)
    table = topic_effects(dmr, corpus, "year", by="side", topic=0)
    (legend,) = display.figure_.legends
    colors = {t.get_text(): h for t, h in zip(legend.texts, legend.legend_handles, strict=True)}
    for side in ("$x_$", "_under"):
        (line,) = (x for x in display.axes_[0].lines if x.get_color() == colors[side].get_color())
        assert line.get_ydata() == pytest.approx(table["share"][table["group"] == side])
        assert side in drawn_text(display)


def test_dates_get_a_date_axis(dmr, corpus):
    assert "Mar" in drawn_text(EffectsDisplay.from_estimator(dmr, corpus, "day", topic=0))


def test_unidentified_effects_are_hollow(corpus, dmr):
    assert "not identified by the data" not in drawn_text(
        EffectsDisplay.from_estimator(dmr, corpus, "group", topic=0)
    )
    twins = Corpus(corpus.dtm, metadata=corpus.metadata[["side"]].assign(twin=lambda f: f["side"]))
    model = DMR(3, max_iter=50, random_state=0).fit(twins)
    with pytest.warns(UnidentifiedEffectWarning):
        display = EffectsDisplay.from_estimator(model, twins, "side", kind="difference")
    assert (display.axes_[0].collections[1].get_facecolors() == 1).all()
    assert {"not identified by the data", "Topic 2"} <= set(drawn_text(display))


def test_words_and_names_are_drawn_as_typed(lda):
    words = AWKWARD * 10
    bars = TopWordsDisplay.from_estimator(
        lda, topic=0, n_words=60, vocabulary=words, topic_names={0: "$x_$"}
    )
    assert {*AWKWARD, "0: $x_$"} <= set(drawn_text(bars))
    circles = TopicMapDisplay.from_estimator(lda, topic_names=AWKWARD[:4])
    assert set(AWKWARD[:4]) <= set(drawn_text(circles))


@pytest.mark.parametrize("forget_fonts", [False, True])
def test_east_asian_words_find_a_font(lda, monkeypatch, forget_fonts):
    from matplotlib import font_manager

    from sktopic.inspection._plots._text import _installed_families

    if not any("CJK" in path for path in font_manager.findSystemFonts()):
        pytest.skip("no Noto CJK font is installed")
    if forget_fonts:  # as when the font was installed after matplotlib's first run
        known = [font for font in font_manager.fontManager.ttflist if "CJK" not in font.fname]
        monkeypatch.setattr(font_manager.fontManager, "ttflist", known)
        _installed_families.cache_clear()
    before = dict(matplotlib.rcParams)
    display = TopWordsDisplay.from_estimator(
        lda, topic=0, n_words=60, vocabulary=["사과", "苹果", "りんご"] * 20
    )
    with warnings.catch_warnings():
        warnings.simplefilter("error", UserWarning)  # matplotlib warns of each missing glyph
        display.figure_.savefig(io.BytesIO(), format="png")
    assert len(display.axes_[0].texts[0].get_fontfamily()) > 1
    assert dict(matplotlib.rcParams) == before


@given(st.text(), st.integers(2, 40))
def test_shortened_text_is_a_beginning_that_fits(text, width):
    short = shorten(text, width)
    assert len(short) <= width
    assert " ".join(text.split()).startswith(short.removesuffix("…"))


def test_wrong_requests_name_the_cause_and_open_no_figure(lda, lsa, dmr, corpus):
    for error, message, call in [
        (TypeError, "SpectrumDisplay", lambda: ConvergenceDisplay.from_estimator(lsa)),
        (TypeError, "Only LSA", lambda: SpectrumDisplay.from_estimator(lda)),
        (ValueError, "kind", lambda: SpectrumDisplay.from_estimator(lsa, kind="bars")),
        (ValueError, "kind", lambda: EffectsDisplay.from_estimator(dmr, corpus, "year", kind="x")),
        (ValueError, "no authors", lambda: AuthorTopicDisplay.from_estimator(lda)),
        (ValueError, "0 to 3", lambda: TopWordsDisplay.from_estimator(lda, topic=4)),
        (ValueError, "n_cols", lambda: TopWordsDisplay.from_estimator(lda, n_cols=0)),
        (ValueError, "0 to 3", lambda: TopicMapDisplay.from_estimator(lda, topic_names={4: "x"})),
        (ValueError, "all 4", lambda: TopicMapDisplay.from_estimator(lda, topic_names=["x"])),
        (NotFittedError, "not fitted", lambda: TopicMapDisplay.from_estimator(LDA())),
    ]:
        with pytest.raises(error, match=message):
            call()
    assert plt.get_fignums() == []

import json
import re
import shutil

import numpy as np
import pytest
import scipy.sparse as sp
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus, CorpusVectorizer
from sktopic.datasets import make_topic_corpus
from sktopic.inspection import save_report, topic_effects
from sktopic.inspection._report._documents import excerpt

pytest.importorskip("jinja2")
pd = pytest.importorskip("pandas")

AWKWARD = [
    "</script><b>",
    "$x_$",
    "<img src=x>",
    "<!--<script>",
    "{{ 7 * 7 }}",
    "__proto__",
    "a&amp;b\"'\\",
    "강아지",
]
# One of the awkward names holds a semicolon.
pytestmark = pytest.mark.filterwarnings("ignore:.*counts as one author")


@pytest.fixture(scope="module")
def corpus():
    planted, truth = make_topic_corpus(160, 80, 4, document_length=50, n_groups=3, random_state=0)
    words = np.array([f"word{term}" for term in range(80)], dtype=object)
    words[np.argsort(-planted.dtm.sum(axis=0))[: len(AWKWARD)]] = AWKWARD
    labels = AWKWARD * 20
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(np.arange(160), "D")
    metadata = pd.DataFrame({"<i>label": labels, "year": truth.year, "day": days})
    every_word_once = sp.eye_array(160, 80, dtype=int)
    return Corpus(
        planted.dtm + every_word_once, authors=labels, metadata=metadata, vocabulary=words
    )


@pytest.fixture(scope="module")
def texts():
    return [f"secret{row} {' '.join(AWKWARD)}" for row in range(160)]


@pytest.fixture(scope="module")
def models(corpus):
    samplers = {cls: cls(4, max_iter=60, random_state=0) for cls in (LDA, AuthorTopic, DMR)}
    return {cls: model.fit(corpus) for cls, model in {**samplers, LSA: LSA(4)}.items()}


@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not on PATH")
    quiet = ["background-networking", "component-update", "sync", "quic", "gpu"]
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(
            executable_path=chromium, args=[f"--disable-{feature}" for feature in quiet]
        )


@pytest.fixture
def visit(browser):
    """Open a file. The test fails if the page logs anything or asks for anything else."""
    page = browser.new_page(offline=True)
    opened, requested, complaints = [], [], []
    page.on("request", lambda request: requested.append(request.url))
    page.on("console", lambda message: complaints.append(message.text))
    page.on("pageerror", lambda error: complaints.append(str(error)))

    def open_file(path):
        opened.append(path.as_uri())
        page.goto(path.as_uri())
        return page

    yield open_file
    page.close()
    assert complaints == []
    assert requested == opened


def shown(page, selector):
    return page.locator(selector).all_text_contents()


def data_of(report):
    page = report.path.read_text("utf-8")
    return json.loads(re.search(r'type="application/json">(.*?)</script>', page)[1])


def best_words(corpus, scores):
    return list(corpus.vocabulary[np.argsort(-scores, kind="stable")[:20]])


def test_click_slide_and_search(models, corpus, texts, tmp_path, visit):
    model = models[LDA]
    page = visit(save_report(model, corpus, tmp_path / "report.html", texts=texts).path)

    page.click("#map [data-topic='2']")
    assert page.inner_text("#heading").startswith("Topic 2 ")
    page.click("#list [data-topic='1']")
    assert page.inner_text("#heading").startswith("Topic 1 ")
    rows = np.argsort(-model.transform(corpus)[:, 1], kind="stable")[:5]
    assert shown(page, ".document p[dir]") == [texts[row] for row in rows]

    lists = set()
    for weight in (1, 0.3, 0):
        page.fill("#relevance", str(weight))
        relevance = model.components_[1] / model.term_counts_ ** (1 - weight)
        assert shown(page, "#words .name") == best_words(corpus, relevance)
        lists.add(tuple(shown(page, "#words .name")))
    assert len(lists) == 3

    for word in AWKWARD:
        use = model.components_[:, list(corpus.vocabulary).index(word)] * model.topic_counts_
        page.fill("#search", word.upper())
        assert shown(page, "#found b") == [word]
        assert page.inner_text("#heading").startswith(f"Topic {use.argmax()} ")
        assert shown(page, "#list .amount")[0] == f"{use.max() / use.sum():.0%}"
        assert page.locator("#map .match").count() == page.locator("#list button").count()
    page.fill("#search", "<u>nothing")
    assert page.inner_text("#found") == "No word matches “<u>nothing”."
    page.fill("#search", "")
    assert shown(page, "#list b") == ["0", "1", "2", "3"]
    page.click("#words button >> nth=3")
    assert page.input_value("#search") == shown(page, "#words .name")[3]


def test_authors_titles_and_names_appear_as_typed(models, corpus, tmp_path, visit):
    model, title = models[AuthorTopic], "</title><b>$x_$"
    path = tmp_path / "report.html"
    page = visit(save_report(model, corpus, path, title=title, topic_names=AWKWARD[:4]).path)
    assert page.title() == page.inner_text("h1") == title
    assert shown(page, "#list .caption") == shown(page, "#map title") == AWKWARD[:4]
    page.click("#list [data-topic='3']")
    ranked = np.asarray(model.authors_)[np.argsort(-model.author_topic_[:, 3])]
    assert shown(page, "#authors .name") == list(ranked)
    assert page.locator("img").count() == 0


def test_effects_are_those_of_the_table(models, corpus, tmp_path, visit):
    page = visit(save_report(models[DMR], corpus, tmp_path / "report.html").path)
    page.click("#list [data-topic='2']")
    assert shown(page, "#effects h4") == ["<i>label", "year", "day"]
    table = topic_effects(models[DMR], corpus, "<i>label", topic=2)
    order = np.argsort(-table["share"])
    assert shown(page, ".label-row .name") == list(table["value"][order])
    shares = [float(text[:-1]) / 100 for text in shown(page, ".label-row .amount")]
    assert shares == pytest.approx(table["share"][order], rel=0.01)

    trend = topic_effects(models[DMR], corpus, "year", topic=2)["share"]
    points = page.locator("polyline").first.get_attribute("points").split()
    depths = [float(point.split(",")[1]) for point in points]
    assert np.corrcoef(depths, trend)[0, 1] < -0.99
    assert {"2000", "2020-01-01"} <= set(shown(page, ".curve text"))
    assert shown(page, ".flag") == []


def test_an_unidentified_effect_is_flagged(corpus, tmp_path, visit):
    sides = ["left", "right"] * 80
    metadata = pd.DataFrame({"side": sides, "twin": sides})
    model = DMR(3, max_iter=50, random_state=0).fit(corpus.dtm, metadata=metadata)
    report = save_report(
        model,
        corpus.dtm,
        tmp_path / "report.html",
        metadata=metadata,
        vocabulary=corpus.vocabulary,
        effects=["twin"],
    )
    page = visit(report.path)
    assert shown(page, "#effects h4") == ["twin"]
    assert page.locator(".flag").count() == 1


def test_a_one_hot_matrix_is_one_effect(corpus, tmp_path):
    one_hot = Corpus(
        corpus.dtm, metadata=np.tile(np.eye(10), (16, 1)), vocabulary=corpus.vocabulary
    )
    model = DMR(3, max_iter=50, random_state=0).fit(one_hot)
    (effect,) = data_of(save_report(model, one_hot, tmp_path / "report.html"))["effects"]
    assert effect["values"] == [f"x{column}" for column in range(10)]
    assert all(identified for *_, identified in effect["topics"][0])


def test_lsa_shows_both_poles(models, corpus, tmp_path, visit):
    page = visit(save_report(models[LSA], corpus, tmp_path / "report.html").path)
    page.click("#list [data-topic='1']")
    loadings = models[LSA].components_[1]
    assert shown(page, "#words .bar:not(.negative) .name")[:5] == best_words(corpus, loadings)[:5]
    assert shown(page, "#words .negative .name")[:5] == best_words(corpus, -loadings)[:5]
    assert page.locator("#relevance").count() == 0


def test_two_reports_work_in_one_notebook(models, corpus, tmp_path, visit):
    reports = [save_report(models[cls], corpus, tmp_path / cls.__name__) for cls in (LDA, LSA)]
    notebook = tmp_path / "notebook.html"
    cells = "".join(report._repr_html_() for report in reports)
    notebook.write_text(f'<!DOCTYPE html><meta charset="utf-8">{cells}', "utf-8")
    first, second = visit(notebook).frames[1:]
    first.click("#list [data-topic='3']")
    assert first.inner_text("#heading").startswith("Topic 3 ")
    assert second.inner_text("#heading").startswith("Topic 0 ")


@pytest.mark.filterwarnings("ignore:.*is LDA")
@pytest.mark.parametrize("cls", [LDA, AuthorTopic, DMR, LSA])
def test_one_topic_of_two_words_and_no_side_data(cls, tmp_path, visit):
    tiny = Corpus([[2, 1], [0, 0], [1, 3]], vocabulary=["a", "b"])
    report = save_report(cls(1).fit(tiny), tiny, tmp_path / "r.html", texts=["a a b", "", None])
    page = visit(report.path)
    assert sorted(shown(page, "#words .name")) == ["a", "b"]
    assert sorted(shown(page, ".document p[dir]")) == ["", "a a b"]


@pytest.mark.parametrize("library", ["pandas", "polars"])
def test_texts_are_quoted_only_on_request_and_by_position(library, tmp_path):
    texts = [
        f"{'apple pear' if row % 2 else 'pug collie'} private, matter {row}" for row in range(30)
    ]
    frame = pytest.importorskip(library).DataFrame({"text": texts})
    if library == "pandas":
        frame.index = frame.index[::-1]
    pipe = make_pipeline(CorpusVectorizer(text="text"), LDA(2, random_state=0)).fit(frame)
    path = tmp_path / "report.html"
    assert "private, matter" not in json.dumps(data_of(save_report(pipe, frame, path))["documents"])
    assert 'excerpt":' not in path.read_text("utf-8")
    for given_texts in ("text", frame["text"]):
        documents = sum(data_of(save_report(pipe, frame, path, texts=given_texts))["documents"], [])
        assert len(documents) == 10
        assert all("".join(entry["excerpt"]) == texts[entry["row"]] for entry in documents)


def test_wrong_input_leaves_the_old_file(models, corpus, texts, tmp_path):
    path = tmp_path / "report.html"
    path.write_text("old")
    for message, arguments in [
        ("160 documents, but there are 3 texts", {"texts": texts[:3]}),
        ("not a column", {"texts": "text"}),
        ("single column", {"texts": pd.DataFrame({"text": texts})}),
        ("not its tokens", {"texts": [text.split() for text in texts]}),
        ("colour", {"effects": ["colour"]}),
    ]:
        with pytest.raises(ValueError, match=message):
            save_report(models[DMR], corpus, path, **arguments)
    assert path.read_text() == "old"


def test_the_file_stays_small_for_a_large_corpus(tmp_path):
    rng = np.random.default_rng(0)
    n_documents, n_terms = 100_000, 60_000
    cells = np.arange(n_documents).repeat(3), rng.integers(n_terms, size=3 * n_documents)
    dtm = sp.coo_array((np.ones(3 * n_documents), cells))
    large = Corpus(dtm, vocabulary=[f"word{term}" for term in range(dtm.shape[1])])
    model = LDA(20, max_iter=2, random_state=0).fit(large)
    texts = ["long text " * 500] * n_documents
    report = save_report(model, large, tmp_path / "report.html", texts=texts)
    assert report.path.stat().st_size < 2_000_000
    assert not data_of(report)["complete"]


def test_an_excerpt_finds_the_topics_passage():
    text = "Dear friends. " * 90 + "The warm War ended in peace. " + "Good night. " * 90
    assert excerpt(text, ["war", "peace"])[1::2] == ["War", "peace"]
    assert excerpt("나는 강아지를 좋아한다", ["강아지"]) == ["나는 ", "강아지", "를 좋아한다"]


@given(
    st.text("ab (.\n강", max_size=40),
    st.integers(1, 40),
    st.lists(st.text("ab(.강", min_size=1, max_size=3), min_size=1),
)
def test_an_excerpt_is_a_short_verbatim_passage(phrase, repeats, words):
    pieces = excerpt(phrase * repeats, words)
    passage = "".join(pieces).removeprefix("… ").removesuffix(" …")
    assert passage in " ".join((phrase * repeats).split())
    assert len(passage) <= 320
    assert set(pieces[1::2]) <= set(words)

"""Redraw the pictures in docs/images.

    python benchmarks/pictures.py CORPORA [--out FOLDER] [--gallery K [K ...]]

CORPORA holds the folders sotu and korean-petitions. With --gallery, draw instead every plot and
report of both corpora for each K. Needs pandas, matplotlib, jinja2, playwright, chromium on PATH
and a Korean font.
"""

import argparse
import io
import shutil
import tempfile
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd
import scipy.sparse as sp
from PIL import Image
from playwright.sync_api import sync_playwright
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import SplineTransformer

from sktopic import DMR, LDA, LSA, AuthorTopic, Corpus, CorpusVectorizer
from sktopic.inspection import (
    AuthorTopicDisplay,
    ConvergenceDisplay,
    EffectsDisplay,
    SpectrumDisplay,
    TopicMapDisplay,
    TopWordsDisplay,
    save_report,
)

METADATA = {"sotu": ["party", "year"], "korean-petitions": ["category", "date"]}


def load(folder: Path) -> tuple[Corpus, pd.DataFrame]:
    frame = pd.read_csv(folder / "documents.csv")
    if "date" in frame:
        frame["date"] = pd.to_datetime(frame["date"])
    if (folder / "texts.jsonl.gz").exists():
        frame["text"] = pd.read_json(folder / "texts.jsonl.gz", lines=True)["text"]
    corpus = Corpus(
        sp.load_npz(folder / "counts.npz"),
        # The petitions have no authors, so their categories stand in.
        authors=frame["authors" if "authors" in frame else "category"],
        metadata=frame[METADATA[folder.name]],
        vocabulary=(folder / "vocabulary.txt").read_text("utf-8").splitlines(),
    )
    return corpus, frame


def save_png(png: bytes, path: Path) -> None:
    """Reduce to 256 colours, which makes the file about a third of the size."""
    image = Image.open(io.BytesIO(png)).convert("RGB")
    image.quantize(256, Image.Quantize.MAXCOVERAGE).save(path, optimize=True)


def save_plot(display: Any, path: Path) -> None:
    file = io.BytesIO()
    display.figure_.savefig(file, dpi=120)
    plt.close(display.figure_)
    save_png(file.getvalue(), path)


def save_screenshot(model: Any, X: Any, path: Path, search: str = "", **report_kw: Any) -> None:
    """Photograph the report, opened at the main topic of the word `search`."""
    quiet = ["background-networking", "component-update", "sync", "quic", "gpu", "lcd-text"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as driver:
        report = save_report(model, X, Path(folder, "report.html"), **report_kw)
        browser = driver.chromium.launch(
            executable_path=shutil.which("chromium"), args=[f"--disable-{name}" for name in quiet]
        )
        page = browser.new_page(viewport={"width": 1280, "height": 760}, offline=True)
        page.goto(report.path.as_uri())
        page.fill("#search", search)
        page.fill("#search", "")
        page.locator("#search").blur()
        save_png(page.screenshot(), path)


def draw_docs(corpora: Path, out: Path) -> None:
    sotu, frame = load(corpora / "sotu")
    splines = make_column_transformer((SplineTransformer(n_knots=10), ["year"]))
    vectorizer = CorpusVectorizer(
        CountVectorizer(vocabulary=list(sotu.vocabulary)),
        text="text",
        metadata=["year"],
        metadata_encoder=splines,
    )
    trends = make_pipeline(vectorizer, DMR(24, random_state=0)).fit(frame)
    title = "State of the Union, 1790–2020"
    save_screenshot(trends, frame, out / "report.png", "cuba", texts="text", title=title)
    years = range(1790, 2021, 2)
    effects = EffectsDisplay.from_estimator(trends, frame, values=years, topic=range(12))
    save_plot(effects, out / "effects.png")
    save_plot(TopicMapDisplay.from_estimator(trends), out / "map.png")
    presidents = AuthorTopic(20, random_state=0).fit(sotu)
    in_order = list(frame["authors"].unique()[-24:])
    save_plot(AuthorTopicDisplay.from_estimator(presidents, authors=in_order), out / "authors.png")
    petitions, _ = load(corpora / "korean-petitions")
    korean = LDA(20, random_state=0).fit(petitions)
    save_plot(TopWordsDisplay.from_estimator(korean, topic=range(10), n_words=8), out / "words.png")


def draw_gallery(folder: Path, n_topics: int, out: Path) -> None:
    corpus, frame = load(folder)
    label, number = METADATA[folder.name]
    tfidf = Corpus(TfidfTransformer().fit_transform(corpus.dtm), vocabulary=corpus.vocabulary)
    lsa = LSA(n_topics).fit(tfidf)
    dmr = DMR(n_topics, random_state=0).fit(corpus)
    authors = AuthorTopic(n_topics, random_state=0).fit(corpus)
    commonest = list(frame[label].value_counts().index[:2])
    displays = {
        "words": TopWordsDisplay.from_estimator(dmr),
        "poles": TopWordsDisplay.from_estimator(lsa),
        "convergence": ConvergenceDisplay.from_estimator(dmr),
        "spectrum": SpectrumDisplay.from_estimator(lsa),
        "map": TopicMapDisplay.from_estimator(dmr),
        "authors": AuthorTopicDisplay.from_estimator(authors),
        "labels": EffectsDisplay.from_estimator(dmr, corpus, label),
        "curves": EffectsDisplay.from_estimator(dmr, corpus, number),
        "contrast": EffectsDisplay.from_estimator(
            dmr, corpus, label, values=commonest, kind="difference"
        ),
    }
    for name, display in displays.items():
        save_plot(display, out / f"{folder.name}-{n_topics}-{name}.png")
    for model, X in [(dmr, corpus), (authors, corpus), (lsa, tfidf)]:
        path = out / f"{folder.name}-{n_topics}-report-{type(model).__name__}.png"
        save_screenshot(model, X, path, texts=frame.get("text"))


def main() -> None:
    parser = argparse.ArgumentParser(description="Redraw the pictures in docs/images.")
    parser.add_argument("corpora", type=Path)
    parser.add_argument("--out", type=Path)
    parser.add_argument("--gallery", type=int, nargs="+", metavar="K")
    arguments = parser.parse_args()
    if arguments.gallery and not arguments.out:
        parser.error("--gallery needs --out")
    out = arguments.out or Path(__file__).parents[1] / "docs" / "images"
    out.mkdir(parents=True, exist_ok=True)
    plt.switch_backend("Agg")
    if not arguments.gallery:
        draw_docs(arguments.corpora, out)
    for n_topics in arguments.gallery or ():
        for name in METADATA:
            draw_gallery(arguments.corpora / name, n_topics, out)


if __name__ == "__main__":
    main()

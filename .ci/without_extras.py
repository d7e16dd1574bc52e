"""Check an install with no extras: its data files are there, and a missing extra names itself."""

from collections.abc import Callable
from importlib import import_module
from importlib.resources import files

from sktopic import LDA
from sktopic.datasets import make_topic_corpus
from sktopic.inspection import TopWordsDisplay, save_report


def check_asks_for(extra: str, action: Callable[[], object]) -> None:
    try:
        action()
    except ModuleNotFoundError as error:
        assert f"[{extra}]" in str(error), error
    else:
        raise AssertionError(f"expected to be asked for the {extra} extra")


package = files("sktopic")
assert "site-packages" in str(package), package
for name in "py.typed", "inspection/_report/assets/report.js":
    assert package.joinpath(name).is_file(), name

corpus, _ = make_topic_corpus(50, 40, 3, random_state=0)
model = LDA(3, max_iter=10).fit(corpus)
check_asks_for("plot", lambda: TopWordsDisplay.from_estimator(model))
check_asks_for("report", lambda: save_report(model, corpus, "report.html"))
check_asks_for("dask", lambda: import_module("sktopic.distributed"))

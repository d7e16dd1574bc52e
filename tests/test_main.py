import re
import sys

import pytest

from sktopic.__main__ import main


@pytest.mark.slow
def test_the_tour_shows_all_four_models_and_writes_a_report(tmp_path, capsys):
    main(["--report", str(tmp_path / "report.html")])
    output = capsys.readouterr().out
    rows = dict(re.findall(r"^  alpha=(\S+)((?: +\d+){3})$", output, re.MULTILINE))
    perplexities = {
        (k, alpha): int(value)
        for alpha, row in rows.items()
        for k, value in zip(("10", "20", "40"), row.split(), strict=True)
    }
    best = re.search(r"best, K=(\d+) and alpha=(\S+)", output).groups()
    assert len(perplexities) == 9 and perplexities[best] == min(perplexities.values())
    assert len(re.findall(r"^ +\d+  (?:\w+ ){7}\w+$", output, re.MULTILINE)) == int(best[0])
    authors, metadata, query = re.split(r"\n(?:AuthorTopic|DMR|LSA):", output)[1:]
    assert "scipy.stats" in authors and "sklearn" in metadata and "scipy.signal." in query
    assert "Topics of the docstrings" in (tmp_path / "report.html").read_text("utf-8")


def test_a_report_that_cannot_be_written_is_refused_before_any_fit(tmp_path, capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "jinja2", None)
    for path, cause in {tmp_path / "no" / "a.html": "folder", tmp_path / "a.html": "extra"}.items():
        with pytest.raises(SystemExit):
            main(["--report", str(path)])
        printed = capsys.readouterr()
        assert cause in printed.err and not printed.out

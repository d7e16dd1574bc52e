"""Every Python block of the README and the manual runs, page by page, in a fresh interpreter."""

import os
import re
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^ *```python\n(.*?)^ *```", re.DOTALL | re.MULTILINE)
OPTIONAL = ("gensim", "jieba", "kiwipiepy", "pyLDAvis")


def program(markdown):
    """The Python blocks, each on the lines that it has in the page, so tracebacks point there."""
    code = ""
    for block in BLOCK.finditer(markdown):
        code += "\n" * (markdown.count("\n", 0, block.start(1)) - code.count("\n"))
        code += textwrap.dedent(block[1])
    return code


def pages():
    for path in [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]:
        if code := program(path.read_text("utf-8")):
            needed = [name for name in OPTIONAL if re.search(rf"(import|from) {name}\b", code)]
            missing = [name for name in needed if find_spec(name) is None]
            marks = [pytest.mark.docs_extra] if needed else []
            marks.append(pytest.mark.skipif(bool(missing), reason=f"needs {missing}"))
            yield pytest.param(code, id=path.name, marks=marks)


def test_blocks_keep_their_line_numbers():
    page = "text\n```python\na = 1\n```\n```sh\nls\n```\n- item\n  ```python\n  b = 2\n  ```\n"
    assert program(page).splitlines() == ["", "", "a = 1", *[""] * 6, "b = 2"]


@pytest.mark.parametrize("code", list(pages()))
def test_page_runs(code, tmp_path):
    result = subprocess.run(
        [sys.executable, "-X", "utf8", "-c", code],
        cwd=tmp_path,
        env={**os.environ, "MPLBACKEND": "Agg"},
        capture_output=True,
        encoding="utf-8",
    )
    assert result.returncode == 0, result.stderr

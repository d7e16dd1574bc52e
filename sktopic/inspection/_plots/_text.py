"""Draw users' words as they were typed, in any script."""

from bisect import bisect_right
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from itertools import accumulate
from typing import Any
from unicodedata import east_asian_width

lazy from matplotlib import rcParams
lazy from matplotlib.font_manager import (
    FontProperties,
    findfont,
    findSystemFonts,
    fontManager,
    get_font,
)


def as_typed(texts: Iterable[Any]) -> dict[str, Any]:
    """Properties for matplotlib text: no mathematics, and fonts that have these characters."""
    families = list(rcParams["font.family"])
    missing = {ord(character) for text in texts for character in str(text) if character.strip()}
    for family in families:
        missing -= _covered(family, missing)
    while missing:
        coverage = {family: _covered(family, missing) for family in _installed_families()}
        best = max(coverage, key=lambda family: len(coverage[family]))
        if not coverage[best]:
            break  # matplotlib warns of each character that it cannot draw
        families.append(best)
        missing -= coverage[best]
    return {"fontfamily": families, "parse_math": False, "usetex": False}


def _covered(family: str, code_points: set[int]) -> set[int]:
    font = get_font(findfont(FontProperties(family=[family])))
    return {code_point for code_point in code_points if font.get_char_index(code_point)}


@cache
def _installed_families() -> list[str]:
    """Names of the machine's regular fonts, plain sans-serif ones first."""
    # matplotlib lists fonts once and for all, so it misses one installed to mend a plot.
    for path in sorted(set(findSystemFonts()) - {font.fname for font in fontManager.ttflist}):
        with suppress(OSError, RuntimeError):  # such as a font of bitmaps
            fontManager.addfont(path)
    names = {
        font.name
        for font in fontManager.ttflist
        if (font.style, font.weight) == ("normal", 400)
        # That font has a placeholder for every character.
        if "lastresort" not in font.name.replace(" ", "").lower()
    }
    return sorted(names, key=lambda name: ("Sans" not in name, "Mono" in name, name))


def shorten(text: Any, width: int) -> str:
    """`text` on one line, no wider than `width` Latin letters. A list loses whole words."""
    line = " ".join(str(text).split())
    ends = list(accumulate(1.7 if east_asian_width(letter) == "W" else 1 for letter in line))
    if not line or ends[-1] <= width:
        return line
    kept = line[: bisect_right(ends, width - 1)]
    whole_words = line[: len(kept) + 2].rpartition(", ")[0]
    return whole_words if len(whole_words) > len(kept) / 2 else kept + "…"


def numbered(topic: int, caption: str, width: int = 42) -> str:
    """A topic's number and caption on one line."""
    return shorten(f"{topic}: {caption}" if caption else f"Topic {topic}", width)

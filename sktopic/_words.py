"""Token patterns that hold for every script.

scikit-learn's default, two or more of ``\\w``, drops the many one-character words of Korean and
Chinese, and cuts Hindi and Thai words at each vowel sign, since ``\\w`` has no combining marks.
"""

import re
import unicodedata
from functools import cache
from itertools import chain, groupby

# Indic and South-East Asian scripts, kana, Han and Hangul: one character can be a whole word.
_SYLLABIC = (
    r"\u0900-\u109f\u1100-\u11ff\u1780-\u17ff\u3040-\ud7ff\uf900-\ufaff\U00020000-\U0003ffff"
)
# Longer than the words of Chinese and Japanese, or of Thai, Lao, Burmese and Khmer.
_UNSPACED_RUN = r"[\u3040-\u30ff\u3400-\u9fff]{8,}|[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff]{24,}"


def word_pattern(*, single_letters: bool) -> str:
    """Match words with their marks; without `single_letters`, skip the likes of "a" and "7"."""
    # Persian and Indic words hold zero-width joiners. The look-ahead spares Latin text a search
    # through the marks at the end of each word, which would double the time.
    marked = rf"(?=[^\x00-\u02ff])[\u200c\u200d]?[\w{_combining_marks()}]+"
    start = r"\w+" if single_letters else rf"\w(?:\w+|{marked}|(?<=[{_SYLLABIC}]))"
    return rf"{start}(?:{marked})*"


def lacks_spaces(text: str) -> bool:
    """Tell whether much of `text` runs on in a script that does not separate its words."""
    return sum(map(len, re.findall(_UNSPACED_RUN, text))) > len(text) / 3


@cache
def _combining_marks() -> str:
    ranges = []
    planes_with_marks = map(chr, chain(range(0x20000), range(0xE0000, 0xE1000)))
    for is_mark, run in groupby(planes_with_marks, lambda c: unicodedata.category(c)[0] == "M"):
        if is_mark:
            marks = list(run)
            ranges.append(f"{marks[0]}-{marks[-1]}")
    return "".join(ranges)

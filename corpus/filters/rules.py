"""Rules that judge one caption at a time. Each takes memes' boxes and says which of them to drop."""

from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from ..schema import captions, lowers, uppers

Rule = Callable[[pa.ChunkedArray], Any]
KEPT = -1

# Short English captions often look a little more like another language, so that must be far likelier.
_FOREIGN_ODDS = 5


def first_broken(rules: Mapping[str, Rule], boxes: pa.ChunkedArray) -> NDArray[np.int8]:
    """For each meme, the position of the first rule that drops it, or `KEPT`."""
    broken = np.full(len(boxes), KEPT, np.int8)
    for position, rule in enumerate(rules.values()):
        if len(left := np.flatnonzero(broken == KEPT)):
            broken[left[np.asarray(rule(boxes.take(left)), bool)]] = position
    return broken


def no_caption(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.is_null(boxes)


def not_ascii(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.invert(pc.string_is_ascii(captions(boxes)))


def matches(pattern: str, boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.match_substring_regex(pc.utf8_lower(captions(boxes)), pattern)


def lacks_upper_or_lower(boxes: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.or_(pc.equal(uppers(boxes), ""), pc.equal(lowers(boxes), "")).fill_null(True)


def not_english(boxes: pa.ChunkedArray) -> list[bool]:
    from lingua import Language

    verdicts = []
    for caption in captions(boxes).to_pylist():
        ranked = _detector().compute_language_confidence_values(caption[:500])
        english = next(result.value for result in ranked if result.language == Language.ENGLISH)
        verdicts.append(ranked[0].value > _FOREIGN_ODDS * english)
    return verdicts


@cache
def _detector() -> Any:
    from lingua import Language, LanguageDetectorBuilder

    # More Latin-script languages would cost memory and speed, and each resembles one of these.
    latin = [
        Language.ENGLISH, Language.SPANISH, Language.PORTUGUESE, Language.FRENCH, Language.GERMAN,
        Language.ITALIAN, Language.DUTCH, Language.SWEDISH, Language.POLISH, Language.TURKISH,
        Language.INDONESIAN, Language.FINNISH,
    ]  # fmt: skip
    others = Language.all() - Language.all_with_latin_script()
    return LanguageDetectorBuilder.from_languages(*latin, *others).build()

"""Drops captions that are clearly in another language."""

from functools import cache
from typing import Any

from . import Captions

SURVIVORS = "in English"
# Short English captions often look a little more like another language, so that must be far likelier.
_FOREIGN_ODDS = 5


def drops(captions: Captions) -> list[bool]:
    from lingua import Language

    verdicts = []
    for caption in captions.text.to_pylist():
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

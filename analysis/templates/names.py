"""Names a template after what its memes have in common."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from itertools import count
from pathlib import PurePosixPath

_WORDS_IN_A_PHRASE = (5, 4, 3)
_FEWEST_MEMES = 3
_LONGEST = 60


def common_name(paths: Sequence[str], captions: Sequence[str], all_folders: Counter[str]) -> str | None:
    """Returns the name of the folder that holds them and little else, or else a phrase that most of them repeat."""
    [(folder, held)] = Counter(map(folder_of, paths)).most_common(1)
    if folder and held > max(len(paths), all_folders[folder]) / 2:
        return PurePosixPath(folder).name[:_LONGEST]
    for length in _WORDS_IN_A_PHRASE:
        phrases = Counter(phrase for caption in captions for phrase in dict.fromkeys(_phrases(caption, length)))
        for phrase, memes in phrases.most_common(1):
            if memes >= _FEWEST_MEMES and memes > len(captions) / 2:
                return phrase[:_LONGEST]
    return None


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def free_name(wanted: str | None, taken: Collection[str]) -> str:
    """Returns the name, with a number if it is among the `taken`, which are in lower case."""
    if wanted and wanted.casefold() not in taken:
        return wanted
    numbered = (f"{wanted or 'template'}-{number}" for number in count(2 if wanted else 1))
    return next(name for name in numbered if name.casefold() not in taken)


def _phrases(caption: str, length: int) -> Iterator[str]:
    words = re.findall(r"\w+", caption.casefold().replace("'", ""))
    return ("-".join(words[start : start + length]) for start in range(len(words) - length + 1))

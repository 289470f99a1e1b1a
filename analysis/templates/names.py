"""Names a template after what its memes have in common."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import PurePosixPath

_WORDS_IN_A_PHRASE = (5, 4, 3)
_FEWEST_MEMES = 3
_LONGEST = 60
_NOT_IN_A_FILE_NAME = re.compile(r'[/\\:*?"<>|\x00-\x1f\ud800-\udfff]|^[.]')


def common_name(paths: Sequence[str], captions: Sequence[str], all_folders: Counter[str]) -> str | None:
    """Returns the name of the folder that holds them and little else, or else a phrase that most of them repeat."""
    [(folder, held)] = Counter(map(folder_of, paths)).most_common(1)
    if folder and held > max(len(paths), all_folders[folder]) / 2:
        return file_stem(PurePosixPath(folder).name)
    for length in _WORDS_IN_A_PHRASE:
        phrases = Counter(phrase for caption in captions for phrase in dict.fromkeys(_phrases(caption, length)))
        for phrase, memes in phrases.most_common(1):
            if memes >= _FEWEST_MEMES and memes > len(captions) / 2:
                return file_stem(phrase)
    return None


def folder_of(path: str) -> str:
    return path.rpartition("/")[0]


def file_stem(name: str) -> str:
    """Returns the name as any system's files can have it."""
    return _NOT_IN_A_FILE_NAME.sub("_", name)[:_LONGEST]


class Names:
    """Gives out names, of which no two differ only in case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._taken = {name.casefold() for name in taken}
        self._numbers: Counter[str] = Counter()

    def take(self, wanted: str | None) -> str:
        """Returns the name, with a number if it is taken. Without one, it returns `template-1`, and so on."""
        stem = wanted or "template"
        name = wanted
        while not name or name.casefold() in self._taken:
            self._numbers[stem] += 1
            name = f"{stem}-{self._numbers[stem] + bool(wanted)}"
        self._taken.add(name.casefold())
        return name


def _phrases(caption: str, length: int) -> Iterator[str]:
    words = re.findall(r"\w+", caption.casefold().replace("'", ""))
    return ("-".join(words[start : start + length]) for start in range(len(words) - length + 1))

"""Captions that are wholly or mostly the same, found through an index of their fragments."""

from collections.abc import Callable, Iterable, Sequence

from .text import found_in

_SHORTEST = 16
_FRAGMENT = 10
_STRIDE = 4
_MOST_PER_FRAGMENT = 30
_MOST_PER_TEXT = 60
_LONGEST_COMPARED = 500
_MOSTLY = 0.8


def same_texts(texts: Sequence[str], queries: Iterable[int]) -> dict[int, list[int]]:
    """Maps each queried position in `texts` (as `letters`) to those mostly the same. Stock phrases are too short."""
    found: dict[int, list[int]] = {}
    holders: dict[str, list[int]] = {}
    for place, text in enumerate(texts):
        for fragment in _fragments(text, _STRIDE):
            known = holders.setdefault(fragment, [])
            if len(known) < _MOST_PER_FRAGMENT:
                known.append(place)
    for query in queries:
        postings = sorted((holders.get(fragment, []) for fragment in _fragments(texts[query], 1)), key=len)
        others = list(dict.fromkeys(place for places in postings for place in places if place != query))
        same = [place for place in others[:_MOST_PER_TEXT] if _is_mostly_same(texts[query], texts[place])]
        if same:
            found[query] = same
    return found


def unlike(own: int, others: Iterable[int], are_alike: Callable[[int, int], bool], most: int) -> list[int]:
    """Returns up to `most` of the other images, which look neither like our own nor like each other."""
    chosen = [own]
    for other in others:
        if len(chosen) <= most and not any(are_alike(other, each) for each in chosen):
            chosen.append(other)
    return chosen[1:]


def _fragments(text: str, stride: int) -> list[str]:
    if len(text) < _SHORTEST:
        return []
    starts = range(0, min(len(text), _LONGEST_COMPARED) - _FRAGMENT + 1, stride)
    return list(dict.fromkeys(text[start : start + _FRAGMENT] for start in starts))


def _is_mostly_same(first: str, second: str) -> bool:
    """Tells whether the shorter stands in the longer, but for a few words, and is at least half as long."""
    shorter, longer = sorted((first[:_LONGEST_COMPARED], second[:_LONGEST_COMPARED]), key=len)
    return 2 * len(shorter) >= len(longer) and found_in(shorter, longer) >= _MOSTLY

"""Which columns of a best-worst file hold what. A row may hold several tuples."""

import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

from ...storage.errors import InputError, quoted, some_of, suggest
from ...storage.tables import match_columns, normalize_header
from .numbering import numbers_of, stem_of

SINGLE = {
    "annotator": ("annotator", "annotator_id", "worker_id", "worker", "prolific_pid", "participant", "participant_id",
                  "uuid", "subject", "subject_id", "rater", "respondent", "user", "user_id"),
    "assignment": ("assignment", "assignment_id"),
    "status": ("assignment_status",),
    "reject": ("reject", "rejected"),
    "seconds": ("work_time_in_seconds", "seconds"),
    "seconds_per_question": ("seconds_per_question",),
    "failed_check": ("failed_check",),
    "adaptive": ("adaptive",),
    "simulated": ("simulated",),
}  # fmt: skip
_BEST, _WORST = (
    re.compile(rf"(?:(?<![a-zA-Z])|(?<=[a-z])(?=[A-Z]))(?i:{words})(?![a-z])") for words in ("best|most", "worst|least")
)
_MOST_OFFERED = 6
_ENDINGS = ("", "item", "id", "choice", "option", "word", "position", "meme", "humorous", "funny")
# The usual stems of numbered columns, the most telling first.
_STEMS = {
    "best": [word + ending for word in ("best", "most", "funniest") for ending in _ENDINGS],
    "worst": [word + ending for word in ("worst", "least") for ending in _ENDINGS],
    "understanding": ["understanding", "understood", "understand"],
    "anchor": ["anchor", "anchors", "humoranchor"],
    "item": [
        "item",
        "itemid",
        "memeid",
        "id",
        "meme",
        "option",
        "choice",
        "alternative",
        "stimulus",
        "word",
        "text",
        "",
    ],
}


@dataclass(frozen=True)
class TupleColumns:
    items: list[str]
    best: str
    worst: str
    understanding: list[str]
    anchors: list[list[str]]


@dataclass(frozen=True)
class Layout:
    tuples: list[TupleColumns]
    single: dict[str, str]
    unused: list[str]
    items_were_listed: bool
    """Whether the user named each item column, in order."""

    @property
    def questions(self) -> int:
        """How many questions a row answers. The paper's task has 27."""
        return sum(1 + len(each.understanding) + len(each.anchors) for each in self.tuples)


def expected_headers(chosen: Mapping[str, str]) -> list[str]:
    numbered = [f"{stem}{number}" for stem in _STEMS["item"][:-1] for number in (1, 2)]
    named = [header for value in chosen.values() for header in value.split(",")]
    return [*_STEMS["best"], *_STEMS["worst"], *numbered, *named, *(name for each in SINGLE.values() for name in each)]


def find_layout(headers: Sequence[str], chosen: Mapping[str, str], file: str) -> Layout:
    chosen = dict(chosen)
    numbered = sorted((field for field in chosen if re.fullmatch(r"item\d+", field)), key=numbers_of)
    if numbered:
        chosen["item"] = ",".join(chosen.pop(field) for field in numbered)
    for field in chosen.keys() - SINGLE.keys() - _STEMS.keys():
        raise InputError(f"--column names the unknown field {field!r}. {suggest(field, [*SINGLE, *_STEMS])}")
    single = match_columns(headers, SINGLE, {field: chosen[field] for field in chosen.keys() & SINGLE}, file)
    found = {field: _named(chosen[field], headers, file) for field in _STEMS if field in chosen}

    def free() -> list[str]:
        used = {*single.values(), *(header for each in found.values() for header in each)}
        return [header for header in headers if header not in used]

    for field in [field for field in _STEMS if field not in found]:
        found[field] = _usual(field, free())
        if field == "worst" and not (found["best"] and found["worst"]):
            found |= _paired(headers, found["best"], found["worst"], file)
    for field in ("best", "worst", "item"):
        if not found[field]:
            raise _which_columns(field, headers, free(), file)
    return Layout(_tuples(found, file), single, free(), items_were_listed="*" not in chosen.get("item", "*"))


def has_item_columns(headers: Sequence[str]) -> bool:
    return not _families(headers, least=2).keys().isdisjoint(_STEMS["item"])


def _paired(headers: Sequence[str], best: list[str], worst: list[str], file: str) -> dict[str, list[str]]:
    """Finds headers that differ only in a word for best and one for worst: `Most_Related` and `Least_Related`."""
    sides = [
        {normalize_header(word.sub("0", header)): header for header in named or headers if word.search(header)}
        for word, named in ((_BEST, best), (_WORST, worst))
    ]
    opposite = {header: sides[1][key] for key, header in sides[0].items() if key in sides[1]}
    questions = list(_families(list(opposite)).values())
    if len(questions) > 1:
        options = (_option("best", each) + " " + _option("worst", [opposite[h] for h in each]) for each in questions)
        raise InputError("\n".join([f"{file} answers several questions. Choose one:", *list(options)[:_MOST_OFFERED]]))
    return {"best": questions[0], "worst": [opposite[header] for header in questions[0]]} if questions else {}


def _which_columns(field: str, headers: Sequence[str], free: Sequence[str], file: str) -> InputError:
    likely = list(_families(free, least=2).values()) if field == "item" else []
    if likely:
        likely.sort(key=lambda family: not family[0].startswith("Input."))
        options = [_option("item", family) for family in likely[:_MOST_OFFERED]]
        return InputError("\n".join([f"Cannot tell which columns of {file} hold the items. Likely are:", *options]))
    elsewhere = " If the tuples are in another file, name it with --tuples." if field == "item" else ""
    return InputError(
        f"Cannot tell which of {some_of(headers, 12)} holds the {field} in {file}. "
        f"Use --column {field}=HEADER, with commas between several or * for a number.{elsewhere}"
    )


def _option(field: str, headers: Sequence[str]) -> str:
    patterns = dict.fromkeys(re.sub(r"\d+", "*", header) if len(headers) > 1 else header for header in headers)
    value = f"{field}={','.join(patterns)}"
    return f"--column {shlex.quote(value) if value.isprintable() else quoted(value)}"


def _named(value: str, headers: Sequence[str], file: str) -> list[str]:
    """Returns the headers that `value` lists, with commas between them. A * stands for numbers or a letter."""
    named = []
    for name in [value] if value in headers else filter(None, map(str.strip, value.split(","))):
        pattern = re.compile(r"(\d+|[a-z])".join(map(normalize_header, name.split("*"))))
        matches = [name] if name in headers else [each for each in headers if pattern.fullmatch(normalize_header(each))]
        if not matches:
            raise InputError(f"{file} has no column {name!r}. {suggest(name, headers)}")
        named += sorted(matches, key=numbers_of)
    return named


def _families(headers: Sequence[str], least: int = 1) -> dict[str, list[str]]:
    """Returns the headers by their stem, where at least so many share it."""
    families: dict[str, list[str]] = {}
    for header in sorted(headers, key=numbers_of):
        families.setdefault(stem_of(header), []).append(header)
    return {stem: family for stem, family in families.items() if len(family) >= least}


def _usual(field: str, headers: Sequence[str]) -> list[str]:
    families = _families(headers, least=2 if field == "item" else 1)
    usual = next((families[stem] for stem in _STEMS[field] if stem in families), [])
    return usual or (next(iter(families.values())) if field == "item" and len(families) == 1 else [])


def _tuples(found: Mapping[str, list[str]], file: str) -> list[TupleColumns]:
    count = len(found["best"])
    items = found["item"]
    understanding = found["understanding"]
    size = len(items) // count
    anchors = _anchors_by_item(found["anchor"], len(items))
    if (
        len(found["worst"]) != count
        or len(items) % count
        or len(understanding) not in (0, len(items))
        or len(anchors) not in (0, len(items))
    ):
        counts = "; ".join(f"{field}: {some_of(headers, 4)}" for field, headers in found.items() if headers)
        raise InputError(f"The columns of {file} do not divide into tuples ({counts}). Name them with --column.")
    spans = [slice(start, start + size) for start in range(0, len(items), size)]
    return [
        TupleColumns(items[span], best, worst, understanding[span], anchors[span])
        for span, best, worst in zip(spans, found["best"], found["worst"], strict=True)
    ]


def _anchors_by_item(headers: list[str], items: int) -> list[list[str]]:
    """Splits the headers by all but their last number, since MTurk omits boxes that nobody filled. Else evenly."""
    by_item = [list(same) for _, same in groupby(headers, lambda header: numbers_of(header)[0][:-1])]
    if len(by_item) == items or not headers:
        return by_item
    each = len(headers) // items
    return [headers] if len(headers) % items else [headers[at : at + each] for at in range(0, len(headers), each)]

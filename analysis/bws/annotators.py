"""Each annotator's agreement with the others, and the signs of carelessness."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from .judgments import Floats, Judgments, outcomes, per_item
from .scores import ratio
from .splits import implied_gaps

_DEVIATIONS = 3
_FEWEST_ANNOTATORS = 5
_FEWEST_ANCHORS = 6
_STOP_WORDS = frozenset(
    "a am an and are as at be been but by did do does for from had has have he her him his i if in into is it it's its "  # noqa: SIM905
    "me my of on or our she so than that the their them then there these they this those to us was we were when will "
    "with you your".split()
)


@dataclass(frozen=True)
class Annotator:
    annotator: str
    judgments: int
    agreement: float | None
    """The share of their implied pairs that the other annotators' scores order the same way."""
    stop_words: float | None
    """The share of their anchors that are words such as "the"."""
    flags: list[str]


def review_annotators(judgments: Judgments) -> list[Annotator]:
    """Returns the agreement and warning signs of each named annotator, least agreeing first."""
    people = len(judgments.annotators)

    def per_person(values: np.ndarray) -> Floats:
        return per_item(judgments.annotator, people, values.reshape(len(judgments), -1).sum(axis=1))

    gaps = implied_gaps(judgments, _others_scores(judgments))
    agreeing = (gaps > 0).sum(axis=1)
    pairs = (np.abs(gaps) > 0).sum(axis=1)
    agreement = ratio(per_person(agreeing), per_person(pairs))
    counts = per_person(np.ones(len(judgments)))
    anchors = per_person(np.vectorize(lambda words: len(words or ()), [int])(judgments.anchors))
    stops = per_person(
        np.vectorize(lambda words: sum(map(_STOP_WORDS.__contains__, words or ())), [int])(judgments.anchors)
    )
    stop_words = ratio(stops, anchors)
    signs = {
        "agrees far less than the others": _is_outlier(agreement, per_person(pairs > 0), ratio(agreeing, pairs)),
        "anchors are mostly stop words": (stop_words > 0.5) & (anchors >= _FEWEST_ANCHORS),
        "failed an attention check": per_person(judgments.failed_check) > 0,
    }
    return [
        Annotator(
            judgments.annotators[person],
            int(counts[person]),
            number_or_none(agreement[person]),
            number_or_none(stop_words[person]),
            [sign for sign, flagged in signs.items() if flagged[person]],
        )
        for person in np.argsort(agreement, kind="stable")
    ]


def number_or_none(value: float) -> float | None:
    return None if np.isnan(value) else float(value)


def _others_scores(judgments: Judgments) -> Floats:
    """Scores each item shown without that annotator's answers, since they would agree with themselves."""
    looks = pd.DataFrame(
        {
            "item": judgments.shown.ravel(),
            "person": np.repeat(judgments.annotator, judgments.shown.shape[1]),
            "net": outcomes(judgments).ravel(),
            "shown": 1.0,
        }
    )
    everyone, own = (looks.groupby(keys)[["net", "shown"]].transform("sum") for keys in (["item"], ["item", "person"]))
    net, shown = (everyone - own).to_numpy().T
    return ratio(net, shown).reshape(judgments.shown.shape)


def _is_outlier(agreement: Floats, judgments: Floats, each_judgment: Floats) -> np.ndarray:
    """Flags agreement far below the median, allowing for the annotators' spread and for luck in few judgments."""
    known = agreement[~np.isnan(agreement)]
    if len(known) < _FEWEST_ANNOTATORS:
        return np.zeros(len(agreement), bool)
    median = np.median(known)
    luck = ratio(np.full(len(agreement), np.nanvar(each_judgment)), judgments)
    between = max(0, (1.4826 * np.median(np.abs(known - median))) ** 2 - np.nanmedian(luck))
    is_low: np.ndarray = agreement < median - _DEVIATIONS * np.sqrt(between + luck)
    return is_low

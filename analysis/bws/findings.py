"""The whole analysis: the paper's figures, each beside chance, and a verdict."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ...storage.errors import InputError
from .adaptive import tails
from .annotators import Annotator, number_or_none, review_annotators
from .chance import ALPHA, Dispersion, Reliability, Shuffler, p_value, reliability
from .judgments import Flags, Judgments
from .rules import PostProcessed, Rules, post_process
from .scores import Tally, ratio, score
from .splits import GAP_BIN, Split, Splitter, measure

_SPLITS_PER_BATCH = 10
_TOO_MANY_TO_BE_ALIKE = 30


@dataclass(frozen=True)
class Curve:
    """Agreement in each bin of the score gap."""

    agreement: list[float | None]
    pairs: list[float]


@dataclass(frozen=True, kw_only=True)
class Findings:
    """What `analyze` finds. Names ending in `_chance` are of shuffled answers. A figure that cannot be had is None."""

    judgments: int
    sizes: dict[str, int]
    left_out: dict[str, int]
    split_half: dict[str, float | None]
    kept: dict[str, float | None]
    agreement_at_gap_1: dict[str, float | None]
    p_value: float
    better_than_chance: bool
    reliability: Reliability | None
    reliable: bool
    more_judgments: int | None
    """How many more the wanted reliability would take."""
    verdict: str
    adaptive: bool
    rules: Rules
    annotators: list[Annotator]
    curves: dict[str, Curve]
    grids: dict[str, list[list[float]]]


@dataclass(frozen=True)
class Repeats:
    """The random splits and shuffles, in numbered batches. Calling it runs one, with the same result anywhere."""

    judgments: Judgments
    items: Flags
    rules: Rules

    @property
    def batches(self) -> range:
        return range(-(-self.rules.splits // _SPLITS_PER_BATCH))

    def __call__(self, batch: int) -> "Batch":
        judgments = self.judgments
        rules = self.rules
        rng = np.random.default_rng([rules.seed, batch])
        splitter = Splitter(judgments)
        shuffler = Shuffler(judgments)
        tally = Tally(judgments)
        real = []
        shuffled = []
        for _ in range(batch, rules.splits, len(self.batches)):
            halves = splitter.by_task(rng), splitter.within_tuples(rng) if splitter.has_repeats else None
            real.append(measure(tally, self.items, rules.threshold, *halves))
            shuffled.append(measure(Tally(shuffler.shuffled(rng)), self.items, rules.threshold, *halves))
        dispersion = Dispersion(judgments, self.items)
        by_chance = [dispersion.by_chance(rng) for _ in range(batch, rules.shuffles, len(self.batches))]
        return Batch(real, shuffled, by_chance)


@dataclass(frozen=True)
class Batch:
    """The results of one batch of `Repeats`."""

    real: list[Split]
    shuffled: list[Split]
    dispersions: list[float]


def analyze(judgments: Judgments, rules: Rules | None = None) -> Findings:
    """Post-processes as the paper does, measures agreement and reliability, and tests them against chance.

    Args:
        judgments: The raw judgments.
        rules: The settings, by default `Rules()`.

    >>> analyze(read_judgments("judgments.csv"), Rules(min_annotators=1, splits=10)).sizes["raw"]
    12
    """
    return analyze_with(judgments, rules or Rules(), lambda repeats: map(repeats, repeats.batches))[0]


def analyze_with(
    raw: Judgments, rules: Rules, run: Callable[[Repeats], Iterable[Batch]]
) -> tuple[Findings, pd.DataFrame]:
    """Returns the findings, and the kept items' scores and labels. `run` gives each batch's results, in order."""
    _require_order_shown(raw)
    processed = post_process(raw, rules)
    judgments = processed.judgments
    items = processed.kept
    adaptive = bool(judgments.adaptive.any() and not judgments.adaptive.all())
    if adaptive:
        # Later tuples, and so an item's number of annotators, depend on earlier answers. A shuffle cannot mimic that.
        judgments = judgments[~judgments.adaptive]
        items = processed.english & np.isin(np.arange(len(items)), judgments.shown)
    batches = list(run(Repeats(judgments, items, rules)))
    real = [s for batch in batches for s in batch.real]
    shuffled = [s for batch in batches for s in batch.shuffled]
    figures = _figures(real) | {f"{name}_chance": value for name, value in _figures(shuffled).items()}
    curves = _curves(real) | {f"{name}_chance": curve for name, curve in _curves(shuffled).items()}
    p = p_value(Dispersion(judgments, items).observed, [value for batch in batches for value in batch.dispersions])
    measured = reliability(judgments, items)
    has_signal = p <= ALPHA
    more = measured.judgments_for(rules.reliability, len(judgments)) if measured and has_signal else None
    scores = _labelled_scores(processed, rules, adaptive)
    findings = Findings(
        judgments=len(raw),
        sizes={
            "raw": len(raw.items),
            "post_processed": len(scores),
            "more_than_min_annotators": int((processed.kept & (processed.annotators > rules.min_annotators)).sum()),
            "refined": int(scores["label"].count()),
        },
        left_out=processed.left_out,
        split_half={name: value for name, value in figures.items() if not name.startswith("kept")},
        kept={name: figures[f"kept_{name}".replace("_paper", "")] for name in curves},
        agreement_at_gap_1={name: curve.agreement[int(1 / GAP_BIN)] for name, curve in curves.items()},
        p_value=p,
        better_than_chance=has_signal,
        reliability=measured,
        reliable=more == 0,
        more_judgments=more,
        verdict=_verdict(p, measured, more, rules.reliability, adaptive),
        adaptive=adaptive,
        rules=rules,
        annotators=review_annotators(raw),
        curves=curves,
        grids={
            name + suffix: np.mean([split.grids[name] for split in splits], axis=0).tolist()
            for suffix, splits in {"": real, "_chance": shuffled}.items()
            for name in splits[0].grids
        },
    )
    return findings, scores


def _require_order_shown(judgments: Judgments) -> None:
    """The test allows for a liking for positions, so it would find no signal in items that were sorted by answer."""
    if len(judgments) >= _TOO_MANY_TO_BE_ALIKE and np.ptp(judgments.best) == 0 and np.ptp(judgments.worst) == 0:
        raise InputError(
            f"In all {len(judgments):,} judgments, item {judgments.best[0] + 1} is the best and item "
            f"{judgments.worst[0] + 1} the worst, so they cannot be tested against chance. If the items were sorted "
            "by the answer, list them as they were shown, or in random order."
        )


def _figures(splits: Sequence[Split]) -> dict[str, float | None]:
    means = pd.DataFrame([split.figures for split in splits]).mean()
    return {str(name): number_or_none(mean) for name, mean in means.items()}


def _curves(splits: Sequence[Split]) -> dict[str, Curve]:
    curves = {}
    for name in splits[0].agreement:
        agreeing, pairs = np.mean([split.agreement[name] for split in splits], axis=0)
        shares = np.where(pairs >= 1, ratio(agreeing, pairs), np.nan)  # less than a pair a split is only noise
        curves[name] = Curve(list(map(number_or_none, shares)), pairs.tolist())
    return curves


def _labelled_scores(processed: PostProcessed, rules: Rules, adaptive: bool) -> pd.DataFrame:
    items = processed.judgments.items
    scores = score(processed.judgments)
    scores = scores[scores.index.isin(items[processed.english])]
    if adaptive:  # near equals were made to meet, which pulls the best items' counting scores towards 0
        low, high = tails(scores["utility"].to_numpy(), rules.tail)
    else:
        low, high = (np.flatnonzero(sign * scores["score"] >= rules.threshold) for sign in (-1, 1))
    label = np.full(len(scores), np.nan)
    label[low] = 0
    label[high] = 1
    return scores.assign(label=pd.array(label, "Int8"))[scores.index.isin(items[processed.kept])]


def _verdict(p: float, measured: Reliability | None, more: int | None, wanted: float, adaptive: bool) -> str:
    if p <= ALPHA:
        signal = f"The judgments are better than chance (p = {p:.2g})."
    else:
        signal = f"There is no evidence of signal (p = {p:.2g}, tested at {ALPHA})."
    if measured is None:
        return f"{signal} Too few items were shown twice to measure reliability."
    low, high = measured.interval
    subject = "The first round's reliability" if adaptive else "The scores' reliability"
    level = f"{subject} is {measured.value:.2f} (95% interval {low:.2f} to {high:.2f})"
    if more is None:
        return f"{signal} {level}. Nothing shows that the scores can be used, or that more judgments would help."
    if adaptive:
        return f"{signal} {level}. The adaptive rounds add to that near the cuts: see each item's standard error."
    if more:
        return f"{signal} {level}, below the {wanted:g} wanted for use. About {more:,} more judgments would reach it."
    return f"{signal} {level}, which is high enough to use: {wanted:g} was wanted."

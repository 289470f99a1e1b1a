"""The result of an experiment, and how it is put in words."""

from dataclasses import dataclass, field
from typing import Any

from ..analysis.learning.annotators import Person
from ..analysis.learning.by_class import class_lines
from ..analysis.learning.metrics import title_of
from ..analysis.learning.ordering import Ordered
from ..analysis.learning.results import LearningCurve, Results
from ..analysis.learning.scores import CONSTANT, Scores
from ..corpus.kind import Input
from ..corpus.labels import YES_OR_NO
from ..corpus.splits import Division, role_of
from ..storage.errors import quoted
from .leakage import without_which
from .searches import Search, settings_text
from .summary import Summary
from .training.defaults import is_paper_protocol
from .training.overlap import OFFICIAL, WITHOUT_COPIES, Overlap, figure_name, verdict_of

_UNGROUPED_SHARE = 0.9


@dataclass(frozen=True)
class Experiment(Results, Summary):
    name: str
    labels: str
    head: str
    memes: int
    templates: int
    left_out: dict[str, int]
    untrained: list[str]
    """The encoders in these recipes whose weights are untrained."""
    fitted: int
    """The fits that this run made. The others were finished before."""
    run: str
    simulated: bool = False
    """Whether the labels come from simulated annotators."""
    unclassified: int = 0
    """Memes with a score and no class. Fits learn from them, and are not tested on them."""
    curve: LearningCurve | None = None
    """The best recipe's accuracy against the number of memes that it learnt from."""
    classes: list[str] = field(default_factory=lambda: list(YES_OR_NO))
    splits: Division | None = None
    """The labels' splits that it followed. Without any, it made folds."""
    folds_of: list[str] = field(default_factory=list)
    """The training splits that it made its folds of."""
    train_set: str | None = None
    test_set: str | None = None
    group_by: str | None = None
    """The column whose values stayed together, in place of templates. `templates` then counts those values."""
    divided_templates: int = 0
    """How many templates those groups put in several folds."""
    by_column: str | None = None
    by: dict[str, dict[str, Scores]] = field(default_factory=dict)
    """Each recipe's scores for each value of that column, the commonest first, without copies of training memes."""
    searches: dict[str, Search] = field(default_factory=dict)
    """By recipe, if several settings were tried."""
    person: Person | None = None
    """How well one person agrees with the others on the scored memes, if the labels are several people's."""
    answers: str | None = None
    """The name of the file that the predictions came from, if they were made elsewhere, or of the question."""
    asked: str | None = None
    """For a question: which model was asked what."""
    learnt_from: int | None = None
    """The memes that fits could learn from, a part of which may have tuned them."""
    overlap: Overlap | None = None
    """What the scored split has in common with training."""
    without_copies: Results | None = None
    """If some of that split has a copy in training, the results on the rest. `models` has the official ones."""
    leaked: int | None = None
    """The tested memes with a copy or a relative in training. None until `leakage` has looked."""
    uncompared: int = 0
    """Those that it could not compare."""
    without_leaks: dict[str, Scores] = field(default_factory=dict)
    """By recipe: its scores on the tested memes that are neither."""
    weighted: bool = False
    """Whether the head weighed the memes as the labels say."""
    ordered: Ordered | None = None
    fits_in: dict[str, str] = field(default_factory=dict)
    """By recipe: the folder of its fits, which also have the predictions for memes without a class."""
    made_from: list[Input] = field(default_factory=list)
    """Empty if that was not recorded."""

    @property
    def is_grouped(self) -> bool:
        """Whether enough of its memes are known to share templates for that to count."""
        return self.group_by is None and self.templates <= _UNGROUPED_SHARE * self.memes

    @property
    def is_paper_protocol(self) -> bool:
        return is_paper_protocol(self.head, len(self.classes), follows_splits=self.splits is not None)

    @property
    def figures(self) -> dict[str, Results]:
        """The results by name, the one to trust first. Without copies there is one, and it needs no name."""
        if self.without_copies:
            return {WITHOUT_COPIES: self.without_copies, OFFICIAL: self}
        return {OFFICIAL if self.overlap and self.overlap.copies else "": self}

    @property
    def leading(self) -> Results:
        return self.without_copies or self

    @property
    def without_leaks_name(self) -> str:
        return without_which(self.leaked, self.uncompared)

    def as_dict(self) -> dict[str, Any]:
        return figure_name(self.overlap) | super().as_dict()

    def verdict_on(self, recipe: str) -> str:
        return verdict_of(self.leading.models[recipe].verdict, self.overlap)

    @property
    def method(self) -> str:
        """What the figures were measured on, in a sentence or two."""
        if self.answers:
            return self._answers_method()
        method = self._split_method(self.splits) if self.splits else self._fold_method()
        if self.test_set:
            method += f" Only memes in the set {self.test_set!r} were scored."
        if self.train_set:
            method += f" Only the {self.learnt_from:,} in the set {self.train_set!r} were learnt from."
        return method

    @property
    def finding(self) -> str:
        """What the best recipe shows, in a sentence or two."""
        best = self.leading.models[self.best]
        name = self.best
        if len(self.models) > 1:
            name += f", the best of {len(self.models)} recipes by {self.best_by},"
        caveats = []
        if self.simulated:
            caveats.append("simulated labels")
        if self.untrained:
            caveats.append("untrained weights")
        on = f" (on {' and '.join(caveats)})" if caveats else ""
        if self.overlap and self.overlap.is_all_copies:
            return f"{name} is not tested on {self.labels}{on}. {self.overlap}"
        if best.is_constant:
            return f"{name} gives every meme the same answer for {self.labels}{on}: it is {best.verdict}."
        low, high = best.interval
        memes = f"{best.memes:,} memes {WITHOUT_COPIES}" if self.without_copies else f"{self.memes:,} memes"
        finding = (
            f"{name} predicts {self.labels} {best.verdict}{on}: it is right on {best.accuracy:.1%} of {memes} "
            f"({100 * low:.1f} to {100 * high:.1f}), against {self.leading.majority:.1%} for the largest class."
        )
        if self.without_copies:
            finding += f" On the {OFFICIAL}, it is right on {self.models[self.best].accuracy:.1%}."
        return finding

    @property
    def advice_on_labels(self) -> str | None:
        """What the learning curve says. Rising to the level of chance is no sign of learning."""
        if self.curve is None:
            return None
        best = self.models[self.best]
        if best.better_than_chance:
            return self.curve.verdict
        if best.is_constant:
            return (
                "The curve cannot tell: the model gives every meme the same answer, however many it learns from. Try "
                "another --model, or --head fusion, which weighs a rare class more."
            )
        return "Nothing shows that more labels would help: with all of them, accuracy is no better than chance."

    @property
    def notes(self) -> list[str]:
        notes = []
        if self.weighted:
            notes.append("Memes with more weight taught more.")
        if self.ordered:
            notes.append(str(self.ordered))
        if self.searches:
            notes += [f"{recipe}: {search}" for recipe, search in self.searches.items()]
        elif self.models[self.best].chosen:
            notes.append(f"The head has {settings_text(self.models[self.best].chosen)}.")
        if self.person:
            notes.append(str(self.person))
        return notes

    def _answers_method(self) -> str:
        where = f" of {_listed(self.splits.tested)}" if self.splits else ""
        origin = f"The answers of {self.asked}" if self.asked else f"Predictions made elsewhere, from {self.answers!r}"
        method = f"{origin}, scored on {self.memes:,} memes{where}. What their model learnt from cannot be checked."
        return f"{method} {self.overlap}" if self.overlap else method

    def _split_method(self, splits: Division) -> str:
        tuned = _listed(splits.tuned) if splits.tuned else "a part of that"
        method = (
            f"Fitted on {_listed(splits.learnt)}, tuned on {tuned}, and scored on the {self.memes:,} memes of "
            f"{_listed(splits.tested)}."
        )
        if role_of(splits.tested[0]) != "test":
            method += " There is no labelled test split, so these are VALIDATION figures."
        return f"{method} {self.overlap}" if self.overlap else method

    def _fold_method(self) -> str:
        memes = f"{self.memes:,} memes"
        if self.folds_of:
            memes += f" of {_listed(self.folds_of)}"
        if self.group_by:
            groups = f"{self.templates:,} groups by {self.group_by!r}"
            method = f"{memes} in {groups}, each tested by a model that never saw its group."
            if self.divided_templates:
                method += f" But {self.divided_templates:,} templates are on BOTH sides, so models may recognise those."
            return method
        if self.is_grouped:
            return f"{memes} on {self.templates:,} templates, each tested by a model that never saw its template."
        how_many = "none" if self.templates == self.memes else "few"
        return (
            f"{memes} in random folds, with copies together: {how_many} are known to share a template, so look-alikes "
            "may be on both sides. The identify command groups them."
        )

    def _table_of_scores(self, results: Results) -> list[str]:
        width = max(map(len, [*self.models, "recipe"]))
        has_verdicts = results is self.leading
        lines = [f"{'recipe':<{width}}  accuracy %  95% interval  shuffled"]
        for recipe, scores in results.models.items():
            low, high = scores.interval
            shuffled = "" if scores.shuffled is None else f"{100 * scores.shuffled:.1f}"
            verdict = self.verdict_on(recipe) if has_verdicts else CONSTANT * scores.is_constant
            row = f"{recipe:<{width}}  {100 * scores.accuracy:10.1f}  {100 * low:4.1f} to {100 * high:4.1f}"
            lines.append(f"{row}  {shuffled:>8}  {verdict}".rstrip())
            lines += [f"  {title_of(metric)} {estimate}" for metric, estimate in scores.other_metrics.items()]
            if self.is_paper_protocol and scores.stderr is not None:
                lines.append(f"  the humor paper's standard error, over {scores.fits} fits: {100 * scores.stderr:.1f}")
        lines.append(f"The largest class is {results.majority:.1%}.")
        return [*lines, *map(str, results.differences)]

    def __str__(self) -> str:
        lines = [f"{self.name}: {self.labels}, {self.head} head. {self.method}"]
        if self.unclassified:
            lines.append(f"Another {self.unclassified:,} memes with a score and no class helped to train.")
        lines += self.notes
        lines += [f"Left out {count:,} memes {reason}." for reason, count in self.left_out.items()]
        for name, results in self.figures.items():
            if name:
                lines.append(f"{name.capitalize()}, on {results.models[self.best].memes:,} memes:")
            lines += self._table_of_scores(results)
        lines += [f"{recipe}, {self.without_leaks_name}: {scores}" for recipe, scores in self.without_leaks.items()]
        if self.by:
            lines.append(f"By {self.by_column}{f', {WITHOUT_COPIES}' if self.without_copies else ''}:")
        for value, recipes in self.by.items():
            lines += [f"  {quoted(value)}, {each.memes:,} memes, {recipe}: {each}" for recipe, each in recipes.items()]
        if len(self.models) > 1:
            lines.append(f"The best by {self.best_by} is {self.best}.")
        if self.splits or len(self.classes) > 2:
            best = self.leading.models[self.best]
            lines.append(f"By class, for {', '.join(filter(None, [self.best, next(iter(self.figures))]))}:")
            lines += [f"  {line}" for line in class_lines(best.per_class, best.confusion)]
        if self.splits and self.leaked is None:
            lines.append(f"`memetrics leakage --labels {self.labels}` finds the look-alikes that are no exact copies.")
        if self.advice_on_labels:
            lines.append(self.advice_on_labels)
        if self.simulated:
            lines.append("The labels come from SIMULATED annotators.")
        if self.untrained:
            lines.append(f"UNTRAINED weights in {' and '.join(self.untrained)}: this says nothing of the real models.")
        return "\n".join(lines)


def _listed(splits: list[str]) -> str:
    return " and ".join(map(repr, splits))

"""The built-in heads as a scikit-learn estimator, for notebooks."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_consistent_length, check_is_fitted, validate_data

from ....storage.errors import InputError, naming_extras, suggest
from ..folds import Examples, tuning_folds
from ..predictions import likeliest
from . import HEADS
from .fitting import Head
from .network import Fit, Floats, Predictor
from .ridge import INNER_FOLDS, Sampled, targets_of, towards_the_top
from .sums import Sums


@dataclass(repr=False, eq=False)
class HeadClassifier(ClassifierMixin, BaseEstimator):  # type: ignore[misc]
    """One of the heads of `memetrics cv`, as a scikit-learn classifier. It standardises the features itself.

    The settings are those of `--try`. One that is None has the head's default.

    Args:
        head: `mlp`, `fusion`, `linear`, `regression`, `ranking` or `top`.
        parts: The widths of the recipe's parts, such as (512, 512). `fusion` takes the first for the picture's, and
            the heads on scores give each a penalty of its own.
        random_state: The seed of `mlp` and `fusion`.

    >>> x, y, groups = features.dataset("minilm", "humor")
    >>> HeadClassifier("linear").fit(x, y, groups=groups).predict_proba(x).shape
    (24, 2)
    """

    head: str = "mlp"
    _: KW_ONLY
    learning_rate: float | None = None
    width: int | None = None
    dropout: float | None = None
    input_dropout: float | None = None
    weight_decay: float | None = None
    epochs: int | None = None
    batch_size: int | None = None
    C: float | None = None
    penalty: float | None = None
    parts: Sequence[int] | None = None
    random_state: int | None = 0

    @naming_extras()
    def fit(self, X: Any, y: Any, groups: Any = None, scores: Any = None) -> Self:  # noqa: N803
        """Learns from the rows. As `train` does, it tunes itself on a tenth of them, or on inner folds.

        Args:
            X: A row of features for each meme.
            y: Their classes.
            groups: Their templates, which then stay together. `ranking` and `top` need them.
            scores: Graded scores for the heads on scores to learn, in place of two classes.
        """
        head = self._as_head()
        x, y = validate_data(self, X, y, dtype=np.float32)
        check_consistent_length(x, groups, scores)
        check_classification_targets(y)
        self.classes_, label = np.unique(y, return_inverse=True)
        widths = list(self.parts or [x.shape[1]])
        if len(self.classes_) < 2 or sum(widths) != x.shape[1]:
            raise InputError("A head needs two classes at least, and `parts` that add up to the number of features.")
        if groups is None and head.kind.within_templates:
            raise InputError(f"The {self.head} head compares the memes of one template. Pass fit(x, y, groups=groups).")
        group = np.arange(len(x)) if groups is None else pd.factorize(np.asarray(groups), sort=True)[0]
        data = Examples(x, label, np.asarray(label if scores is None else scores, float), group, len(self.classes_))
        fold = tuning_folds(group, data.has_class)
        if head.kind.on_scores:
            fit = _fit_on_scores(head, data, fold % INNER_FOLDS, widths)
        else:
            fit = head.fit(data, fold == 0, widths, pictures=[place == 0 for place in range(len(widths))])
        self.network_ = fit.network
        self.chosen_ = fit.chosen
        return self

    def predict_proba(self, X: Any) -> Floats:  # noqa: N803
        """Returns a calibrated probability for each of `classes_`.

        Args:
            X: A row of features for each meme.
        """
        check_is_fitted(self)
        return self.network_.probabilities(validate_data(self, X, dtype=np.float32, reset=False))

    def predict(self, X: Any) -> NDArray[Any]:  # noqa: N803
        """Returns each row's likeliest class.

        Args:
            X: A row of features for each meme.
        """
        answers = likeliest(self.predict_proba(X))
        return np.asarray(self.classes_[answers])

    def _as_head(self) -> Head:
        if self.head not in HEADS:
            raise InputError(f"There is no head {self.head!r}. {suggest(self.head, HEADS)}")
        given = {name: value for name, value in self.get_params().items() if value is not None}
        settings = {name: value for name, value in given.items() if name not in ("head", "parts", "random_state")}
        return Head(self.head, seed=self.random_state or 0).with_settings(settings)


def _fit_on_scores(head: Head, data: Examples, inner_fold: NDArray[np.int64], widths: list[int]) -> Fit[Predictor]:
    score = towards_the_top(data.score, data.group) if head.kind.on_ranks else data.score
    sums = []
    samples = []
    for number in np.unique(inner_fold):
        rows = inner_fold == number
        own = data[rows]
        weights = np.ones(len(own.x))
        targets = targets_of(own.label, score[rows], data.classes)
        sums.append(Sums.of(own.x, targets, weights, own.group if head.kind.within_templates else None))
        samples.append(Sampled(own.x, own.label, own.group, weights))
    return head.fit_sums(sums, samples, widths)

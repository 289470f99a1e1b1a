"""A user's own head: any scikit-learn classifier or regressor. It gets the features as they are cached."""

import sys
import traceback
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, redirect_stdout
from dataclasses import dataclass, replace
from pathlib import Path
from pkgutil import resolve_name
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ....storage.errors import InputError, some_of, suggest
from ..folds import Examples
from .network import Floats, probabilities_of
from .portable import Portable, is_library_file

_NO_LABELS = {"clusterer", "density_estimator", "outlier_detector"}
_HOW_TO_BE_COPIED = "Import your own files at the top of a file, and have `__init__` only store its arguments."
_OUR_FILES = (__file__, str(Path(__file__).with_name("portable.py")))
_ROUNDING = 1e-3
_TIE_BREAK = 1e-6  # float32 keeps it, and no figure shows it


@dataclass(frozen=True)
class OwnHead:
    """An estimator that has not been fitted."""

    name: str
    """Its import path, or else its class's name."""
    portable: Portable

    @classmethod
    def imported(cls, path: str) -> "OwnHead":
        """Takes `package.module:Name`, which names an estimator, its class, or a function that makes one."""
        with _blaming(path, "cannot be imported", "Check the path, and that its file or package is here."):
            found = resolve_name(path)
        return cls.of(found, path)

    @classmethod
    def of(cls, given: Any, name: str | None = None) -> "OwnHead":
        from sklearn.base import clone  # which takes a second to import

        name = name or getattr(given, "__name__", type(given).__name__)
        is_maker = isinstance(given, type) or (callable(given) and not hasattr(given, "fit"))
        with _blaming(name, "cannot be made", "Name a class that needs no arguments, or a function that returns one."):
            estimator = given() if is_maker else given
        if not (hasattr(estimator, "fit") and hasattr(estimator, "predict")) or _kind_of(estimator) in _NO_LABELS:
            raise InputError(f"The head {name} is no classifier or regressor. It must `fit` to labels, and `predict`.")
        with _blaming(name, "cannot be copied for the workers", _HOW_TO_BE_COPIED):
            return cls(name, Portable.of(clone(estimator, safe=False)))

    def __str__(self) -> str:
        return self.name

    @property
    def uses_torch(self) -> bool:
        return not {"torch", "skorch"}.isdisjoint(self.portable.libraries)

    def with_settings(self, settings: Mapping[str, Any]) -> "OwnHead":
        estimator = self.portable.load()
        known = _parameters(estimator)
        if not known:
            raise InputError(
                f"The head {self.name} has no settings to try. Derive it from scikit-learn's BaseEstimator."
            )
        for name in settings:
            # Only the estimator can judge `part__name`. skorch takes any, and hands it to that part.
            if name.partition("__")[0] not in known:
                of_parts = [each for each in known if each.endswith(f"__{name}")]
                advice = f"Did you mean {some_of(of_parts)}?" if of_parts else suggest(name, known)
                raise InputError(f"The head {self.name} has no setting {name!r}. {advice}")
        with _blaming(self.name, "refuses these settings", "Check --try."):
            estimator.set_params(**settings)
        return replace(self, portable=Portable.of(estimator))

    def fit(self, train: Examples, seed: int) -> "FittedEstimator":
        """A classifier gets the classes as 0, 1, 2 and so on, with no gaps. A regressor gets the scores."""
        with _blaming(self.name, "cannot be loaded here", "Install its packages on every worker."):
            estimator = self.portable.load()
        seen, numbers = np.unique(train.label, return_inverse=True)
        is_regressor = _kind_of(estimator) == "regressor"
        if is_regressor and train.classes > 2:
            raise InputError(
                f"The head {self.name} is a regressor, and there are {train.classes} classes. Use a classifier."
            )
        with _blaming(self.name, "failed to fit", "Mend it, or its settings."), self._seeded(estimator, seed):
            estimator.fit(train.x, train.score if is_regressor else numbers)
        return FittedEstimator(self.name, estimator, [0, 1] if is_regressor else seen.tolist(), train.classes)

    @contextmanager
    def _seeded(self, estimator: Any, seed: int) -> Iterator[None]:
        unset = [
            name for name, value in _parameters(estimator).items() if name.endswith("random_state") and value is None
        ]
        if unset:
            estimator.set_params(**dict.fromkeys(unset, seed))
        if self.uses_torch:
            import torch

            torch.default_generator.manual_seed(seed)
        before = np.random.get_state()
        np.random.seed(seed)
        try:
            yield
        finally:
            np.random.set_state(before)


@dataclass(frozen=True)
class FittedEstimator:
    name: str
    estimator: Any
    seen: list[int]
    """The classes that it was taught. It knows them by their places in this list."""
    classes: int
    slope: float = 1
    shift: float = 0
    """With the slope, it turns the `outputs` of an estimator that gives no probabilities into logits."""

    def __reduce__(self) -> tuple[Any, ...]:
        return _arrived, (Portable.of(vars(self)),)

    @property
    def gives_probabilities(self) -> bool:
        return hasattr(self.estimator, "predict_proba") and not self.is_regressor

    @property
    def is_regressor(self) -> bool:
        return _kind_of(self.estimator) == "regressor"

    def outputs(self, x: Floats) -> Floats:
        """Returns a column for each class that it saw or, for two, one number that grows with the second."""
        if self.is_regressor:
            return self._call("predict", x).ravel()
        if hasattr(self.estimator, "decision_function"):
            return self._call("decision_function", x)
        is_answer = self._call("predict", x).reshape(-1, 1) == np.arange(len(self.seen))
        if len(is_answer) != len(x) or not is_answer.any(axis=1).all():
            raise InputError(
                f"The `predict` of the head {self.name} must give each meme one of the classes that `fit` got. "
                "Give probabilities from a method `predict_proba`, with a column for each class."
            )
        signs = np.where(is_answer, 1.0, -1.0)
        return signs[:, 1] if len(self.seen) == 2 else signs

    def probabilities(self, x: Floats) -> NDArray[np.float32]:
        """Returns a column for each class."""
        if self.gives_probabilities:
            own = self._call("predict_proba", x)
        else:
            own = probabilities_of(self.slope * self.outputs(x) + self.shift)
        if own.shape != (len(x), len(self.seen)) or own.min() < 0 or np.abs(own.sum(axis=1) - 1).max() > _ROUNDING:
            raise InputError(
                f"The head {self.name} must give each meme a probability for each of its {len(self.seen)} classes, and "
                f"those must add up to 1. For {len(x):,} memes it gave numbers shaped {own.shape}, starting {own[:1]}."
            )
        probabilities = np.zeros((len(x), self.classes), np.float32)
        probabilities[:, self.seen] = _first_of_equals_ahead(own)
        return probabilities

    def _call(self, method: str, x: Floats) -> Floats:
        with _blaming(self.name, f"failed in `{method}`", "Mend it."):
            values = np.asarray(getattr(self.estimator, method)(x.copy()), np.float64)  # it may write in what it gets
        if not np.isfinite(values).all():
            raise InputError(f"The head {self.name} gave numbers that are not finite. Check its settings.")
        return values


def _arrived(fields: Portable) -> FittedEstimator:
    return FittedEstimator(**fields.load())


def _first_of_equals_ahead(probabilities: Floats) -> Floats:
    """scikit-learn answers the first of equally likely classes, where `answers_in` would take the last."""
    is_likeliest = probabilities == probabilities.max(axis=1, keepdims=True)
    return np.asarray(probabilities - _TIE_BREAK * (is_likeliest & (is_likeliest.cumsum(axis=1) > 1)))


def _kind_of(estimator: Any) -> str | None:
    from sklearn.utils import get_tags

    try:
        return get_tags(estimator).estimator_type  # type: ignore[no-any-return]
    except AttributeError:  # it has `fit` and `predict`, and none of scikit-learn's base classes
        return None


def _parameters(estimator: Any) -> dict[str, Any]:
    every = estimator.get_params() if hasattr(estimator, "get_params") else {}
    return {name: value for name, value in every.items() if not name.startswith("_")}


@contextmanager
def _blaming(head: str, problem: str, advice: str) -> Iterator[None]:
    """Turns whatever the user's code raises into a refusal. What it prints stays out of a command's output."""
    try:
        with redirect_stdout(sys.stderr):
            yield
    except (Exception, SystemExit) as error:
        cause = " ".join(str(error).split())[:400].rstrip(".")
        where = _place_in_own_code(error)
        raise InputError(f"The head {head} {problem}. {type(error).__name__}{where}: {cause}. {advice}") from error


def _place_in_own_code(error: BaseException) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    own = [each for each in frames if each.filename not in _OUR_FILES and not is_library_file(each.filename)]
    own = [each for each in own if not each.filename.startswith("<frozen")]
    return f" in {own[-1].name}, line {own[-1].lineno}" if own else ""

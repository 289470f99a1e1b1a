"""A user's fitted estimator as a file. It is in skops's format, which holds arrays and names, and never a pickle."""

import io
import re
from collections.abc import Collection
from dataclasses import replace
from typing import Any
from zipfile import ZipFile

import numpy as np

from ..analysis.learning.heads.network import Floats
from ..analysis.learning.heads.own import FittedEstimator
from ..storage.errors import InputError

_PICKLE = re.compile(rb"\x80[\x02-\x05].*\.|PK\x03\x04.*data\.pkl.*", re.DOTALL)  # the second is torch.save's


def estimator_bytes(fitted: FittedEstimator) -> bytes:
    import skops.io  # which imports all of scikit-learn

    fields = vars(fitted)
    if _is_skorch(fitted.estimator):
        fields = fields | {"estimator": _taken_apart(fitted.estimator)}
    try:
        data: bytes = skops.io.dumps(fields)
    except Exception as error:  # skops's, or any from the user's code
        raise _cannot_save(fitted.name, str(error)) from error
    with ZipFile(io.BytesIO(data)) as archive:
        if any(_PICKLE.fullmatch(archive.read(name)) for name in archive.namelist() if name.endswith(".bin")):
            raise _cannot_save(fitted.name, "a part of it pickles itself")
    return data


def require_same_answers(head: str, data: bytes, x: Floats, expected: Floats) -> None:
    """Opens an estimator that was just fitted, since skops leaves out, with no error, what it cannot see."""
    try:
        found = read_estimator(data, types_to_trust(data)).probabilities(x)
    except Exception as error:
        raise _cannot_save(head, f"it does not open again ({error})") from error
    if not np.allclose(found, expected, atol=1e-4):
        raise _cannot_save(head, "it gives other answers when it is opened again")


def _cannot_save(head: str, cause: str) -> InputError:
    return InputError(
        f"The head {head} cannot be saved without a pickle: {cause.rstrip('.')}. Keep what it learns in arrays and "
        "estimators, and define its classes and functions at the top of a file. cv takes it as it is."
    )


def types_to_trust(data: bytes) -> list[str]:
    """Returns the classes and functions that opening the file would run, beyond those that skops knows to be safe."""
    import skops.io

    return sorted(skops.io.get_untrusted_types(data=data))


def read_estimator(data: bytes, trusted: Collection[str]) -> FittedEstimator:
    import skops.io

    fitted = FittedEstimator(**skops.io.loads(data, trusted=list(trusted)))
    return replace(fitted, estimator=_put_together(**fitted.estimator)) if type(fitted.estimator) is dict else fitted


def _is_skorch(estimator: Any) -> bool:
    return any(each.__module__ == "skorch.net" for each in type(estimator).__mro__)


def _taken_apart(net: Any) -> dict[str, Any]:
    """skorch would pickle its module, so the net is kept as its settings and the module's weights."""
    weights = {name: tensor.numpy(force=True) for name, tensor in net.module_.state_dict().items()}
    settings = {name: value for name, value in net.get_params(deep=False).items() if not name.startswith("_")}
    return {"kind": type(net), "settings": settings | {"device": "cpu"}, "weights": weights}


def _put_together(kind: type, settings: dict[str, Any], weights: dict[str, Floats]) -> Any:
    import torch

    net = kind(**settings).initialize()
    net.module_.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})
    return net

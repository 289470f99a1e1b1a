"""Loads an encoder, or the writer, once per process."""

import threading
from pkgutil import resolve_name
from typing import TYPE_CHECKING, Any, cast

import torch

from ...storage.device_faults import is_device_fault
from ...storage.errors import InputError, MemetricsError
from .base import Encoder
from .weights import Checkpoint

if TYPE_CHECKING:
    from .writer import Writer

_loaded: dict[tuple[str, str], Any] = {}
_loading = threading.Lock()


def load_encoder(checkpoint: Checkpoint, device: str) -> Encoder:
    """Returns the checkpoint's encoder on `device`, `cpu` or `cuda`. Loading one drops the one before."""
    return cast(Encoder, _only_one(checkpoint, device))


def load_writer(checkpoint: Checkpoint, device: str) -> "Writer":
    """Returns the checkpoint's writer, which takes the place of an encoder."""
    return cast("Writer", _only_one(checkpoint, device))


def _only_one(checkpoint: Checkpoint, device: str) -> Any:
    key = (checkpoint.fingerprint, device)
    with _loading:
        if key not in _loaded:
            _loaded.clear()  # one encoder at a time keeps a worker's memory within what was checked
            _loaded[key] = _load(checkpoint, torch.device(device))
        return _loaded[key]


def _load(checkpoint: Checkpoint, device: torch.device) -> Any:
    if device.type == "cuda":
        # Recent GPUs prefer cuDNN's attention, which builds a plan for every new shape of batch.
        torch.backends.cuda.enable_cudnn_sdp(False)
    implementation = resolve_name(f"{__package__}.{checkpoint.spec.kind.implementation}")
    try:
        return implementation(checkpoint, device)
    except Exception as error:  # each library has its own ways to reject a checkpoint
        if isinstance(error, MemetricsError | ImportError) or is_device_fault(error):
            raise
        raise InputError(
            f"Cannot load {checkpoint.spec.source} as {checkpoint.spec.encoder}: {str(error)[:400]}\n"
            "Check that the checkpoint is complete and of that architecture."
        ) from error

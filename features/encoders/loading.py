"""Loads a model once per process, on the device that the process has."""

from importlib import import_module

import torch

from ...storage.errors import InputError, MemetricsError
from .base import Encoder
from .weights import Checkpoint

_loaded: dict[str, Encoder] = {}


def best_device() -> torch.device:
    """Asked on the worker, where dask-cuda has made its own GPU the first visible one."""
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def load_encoder(checkpoint: Checkpoint) -> Encoder:
    if checkpoint.fingerprint not in _loaded:
        _loaded.clear()  # one model at a time keeps a worker's memory within what was checked
        module, name = checkpoint.spec.kind.implementation.split(".")
        implementation = getattr(import_module(f".{module}", __package__), name)
        try:
            _loaded[checkpoint.fingerprint] = implementation(checkpoint, best_device())
        except (MemetricsError, ImportError, MemoryError, torch.OutOfMemoryError):
            raise
        except Exception as error:  # each library has its own ways to reject a checkpoint
            raise InputError(
                f"Cannot load {checkpoint.spec.source} as {checkpoint.spec.encoder}: {str(error)[:400]}\n"
                "Check that the checkpoint is complete and of that architecture."
            ) from error
    return _loaded[checkpoint.fingerprint]

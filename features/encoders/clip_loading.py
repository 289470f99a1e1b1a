"""Loads a CLIP or a SigLIP with the library that saved its checkpoint."""

from collections.abc import Callable
from pkgutil import resolve_name

import torch

from .shared_space import SharedSpace
from .weights import Checkpoint

# These are paths, as in the catalog, because each library takes seconds to import and a checkpoint needs only one.
_OPEN_CLIP = "open_clip_models:OpenClip"
_TRANSFORMERS = "transformers_clips:open_transformers_clip"


def open_checkpoint(checkpoint: Checkpoint, device: torch.device) -> SharedSpace:
    path = _OPEN_CLIP if checkpoint.weights.name.startswith("open_clip") else _TRANSFORMERS
    load: Callable[[Checkpoint, torch.device], SharedSpace] = resolve_name(f"{__package__}.{path}")
    return load(checkpoint, device)

"""What people would otherwise run with a vision-language model: transformers' own loops."""

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image

from benchmarks.embed_peers import Vectors, autocast
from benchmarks.workloads import Meme
from memetrics.corpus.images import decode
from memetrics.corpus.prompts import unshouted
from memetrics.features.encoders.weights import Checkpoint
from tests.support.vlms import Library, turn


class StatePeer:
    """Like the encoder, it sees one tile of the picture and runs only half of the layers."""

    def __init__(self, checkpoint: Checkpoint, device: torch.device) -> None:
        self._library = Library(checkpoint.folder, device)
        decoder = self._library.model.get_decoder()
        decoder.layers = decoder.layers[: len(decoder.layers) // 2]
        self._device = device
        self._batch = 64 if device.type == "cuda" else 8

    def plain(self, memes: list[Meme]) -> Vectors:
        """Padded batches in float32."""
        batches = [memes[start : start + self._batch] for start in range(0, len(memes), self._batch)]
        return [np.concatenate([self._states(batch) for batch in batches])]

    def one_at_a_time(self, memes: list[Meme]) -> Vectors:
        return [np.concatenate([self._states([meme]) for meme in memes])]

    def under_autocast(self, loop: str, memes: list[Meme]) -> Vectors:
        with autocast(self._device):
            return getattr(self, loop)(memes)

    @torch.inference_mode()
    def _states(self, memes: list[Meme]) -> np.ndarray:
        shown = list(map(as_shown, memes))
        chats = [[turn("user", f"Caption: {caption}", image)] for image, caption in shown]
        inputs = self._library.prepared(chats, continue_final_message=True, processor_kwargs={"padding": True})
        states = self._library.model.base_model(**inputs, use_cache=False).last_hidden_state
        means = [
            own[is_real.bool()][-self._library.count(f": {caption}") :].float().mean(0)
            for own, is_real, (_, caption) in zip(states, inputs["attention_mask"], shown, strict=True)
        ]
        return F.normalize(torch.stack(means)).cpu().numpy()


def as_shown(meme: Meme) -> tuple[Image.Image, str]:
    return decode(meme.image), unshouted("\n".join(meme.boxes).strip())

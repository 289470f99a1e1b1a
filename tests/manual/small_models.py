"""Tiny models that stand in for whatever the manual's examples take from the hub."""

import random
import string
from contextlib import contextmanager
from unittest.mock import patch

import torch
import transformers

from tests.support.checkpoints import TINY_TOWER, write_transformers_clip
from tests.support.data import WORDS
from tests.support.vlms import write_idefics

# The hub's cache names a checkpoint's folder by its commit, and a workspace records that name.
_COMMIT = "0" * 40


def write_text_model(folder):
    letters = string.ascii_lowercase + string.digits
    vocabulary = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *letters, *(f"##{letter}" for letter in letters)]
    numbers = {token: number for number, token in enumerate(vocabulary)}
    torch.manual_seed(0)
    transformers.BertModel(transformers.BertConfig(vocab_size=len(vocabulary), **TINY_TOWER)).save_pretrained(folder)
    transformers.BertTokenizer(numbers, bos_token="[CLS]").save_pretrained(folder)
    return folder


def write_image_model(folder):
    torch.manual_seed(0)
    transformers.Dinov2Model(transformers.Dinov2Config(image_size=56, **TINY_TOWER)).save_pretrained(folder)
    transformers.BitImageProcessorPil(size={"shortest_edge": 56}, crop_size=56).save_pretrained(folder)
    return folder


class RandomWriter:
    """Writes captions of random words. A language model with random weights would never keep to the form."""

    def __init__(self, checkpoint, device):
        pass

    def as_text(self, text):
        return text

    def replies(self, chat, count, seed, temperature):
        rng = random.Random(seed)
        return [f"{' '.join(rng.sample(WORDS, 4))} | {' '.join(rng.sample(WORDS, 4))}" for _ in range(count)]


@contextmanager
def small_models(folder, **checkpoints):
    """Gives each encoder its checkpoint in place of any hub name, or else a text model. It holds in this process."""
    image_model = write_image_model(folder / "image-model")
    checkpoints |= {"dinov2": image_model, "image": image_model}
    # In open_clip's layout, the default CLIP would be built at its full size.
    checkpoints["clip"] = write_transformers_clip(folder / "clip-model")
    checkpoints["vlm"] = checkpoints["vlm-incongruity"] = write_idefics(folder / "vlm-model")
    text_model = write_text_model(folder / "text-model")

    def download(spec):
        commit = folder / spec.encoder / _COMMIT
        if not commit.exists():
            commit.parent.mkdir()
            commit.symlink_to(checkpoints.get(spec.encoder, text_model))
        return commit

    with (
        patch("memetrics.features.encoders.hub.download", download),
        patch("memetrics.features.encoders.writer.require_chat_template"),
        patch("memetrics.features.encoders.writer.Writer", RandomWriter),
    ):
        yield

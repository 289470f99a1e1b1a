"""A few inputs, and the shortest way to put them through an encoder."""

from memetrics.corpus.images import decode
from memetrics.features.encoders.base import Item
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.loading import load_encoder
from memetrics.features.encoders.weights import locate
from tests.support.data import picture

CAPTIONS = [
    "one does not simply [SEP] walk into the kitchen",
    "walk into the kitchen [SEP] one does not simply",
    "such wow",
    "what if i told you [SEP] that the cache was warm all along",
    "why " * 100,
]
IMAGES = [decode(picture(seed, size)) for seed, size in enumerate([(300, 200), (200, 340), (256, 256)])]


def load(name, source=None, device="cpu"):
    return load_encoder(locate(EncoderSpec.parse(f"{name}={source or ''}")), device)


def encode(encoder, texts=(), images=()):
    pixels = {id(image): encoder.preprocess(image) for image in images}
    count = max(len(texts), len(images))
    items = [Item(texts[n] if texts else None, pixels[id(images[n])] if images else None) for n in range(count)]
    vectors, truncated = encoder.encode(items)
    return vectors.numpy(), truncated.tolist()

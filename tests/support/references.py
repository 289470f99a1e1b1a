"""Each library's own float32 forward pass, one meme at a time, with none of the product's code."""

import numpy as np
import open_clip
import torch
import transformers
import xarray
from scipy.special import softmax


def cosines(first, second):
    """Every row of `first` against every row of `second`."""
    first, second = (np.float64(x) / np.linalg.norm(x, axis=1, keepdims=True) for x in (first, second))
    return first @ second.T


def assert_matches(ours, theirs):
    """Each vector is close to its own reference, and closer to it than to any other."""
    assert np.shape(ours) == np.shape(theirs)
    similarity = cosines(ours, theirs)
    assert similarity.diagonal().min() >= 0.999
    assert (similarity.argmax(axis=1) == np.arange(len(ours))).all()


def assert_same_vectors(found, expected):
    """For vectors that were made twice, perhaps in different precisions. Memes on one template may share theirs."""
    assert np.shape(found) == np.shape(expected)
    similarity = cosines(found, expected)
    assert similarity.diagonal().min() >= 0.999
    # No other meme's is nearer, but for one with the same input, whose vector differs only by rounding.
    np.testing.assert_allclose(similarity.diagonal(), similarity.max(axis=1), atol=1e-4)
    np.testing.assert_allclose(np.linalg.norm(found, axis=1), np.linalg.norm(expected, axis=1), rtol=0.02)


@torch.inference_mode()
def clip(name, images, captions, pretrained=None):
    model, _, preprocess = open_clip.create_model_and_transforms(name, pretrained)
    tokenizer = open_clip.get_tokenizer(name)
    model.eval()
    return (
        np.concatenate([model.encode_image(preprocess(image)[None]).numpy() for image in images]),
        np.concatenate([model.encode_text(tokenizer([caption])).numpy() for caption in captions]),
    )


@torch.inference_mode()
def two_towers(source, images, captions):
    """A CLIP or SigLIP in transformers' layout, used as its model card says."""
    model, processor = (
        transformers.AutoModel.from_pretrained(source),
        transformers.AutoProcessor.from_pretrained(source, backend="pil"),
    )
    padding = "max_length" if model.config.model_type.startswith("siglip") else False
    pixels = (processor(images=image, return_tensors="pt") for image in images)
    texts = (processor(text=text, padding=padding, truncation=True, return_tensors="pt") for text in captions)
    return (
        np.concatenate([model.get_image_features(**each).pooler_output.numpy() for each in pixels]),
        np.concatenate([model.get_text_features(**each).pooler_output.numpy() for each in texts]),
    )


def attention(query, key, value, lengths, causal):
    """From its definition, for sequences packed end to end. `query` has a row per token, or one per sequence."""
    ends = np.cumsum(lengths)[:-1]
    queries = np.split(query, ends if len(query) == len(key) else len(lengths))
    mixed = []
    for q, k, v in zip(queries, np.split(key, ends), np.split(value, ends), strict=True):
        scores = np.einsum("qhw,khw->hqk", q, k) / q.shape[2] ** 0.5
        mixed.append(
            np.einsum("hqk,khw->qhw", softmax(np.where(np.tri(len(k)) if causal else 1, scores, -np.inf), -1), v)
        )
    return np.concatenate(mixed)


@torch.inference_mode()
def vilt(source, images, texts):
    model = transformers.ViltModel.from_pretrained(source).eval()
    processor = transformers.ViltProcessor.from_pretrained(source)
    inputs = (
        processor(image, text, truncation=True, max_length=40, return_tensors="pt")
        for image, text in zip(images, texts, strict=True)
    )
    return np.concatenate([model(**each).pooler_output.numpy() for each in inputs])


@torch.inference_mode()
def minilm(captions):
    name = "sentence-transformers/all-MiniLM-L6-v2"
    model, tokenizer = (transformers.AutoModel.from_pretrained(name), transformers.AutoTokenizer.from_pretrained(name))
    inputs = (tokenizer(caption, truncation=True, max_length=256, return_tensors="pt") for caption in captions)
    return np.concatenate([model(**each).last_hidden_state.mean(1).numpy() for each in inputs])


@torch.inference_mode()
def dinov2(images):
    name = "facebook/dinov2-small"
    model, processor = (
        transformers.AutoModel.from_pretrained(name),
        transformers.AutoImageProcessor.from_pretrained(name),
    )
    return np.concatenate([model(**processor(image, return_tensors="pt")).pooler_output.numpy() for image in images])


def by_id(url, group):
    """The plain-xarray recipe of docs/store.md."""
    ds = xarray.open_zarr(f"{url}/features.zarr", group=group)
    return ds.isel(row=ds.ready.values).set_coords("meme_id").set_xindex("meme_id")

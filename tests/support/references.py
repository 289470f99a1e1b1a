"""Each library's own float32 forward pass, one meme at a time, with none of the product's code."""

import numpy as np
import open_clip
import torch
import transformers
import xarray


def cosines(first, second):
    """Every row of `first` against every row of `second`."""
    first, second = (np.float64(x) / np.linalg.norm(x, axis=1, keepdims=True) for x in (first, second))
    return first @ second.T


def assert_matches(ours, theirs):
    """Each vector is close to its own reference, and closer to it than to any other."""
    similarity = cosines(ours, theirs)
    assert similarity.diagonal().min() >= 0.999
    assert (similarity.argmax(axis=1) == np.arange(len(ours))).all()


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

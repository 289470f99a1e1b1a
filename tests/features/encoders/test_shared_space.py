"""CLIP and SigLIP in each layout and on each path, against their libraries."""

import copy

import numpy as np
import open_clip
import pytest
import torch
import transformers

from memetrics.corpus.images import decode
from memetrics.features.encoders.base import Item
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.pixels import centre_square
from memetrics.features.encoders.weights import locate
from memetrics.storage.errors import InputError, WeightsUnavailableError
from tests.support import references
from tests.support.checkpoints import (
    TINY_CLIP,
    TINY_TOWER,
    write_open_clip,
    write_sentencepiece_tokenizer,
    write_transformers_clip,
)
from tests.support.data import picture
from tests.support.encoders import CAPTIONS, IMAGES, encode, load

NOTE = "this architecture has no packed path, so it runs on the library's"


def check(encoder, expected, notes=(), precisions=(torch.float32, torch.bfloat16)):
    for dtype in precisions:
        assert encoder.calibrate([Item(caption) for caption in CAPTIONS], [dtype]) == list(notes)
        vectors, truncated = encode(encoder, CAPTIONS)
        references.assert_matches(vectors, expected[1])
        assert truncated == [False] * 4 + [True]
        assert encoder.calibrate([Item(pixels=encoder.preprocess(IMAGES[0]))], [dtype]) == list(notes)
        references.assert_matches(images := encode(encoder, images=IMAGES)[0], expected[0])
        np.testing.assert_allclose(np.linalg.norm([*vectors, *images], axis=1), 1, atol=1e-5)
        assert encoder.width == vectors.shape[1] == images.shape[1]


def changed(tower, **changes):
    config = copy.deepcopy(TINY_CLIP)
    config[tower] |= changes
    return config


def test_siglip_matches_transformers_to_rounding(tiny_siglip):
    encoder, expected = load("siglip", tiny_siglip), references.two_towers(tiny_siglip, IMAGES, CAPTIONS)
    check(encoder, expected)
    encoder.use(torch.float32)
    found = encode(encoder, images=IMAGES)[0], encode(encoder, CAPTIONS)[0]
    for ours, theirs in zip(found, expected, strict=True):
        np.testing.assert_allclose(ours, theirs / np.linalg.norm(theirs, axis=1, keepdims=True), atol=1e-5)


def test_published_siglip_matches_transformers():
    try:
        encoder = load("siglip")
    except WeightsUnavailableError as error:
        pytest.skip(str(error))
    expected = references.two_towers(locate(EncoderSpec.parse("siglip")).folder, IMAGES[:2], CAPTIONS)
    encoder.use(torch.float32)
    references.assert_matches(encode(encoder, images=IMAGES[:2])[0], expected[0])
    references.assert_matches(encode(encoder, CAPTIONS)[0], expected[1])
    assert not encoder.is_untrained()


@pytest.mark.parametrize(("activation", "notes"), [("quick_gelu", []), ("gelu", []), ("relu", [NOTE])])
def test_clip_in_transformers_layout(activation, notes, tmp_path):
    write_transformers_clip(tmp_path, hidden_act=activation)
    check(load("clip", tmp_path), references.two_towers(tmp_path, IMAGES, CAPTIONS), notes)


def test_weights_in_several_files_all_count_in_the_fingerprint(tmp_path):
    write_transformers_clip(tmp_path, largest_file="1MB")
    check(load("clip", tmp_path), references.two_towers(tmp_path, IMAGES, CAPTIONS))
    before, last = locate(spec := EncoderSpec("clip", str(tmp_path))), max(tmp_path.glob("model-*.safetensors"))
    last.write_bytes(last.read_bytes() + b" ")
    assert locate(spec).fingerprint != before.fingerprint


def test_siglip_with_free_aspect_ratios_runs_on_the_librarys_path(tmp_path):
    torch.manual_seed(0)
    config = transformers.Siglip2Config(text_config=TINY_TOWER, vision_config=TINY_TOWER | {"num_patches": 16})
    transformers.Siglip2Model(config).save_pretrained(tmp_path)
    transformers.Siglip2ImageProcessorPil(max_num_patches=16).save_pretrained(tmp_path)
    write_sentencepiece_tokenizer(tmp_path)
    encoder = load("siglip", tmp_path)
    assert encoder.calibrate([Item(pixels=encoder.preprocess(IMAGES[0]))], [torch.float32]) == [NOTE]
    model, processor = encoder.model, transformers.Siglip2ImageProcessorPil.from_pretrained(tmp_path)
    expected = [model.get_image_features(**processor(each, return_tensors="pt")).pooler_output[0] for each in IMAGES]
    references.assert_matches(encode(encoder, images=IMAGES)[0], torch.stack(expected).detach().numpy())


@pytest.mark.parametrize(
    ("config", "preprocessing", "notes"),
    [
        (changed("vision_cfg", image_size=70, patch_size=14, mlp_ratio=2.5), {"resize_mode": "squash"}, []),
        (changed("vision_cfg", layers=[1, 1, 1, 1], width=8, patch_size=None), {}, [NOTE]),
        (changed("vision_cfg", pool_type="avg", ls_init_value=0.5), {"mean": [0.5] * 3, "std": [0.5] * 3}, [NOTE]),
    ],
    ids=["another size", "a ResNet", "another pooling"],
)
def test_clip_in_open_clips_layout(config, preprocessing, notes, tmp_path):
    write_open_clip(tmp_path, config, preprocessing=preprocessing)
    check(load("clip", tmp_path), references.clip(f"local-dir:{tmp_path}", IMAGES, CAPTIONS), notes, [torch.float32])


def test_siglip_in_open_clips_layout_brings_its_tokenizer(tmp_path):
    config = open_clip.get_model_config("ViT-B-16-SigLIP") | {"embed_dim": 32}
    config["text_cfg"] |= {"width": 32, "heads": 2, "layers": 1}
    config["vision_cfg"] |= {
        "image_size": 64,
        "timm_model_kwargs": {"img_size": 64, "embed_dim": 32, "depth": 1, "num_heads": 2},
    }
    write_open_clip(tmp_path, config, preprocessing={"resize_mode": "squash"})
    before = locate(spec := EncoderSpec("siglip", str(tmp_path))).fingerprint
    write_sentencepiece_tokenizer(tmp_path)
    assert locate(spec).fingerprint != before
    check(load("siglip", tmp_path), references.clip(f"local-dir:{tmp_path}", IMAGES, CAPTIONS), [NOTE])


@pytest.mark.parametrize("size", [(300, 200), (201, 340), (64, 64), (20, 31), (1999, 10)])
def test_clips_own_resizing_is_open_clips_to_rounding(size):
    image = decode(picture(0, size))
    library = open_clip.image_transform(64, is_train=False, mean=(0, 0, 0), std=(1 / 255,) * 3)(image)
    difference = (centre_square(image, 64).permute(2, 0, 1) - library).abs()
    assert difference.max() < 2.1
    assert difference.mean() < 0.05


def test_a_model_without_a_shared_space_is_refused():
    with pytest.raises(InputError, match="BertModel, which has no one space"):
        load("clip", "sentence-transformers/all-MiniLM-L6-v2")

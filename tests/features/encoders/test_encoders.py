import json
import shutil

import numpy as np
import pytest
import torch
from PIL import Image

from memetrics.features.embedding import embed_inputs
from memetrics.features.encoders.base import LIBRARY, Item
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.pixels import Patches
from memetrics.features.encoders.weights import locate
from memetrics.storage.errors import InputError, RowError, WeightsUnavailableError
from tests.support import references
from tests.support.checkpoints import write_clip, write_vilt
from tests.support.encoders import CAPTIONS, IMAGES, encode, load

PRECISIONS = [torch.float32, torch.bfloat16]


def check_clip(encoder, expected_images, expected_captions):
    for dtype in PRECISIONS:
        encoder.use(dtype)
        references.assert_matches(encode(encoder, images=IMAGES)[0], expected_images)
        vectors, truncated = encode(encoder, CAPTIONS)
        references.assert_matches(vectors, expected_captions)
        assert truncated == [False] * 4 + [True]
    assert references.cosines(expected_captions, expected_captions)[0, 1] < 0.999, "a swap must fail the test"


def check_vilt(encoder, source):
    images = [IMAGES[0]] * 3 + [IMAGES[1]] * 2
    expected = references.vilt(source, images, CAPTIONS)
    for dtype in PRECISIONS:
        encoder.use(dtype)
        vectors, truncated = encode(encoder, CAPTIONS, images)
        references.assert_matches(vectors, expected)
        assert truncated == [False] * 4 + [True]
    assert references.cosines(expected, expected)[0, 2] < 0.999, "another meme's caption must fail the test"


def test_full_size_clip_matches_open_clip(tmp_path):
    weights = write_clip(tmp_path) / "open_clip_model.safetensors"
    (tmp_path / "open_clip_config.json").unlink()  # a bare checkpoint is taken to be OpenAI's architecture
    encoder = load("clip", tmp_path)
    check_clip(encoder, *references.clip("ViT-B-32-quickgelu", IMAGES, CAPTIONS, str(weights)))
    assert encoder.is_untrained()
    weights.unlink()


def test_full_size_vilt_matches_transformers(tmp_path):
    encoder = load("vilt", write_vilt(tmp_path))
    check_vilt(encoder, tmp_path)
    assert encoder.is_untrained()
    (tmp_path / "pytorch_model.bin").unlink()


@pytest.mark.parametrize("name", ["clip", "vilt"])
def test_published_weights_match_their_library(name):
    try:
        encoder = load(name)
    except WeightsUnavailableError as error:
        pytest.skip(str(error))
    if name == "clip":
        check_clip(encoder, *references.clip("ViT-B-32-quickgelu", IMAGES, CAPTIONS, "openai"))
    else:
        check_vilt(encoder, "dandelin/vilt-b32-mlm")
    assert not encoder.is_untrained()


@pytest.mark.parametrize("dtype", PRECISIONS)
def test_the_light_encoders_match_transformers(dtype):
    minilm = load("minilm")
    minilm.use(dtype)
    captions = [*CAPTIONS, "long " * 300]
    vectors, truncated = encode(minilm, captions)
    references.assert_matches(vectors, references.minilm(captions))
    assert (truncated, minilm.is_untrained()) == ([False] * 5 + [True], False)
    dinov2 = load("dinov2")
    dinov2.use(dtype)
    references.assert_matches(encode(dinov2, images=IMAGES)[0], references.dinov2(IMAGES))
    assert not dinov2.is_untrained()


def test_plain_gelu_a_literal_end_token_and_shared_prefixes(tmp_path, tiny_clip):
    folder = shutil.copytree(tiny_clip, tmp_path / "gelu")
    config = json.loads((folder / "open_clip_config.json").read_text())
    config["model_cfg"]["quick_gelu"] = False
    (folder / "open_clip_config.json").write_text(json.dumps(config))
    captions = ["", "stop <end_of_text> here", "such", "such wow", "such wow indeed", "much wow", *CAPTIONS]
    encoder = load("clip", folder)
    encoder.use(torch.float32)
    _, expected = references.clip(f"local-dir:{folder}", IMAGES, captions)
    np.testing.assert_allclose(references.cosines(encode(encoder, captions)[0], expected).diagonal(), 1, atol=1e-6)


def test_batch_size_and_order_change_only_rounding(tiny_vilt, monkeypatch):
    encoder = load("vilt", tiny_vilt)
    encoder.use(torch.float32)
    images = [IMAGES[number % 3] for number in range(5)]
    together = encode(encoder, CAPTIONS, images)[0]
    monkeypatch.setattr(encoder, "batch_tokens", 1)
    np.testing.assert_allclose(encode(encoder, CAPTIONS[::-1], images[::-1])[0][::-1], together, atol=1e-4)


@pytest.mark.parametrize("size", [(1500, 30), (30, 1500), (1, 1)])
def test_vilt_takes_shapes_that_crash_the_library(tiny_vilt, size):
    encoder = load("vilt", tiny_vilt)
    assert encoder.calibrate([Item("thin", encoder.preprocess(Image.new("RGB", size, "red")))], [torch.float32]) == []


def test_a_vilt_without_its_pooler_is_refused(tmp_path, tiny_vilt):
    folder = shutil.copytree(tiny_vilt, tmp_path / "vilt")
    weights = torch.load(folder / "pytorch_model.bin")
    torch.save({key: value for key, value in weights.items() if "pooler" not in key}, folder / "pytorch_model.bin")
    with pytest.raises(InputError, match="pooler"):
        load("vilt", folder)


def test_the_fingerprint_follows_content_and_not_place(tmp_path, tiny_vilt):
    def fingerprint(folder):
        return locate(EncoderSpec("vilt", str(folder))).fingerprint

    copy = shutil.copytree(tiny_vilt, tmp_path / "copy")
    assert fingerprint(copy) == fingerprint(tiny_vilt) != fingerprint(write_vilt(tmp_path / "b", tiny=True, seed=1))
    preprocessor = copy / "preprocessor_config.json"
    preprocessor.write_text(preprocessor.read_text().replace("384", "256"))
    assert fingerprint(copy) != fingerprint(tiny_vilt)


@pytest.mark.parametrize(("faulty", "expected"), [({"bfloat16"}, "float32"), ({"bfloat16", "float32"}, LIBRARY)])
def test_a_fast_path_that_drifts_steps_down_and_says_so(tiny_clip, monkeypatch, faulty, expected):
    encoder = load("clip", tiny_clip)
    forward = encoder._forward
    monkeypatch.setattr(encoder, "_forward", lambda *batch: forward(*batch) + 0.1 * (encoder.precision in faulty))
    notes = encoder.calibrate([Item(caption) for caption in CAPTIONS], [torch.bfloat16, torch.float32])
    assert (encoder.precision, len(notes)) == (expected, len(faulty))
    references.assert_matches(
        encode(encoder, CAPTIONS)[0], references.clip(f"local-dir:{tiny_clip}", IMAGES, CAPTIONS)[1]
    )


def test_a_block_decodes_and_embeds_each_template_once_and_bad_rows_cost_themselves(tiny_vilt, monkeypatch):
    encoder, decoded, embedded = load("vilt", tiny_vilt), [], []

    def load_image(name):
        decoded.append(name)
        if name == "gone":
            raise RowError("it is gone")
        return IMAGES[int(name)]

    def fussy(texts, tokenize=encoder.tokenize):
        if "poison" in texts:
            raise ValueError("no")
        return tokenize(texts)

    embed_inputs(encoder, [("warm up", "0")], lambda _: IMAGES[0], "job")
    monkeypatch.setattr(encoder, "tokenize", fussy)
    inputs = [(f"caption {n}", str(n % 2)) for n in range(20)] + [("a", "gone"), ("poison", "0")]
    cut = Patches.__call__
    monkeypatch.setattr(Patches, "__call__", lambda *arguments: embedded.append(1) or cut(*arguments))
    block = embed_inputs(encoder, inputs, load_image, "job")
    assert (decoded, len(embedded)) == (["0", "1", "gone"], 2)
    assert sorted(block.reasons) == np.flatnonzero(np.isnan(block.vectors[:, 0])).tolist() == [20, 21]

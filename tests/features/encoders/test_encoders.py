import json
import shutil

import numpy as np
import open_clip
import pytest
import torch
from PIL import Image

from memetrics.features.encoders.base import LIBRARY, Item, fast_dtypes
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.pixels import Patches
from memetrics.features.encoders.weights import locate
from memetrics.features.encoding import embed_inputs
from memetrics.storage.errors import InputError, RowError, WeightsUnavailableError
from tests.support import references
from tests.support.checkpoints import TINY_CLIP, write_clip, write_vilt
from tests.support.encoders import CAPTIONS, IMAGES, encode, load

PRECISIONS = [torch.float32, torch.bfloat16]
# Most CPUs only emulate bfloat16, which is slow at full size, and which no job would choose on them.
NATIVE_THEN_ALL = [
    pytest.param(fast_dtypes(torch.device("cpu")), id="native"),
    pytest.param(PRECISIONS, id="all", marks=pytest.mark.soak),
]


def check_clip(encoder, expected_images, expected_captions, precisions):
    for dtype in precisions:
        encoder.use(dtype)
        references.assert_matches(encode(encoder, images=IMAGES)[0], expected_images)
        vectors, truncated = encode(encoder, CAPTIONS)
        references.assert_matches(vectors, expected_captions)
        assert truncated == [False] * 4 + [True]
    assert references.cosines(expected_captions, expected_captions)[0, 1] < 0.999, "a swap must fail the test"


def check_vilt(encoder, source, precisions, too_long=1):
    images = [IMAGES[0]] * 3 + [IMAGES[1]] * 2
    expected = references.vilt(source, images, CAPTIONS)
    for dtype in precisions:
        encoder.use(dtype)
        vectors, truncated = encode(encoder, CAPTIONS, images)
        references.assert_matches(vectors, expected)
        assert truncated == [False] * (5 - too_long) + [True] * too_long
    assert references.cosines(expected, expected)[0, 2] < 0.999, "another meme's caption must fail the test"


def check_seeded_clip(folder, precisions, *, tiny=False):
    weights = write_clip(folder, tiny=tiny) / "open_clip_model.safetensors"
    (folder / "open_clip_config.json").unlink()  # a bare checkpoint is taken to be OpenAI's architecture
    encoder = load("clip", folder)
    check_clip(encoder, *references.clip("ViT-B-32-quickgelu", IMAGES, CAPTIONS, str(weights)), precisions)
    assert encoder.is_untrained()
    weights.unlink()


def check_seeded_vilt(folder, precisions, *, tiny=False):
    encoder = load("vilt", write_vilt(folder, tiny=tiny))
    check_vilt(encoder, folder, precisions, too_long=2 if tiny else 1)  # the tiny one spells its words out
    assert encoder.is_untrained()
    (folder / "pytorch_model.bin").unlink()


SEEDED = {"clip": check_seeded_clip, "vilt": check_seeded_vilt}


@pytest.mark.parametrize("name", SEEDED)
def test_small_seeded_weights_match_their_library(name, tmp_path, monkeypatch):
    monkeypatch.setitem(open_clip.factory._MODEL_CONFIGS, "ViT-B-32-quickgelu", TINY_CLIP)
    SEEDED[name](tmp_path, PRECISIONS, tiny=True)


@pytest.mark.soak
@pytest.mark.parametrize("name", SEEDED)
def test_full_size_seeded_weights_match_their_library(name, tmp_path):
    SEEDED[name](tmp_path, PRECISIONS)


@pytest.mark.parametrize("precisions", NATIVE_THEN_ALL)
@pytest.mark.parametrize("name", SEEDED)
def test_published_weights_match_their_library(name, precisions, tmp_path):
    try:
        encoder = load(name)
    except WeightsUnavailableError as error:
        SEEDED[name](tmp_path, precisions)
        pytest.skip(f"Seeded weights of the full size stood in, and matched. {error}")
    if name == "clip":
        check_clip(encoder, *references.clip("ViT-B-32-quickgelu", IMAGES, CAPTIONS, "openai"), precisions)
    else:
        check_vilt(encoder, "dandelin/vilt-b32-mlm", precisions)
    assert not encoder.is_untrained()


@pytest.mark.parametrize("precisions", NATIVE_THEN_ALL)
def test_the_light_encoders_match_transformers(precisions):
    minilm, captions = load("minilm"), [*CAPTIONS, "long " * 300]
    expected = references.minilm(captions)
    for dtype in precisions:
        minilm.use(dtype)
        vectors, truncated = encode(minilm, captions)
        references.assert_matches(vectors, expected)
        assert truncated == [False] * 5 + [True]
    dinov2, expected = load("dinov2"), references.dinov2(IMAGES)
    for dtype in precisions:
        dinov2.use(dtype)
        references.assert_matches(encode(dinov2, images=IMAGES)[0], expected)
    assert (minilm.is_untrained(), dinov2.is_untrained()) == (False, False)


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

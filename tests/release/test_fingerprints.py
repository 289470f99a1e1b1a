"""The same files give the fingerprints that users' caches hold."""

import pytest

from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.weights import locate

FILES = """
    open_clip_model.safetensors open_clip_pytorch_model.bin open_clip_config.json model.safetensors pytorch_model.bin
    config.json preprocessor_config.json processor_config.json sentence_bert_config.json 1_Pooling/config.json
    tokenizer.json tokenizer_config.json special_tokens_map.json vocab.txt vocab.json merges.txt
    sentencepiece.bpe.model spiece.model tokenizer.model added_tokens.json README.md
"""
RELEASED = {
    "clip": "39bdc3b58db08734",
    "vilt": "9aa268557e5a3277",
    "minilm": "7fea532d85a74cac",
    "dinov2": "d9109b32f94c6d95",
    "gpt2": "043817423fc866c2",
    "surprise": "fc70a8365ac9cf8b",
    "mpnet": "b8e3a62104bb63ab",
    "text": "ae0b012d6c922016",
    "image": "ab97f7bc3f354b1d",
}  # as commit 3e2a411 gives them


def fingerprint(encoder, folder):
    (folder / "1_Pooling").mkdir()
    for name in FILES.split():
        (folder / name).write_text(f'{{"stands for": "{name}"}}')
    return locate(EncoderSpec(encoder, str(folder))).fingerprint


@pytest.mark.parametrize("encoder", RELEASED)
def test_a_released_encoder_keeps_its_fingerprint(encoder, tmp_path):
    assert fingerprint(encoder, tmp_path) == RELEASED[encoder]

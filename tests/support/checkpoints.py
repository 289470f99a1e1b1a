"""CLIP, SigLIP and ViLT with seeded random weights, saved in the published checkpoints' layouts.

Default initialisation gives nearly one vector for every caption, and its zero biases hide omissions.
So every parameter is perturbed, and ViLT's query and key weights are tripled. CLIP's start large enough:
tripled, they make a chaotic network in which bfloat16's rounding alone gives cosine 0.99.

`python -m tests.support.checkpoints FOLDER` writes them at full size.
"""

import io
import json
import random
import string
import sys
from pathlib import Path

import open_clip
import sentencepiece
import tokenizers
import torch
import transformers
from safetensors.torch import save_file

TINY_CLIP = {
    "embed_dim": 32,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 64, "layers": 2, "width": 64, "head_width": 16, "patch_size": 16},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 64, "heads": 4, "layers": 2},
}
TINY_TOWER = {"hidden_size": 64, "num_hidden_layers": 2, "num_attention_heads": 4, "intermediate_size": 128}
TINY_VILT = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 128}


@torch.no_grad()
def _roughen(model):
    for name, parameter in model.named_parameters():
        parameter += 0.02 * torch.randn_like(parameter)
        if name.endswith(("query.weight", "key.weight")):
            parameter *= 3
    return model


def common_words():
    """English words, commonest first, from the vocabulary that comes with open_clip. No hub is needed."""
    pieces = (piece.removesuffix("</w>") for piece in open_clip.SimpleTokenizer().encoder if piece.endswith("</w>"))
    return [word for word in pieces if word.isascii() and word.isalpha() and word.islower() and len(word) > 1]


def write_clip(folder, *, tiny=False, seed=0):
    return write_open_clip(folder, TINY_CLIP if tiny else open_clip.get_model_config("ViT-B-32-quickgelu"), seed)


def write_open_clip(folder, config, seed=0, preprocessing=()):
    torch.manual_seed(seed)
    folder.mkdir(parents=True, exist_ok=True)
    arguments = {key: value for key, value in config.items() if key != "custom_text"}
    model = (open_clip.CustomTextCLIP if config.get("custom_text") else open_clip.CLIP)(**arguments)
    save_file(_roughen(model).state_dict(), folder / "open_clip_model.safetensors")
    settings = {"model_cfg": config, "preprocess_cfg": dict(preprocessing)}
    (folder / "open_clip_config.json").write_text(json.dumps(settings))
    return folder


def write_transformers_clip(folder, *, largest_file="1GB", **changes):
    torch.manual_seed(0)
    vision = TINY_TOWER | {"image_size": 70, "patch_size": 16} | changes
    config = transformers.CLIPConfig(text_config=TINY_TOWER | changes, vision_config=vision, projection_dim=32)
    _roughen(transformers.CLIPModel(config)).save_pretrained(folder, max_shard_size=largest_file)
    transformers.CLIPImageProcessorPil(size={"shortest_edge": 70}, crop_size=70).save_pretrained(folder)
    source = open_clip.SimpleTokenizer()
    names = {"<start_of_text>": "<|startoftext|>", "<end_of_text>": "<|endoftext|>"}
    vocabulary = {names.get(piece, piece): number for piece, number in source.encoder.items()}
    transformers.CLIPTokenizer(vocabulary, list(source.bpe_ranks), model_max_length=77).save_pretrained(folder)
    return folder


def write_siglip(folder, *, tiny=False):
    torch.manual_seed(0)
    small = {"text_config": TINY_TOWER, "vision_config": TINY_TOWER | {"image_size": 64}}
    config = transformers.SiglipConfig(**small if tiny else {})
    _roughen(transformers.SiglipModel(config)).save_pretrained(folder)
    side = config.vision_config.image_size
    transformers.SiglipImageProcessorPil(size={"height": side, "width": side}).save_pretrained(folder)
    write_sentencepiece_tokenizer(folder)
    return folder


def write_sentencepiece_tokenizer(folder):
    model, words = io.BytesIO(), [*common_words()[:5000], *string.digits]
    special = {"pad_id": 0, "eos_id": 1, "unk_id": 2, "bos_id": -1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(words), model_writer=model, model_type="bpe", vocab_size=4000, minloglevel=2, **special
    )
    (folder / "spiece.model").write_bytes(model.getvalue())
    tokenizer = {"tokenizer_class": "SiglipTokenizer", "model_max_length": 64, "model_input_names": ["input_ids"]}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))


def write_vilt(folder, *, tiny=False, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    letters = string.ascii_lowercase + string.digits
    special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
    vocabulary = [*special, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
    if tiny:
        # Narrow layers need larger weights to mix their tokens as much as wide ones do.
        config = transformers.ViltConfig(vocab_size=len(vocabulary), initializer_range=0.08, **TINY_VILT)
    else:
        config = transformers.ViltConfig()
        vocabulary = [*vocabulary, *common_words()][: config.vocab_size]
    (folder / "vocab.txt").write_text("\n".join(vocabulary))
    torch.manual_seed(seed)
    torch.save(_roughen(transformers.ViltForMaskedLM(config)).state_dict(), folder / "pytorch_model.bin")
    config.save_pretrained(folder)
    tokenizer = {"tokenizer_class": "BertTokenizer", "do_lower_case": True, "model_max_length": 40}
    (folder / "tokenizer_config.json").write_text(json.dumps(tokenizer))
    preprocessor = {
        "feature_extractor_type": "ViltFeatureExtractor",
        "size": 384,
        "size_divisor": 32,
        "resample": 3,
        "image_mean": [0.5] * 3,
        "image_std": [0.5] * 3,
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(preprocessor))
    return folder


def write_writer(folder):
    """A tiny chat model for `suggest`. Each token is a whole line with two boxes, so any reply is a caption."""
    rng = random.Random(0)
    words = common_words()[:2000]
    lines = [f"{' '.join(rng.sample(words, 3))} | {' '.join(rng.sample(words, 3))}\n" for _ in range(1000)]
    vocabulary = {token: number for number, token in enumerate(["<unk>", "<end>", *lines])}
    splitter = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, unk_token="<unk>"))
    splitter.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=splitter, unk_token="<unk>", eos_token="<end>")
    tokenizer.chat_template = "{% for turn in messages %}{{ turn.content }} <end> {% endfor %}"
    tokenizer.save_pretrained(folder)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(vocab_size=len(vocabulary), bos_token_id=None, eos_token_id=1, **TINY_TOWER)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


WRITERS = {"clip": write_clip, "siglip": write_siglip, "vilt": write_vilt}

if __name__ == "__main__":
    print(*(write(Path(sys.argv[1]) / name) for name, write in WRITERS.items()))

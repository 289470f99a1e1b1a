"""CLIP and ViLT with seeded random weights, saved in the published checkpoints' layouts.

Default initialisation gives nearly one vector for every caption, and its zero biases hide omissions.
So every parameter is perturbed, and ViLT's query and key weights are tripled. CLIP's start large enough:
tripled, they make a chaotic network in which bfloat16's rounding alone gives cosine 0.99.

`python -m tests.support.checkpoints FOLDER` writes the full-size pair.
"""

import json
import shutil
import string
import sys
from pathlib import Path

import open_clip
import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import save_file

TINY_CLIP = {
    "embed_dim": 32,
    "quick_gelu": True,
    "vision_cfg": {"image_size": 64, "layers": 2, "width": 64, "head_width": 16, "patch_size": 16},
    "text_cfg": {"context_length": 77, "vocab_size": 49408, "width": 64, "heads": 4, "layers": 2},
}
TINY_VILT = {"hidden_size": 64, "num_hidden_layers": 3, "num_attention_heads": 4, "intermediate_size": 128}


@torch.no_grad()
def _roughen(model):
    for name, parameter in model.named_parameters():
        parameter += 0.02 * torch.randn_like(parameter)
        if name.endswith(("query.weight", "key.weight")):
            parameter *= 3
    return model


def write_clip(folder, *, tiny=False, seed=0):
    config = TINY_CLIP if tiny else open_clip.get_model_config("ViT-B-32-quickgelu")
    torch.manual_seed(seed)
    folder.mkdir(parents=True, exist_ok=True)
    save_file(_roughen(open_clip.CLIP(**config)).state_dict(), folder / "open_clip_model.safetensors")
    (folder / "open_clip_config.json").write_text(json.dumps({"model_cfg": config, "preprocess_cfg": {}}))
    return folder


def write_vilt(folder, *, tiny=False, seed=0):
    folder.mkdir(parents=True, exist_ok=True)
    if tiny:
        letters = string.ascii_lowercase + string.digits
        special = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]"]
        vocabulary = [*special, *letters, *string.punctuation, *(f"##{letter}" for letter in letters)]
        (folder / "vocab.txt").write_text("\n".join(vocabulary))
        # Narrow layers need larger weights to mix their tokens as much as wide ones do.
        config = transformers.ViltConfig(vocab_size=len(vocabulary), initializer_range=0.08, **TINY_VILT)
    else:
        # ViLT uses BERT's uncased vocabulary, as MiniLM does.
        shutil.copyfile(hf_hub_download("sentence-transformers/all-MiniLM-L6-v2", "vocab.txt"), folder / "vocab.txt")
        config = transformers.ViltConfig()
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


if __name__ == "__main__":
    print(write_clip(Path(sys.argv[1]) / "clip"), write_vilt(Path(sys.argv[1]) / "vilt"))

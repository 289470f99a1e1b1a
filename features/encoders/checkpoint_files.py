"""Reads what a checkpoint's own files say about it."""

import json
from pathlib import Path
from typing import Any

from ...storage.errors import InputError
from .catalog import TOKENIZER_FILES


def read_config(path: Path) -> dict[str, Any]:
    """Returns the settings in one of a checkpoint's JSON files, which are empty if it has no such file."""
    try:
        return dict(json.loads(path.read_bytes())) if path.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InputError(f"{path} is not valid JSON: {error}. Download the checkpoint again.") from error


def files_named_by(weights: Path) -> list[str]:
    """Returns the files of weights that are split, or of the tokenizer that open_clip borrows from transformers."""
    if weights.name.endswith(".index.json"):
        return sorted(set(read_config(weights).get("weight_map", {}).values()))
    if weights.name.startswith("open_clip"):
        text_tower = read_config(weights.with_name("open_clip_config.json")).get("model_cfg", {}).get("text_cfg", {})
        return list(TOKENIZER_FILES) if text_tower.get("hf_tokenizer_name") else []
    return []

"""The encoders that there are, described without loading any."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

from ...storage.errors import InputError, suggest
from ...storage.files import absolute, is_folder
from .custom import custom_class, custom_names

TOKENIZER_FILES = (
    "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json",
    "vocab.txt", "vocab.json", "merges.txt", "sentencepiece.bpe.model", "spiece.model",
)  # fmt: skip
_TRANSFORMERS_FILES = dict.fromkeys(
    ["model.safetensors", "pytorch_model.bin", "model.safetensors.index.json", "pytorch_model.bin.index.json"],
    (
        "config.json", "preprocessor_config.json", "processor_config.json", "sentence_bert_config.json",
        "1_Pooling/config.json", *TOKENIZER_FILES,
    ),
)  # fmt: skip
_VLM_FILES = dict.fromkeys(
    _TRANSFORMERS_FILES,
    (
        "config.json", "preprocessor_config.json", "video_preprocessor_config.json", "processor_config.json",
        "chat_template.jinja", "chat_template.json", "added_tokens.json", "tokenizer.model", *TOKENIZER_FILES,
    ),
)  # fmt: skip
_OPEN_CLIP_FILES = dict.fromkeys(
    ["open_clip_model.safetensors", "open_clip_pytorch_model.bin"], ("open_clip_config.json",)
)
_OTHER_VIEWS = {"template": ("rendered",), "caption": ("upper", "lower")}


@dataclass(frozen=True)
class Kind:
    """One row of `KINDS`: how to load an encoder, and what it looks at."""

    implementation: str
    """The path of its class, from this folder."""
    default_source: str
    method: str
    """Preprocessing and pooling. It is part of the fingerprint: change it only when vectors change."""
    views: tuple[str, ...]
    shard_rows: int
    """About a minute's work for one CPU core, which is the most that a killed worker loses."""
    memory: int
    shared_space: bool = False
    copies: int = 0
    """For models of any size: how many times the weights' size on disk a worker needs, beside `memory`."""
    files: Mapping[str, tuple[str, ...]] = field(default_factory=lambda: _TRANSFORMERS_FILES)
    """The names that its weights may have, each with the files that go with it. The first one found is used."""

    @property
    def seconds_per_row(self) -> float:
        """A rough cost on one CPU core, for which a shard is a minute's work."""
        return 60 / self.shard_rows

    @property
    def weights_names(self) -> str:
        """The usual names of its weights' file, for a message."""
        return " or ".join(name for name in self.files if not name.endswith(".json"))

    @property
    def other_views(self) -> tuple[str, ...]:
        """The views that `--view` can choose instead of the usual ones."""
        return tuple(other for view in self.views for other in _OTHER_VIEWS.get(view, ()))


KINDS = {
    "clip": Kind(
        "clip_loading:open_checkpoint",
        "timm/vit_base_patch32_clip_224.openai",  # open_clip's home for ViT-B-32-quickgelu, openai
        "centre crop; end token; projected; unit length",
        views=("template", "caption"),
        shard_rows=1024,
        memory=2 * 10**9,
        shared_space=True,
        files=_OPEN_CLIP_FILES | _TRANSFORMERS_FILES,
    ),
    "siglip": Kind(
        "clip_loading:open_checkpoint",
        "google/siglip-base-patch16-224",
        "the checkpoint's preprocessing; text padded to its full length; the model's pooling; unit length",
        views=("template", "caption"),
        shard_rows=512,
        memory=2_500_000_000,
        shared_space=True,
        files=_OPEN_CLIP_FILES | _TRANSFORMERS_FILES,
    ),
    "vilt": Kind(
        "vilt:Vilt",
        "dandelin/vilt-b32-mlm",
        "whole image, padded with white to at most 16:1; pooler output",
        views=("meme",),
        shard_rows=192,
        memory=2 * 10**9,
    ),
    "minilm": Kind(
        "pretrained:SentenceEncoder",
        "sentence-transformers/all-MiniLM-L6-v2",
        "the checkpoint's pooling, by default the mean of tokens; unit length",
        views=("caption",),
        shard_rows=2048,
        memory=10**9,
    ),
    "dinov2": Kind(
        "pretrained:ImageEncoder",
        "facebook/dinov2-small",
        "the checkpoint's preprocessing; class token",
        views=("template",),
        shard_rows=256,
        memory=10**9,
    ),
    "gpt2": Kind(
        "language:State",
        "distilbert/distilgpt2",
        "mean of the middle layer; capitals lowered",
        views=("caption",),
        shard_rows=2048,
        memory=2 * 10**9,
    ),
    "surprise": Kind(
        "language:Surprise",
        "distilbert/distilgpt2",
        "six measures of surprisal; capitals lowered",
        views=("joke",),
        shard_rows=1024,
        memory=2 * 10**9,
    ),
}
KINDS["mpnet"] = replace(KINDS["minilm"], default_source="sentence-transformers/all-mpnet-base-v2", memory=2 * 10**9)
KINDS["style"] = replace(
    KINDS["minilm"],
    implementation="language:Style",
    default_source="FacebookAI/roberta-base",
    method="mean of tokens after two fifths of the layers; capitals lowered",
    memory=2 * 10**9,
)
KINDS["text"] = replace(KINDS["mpnet"], default_source="")
KINDS["image"] = replace(
    KINDS["dinov2"],
    default_source="",
    method="the checkpoint's preprocessing; class token, or the mean",
    memory=2 * 10**9,
)
KINDS["vlm"] = Kind(
    "vlm.encoders:State",
    "HuggingFaceTB/SmolVLM-500M-Instruct",
    "one tile of at most 768 pixels, then the caption; its tokens' mean after half of the layers; unit length",
    views=("whole",),
    shard_rows=192,  # a minute's work if they share a template
    memory=15 * 10**8,
    # 16 bits become 32, once for the library's path and once for the fast one. Dask pauses a worker at four fifths.
    copies=5,
    files=_VLM_FILES,
)
KINDS["vlm-incongruity"] = replace(
    KINDS["vlm"],
    implementation="vlm.encoders:Incongruity",
    method="one tile of at most 768 pixels; the caption's log probability with it, less that without",
    views=("pictured_joke",),
)
ANSWERS = replace(
    KINDS["vlm"],
    implementation="vlm.encoders:Answer",
    method="one tile of at most 768 pixels, the caption, then the question; the shares of the answers' first tokens",
)
"""What `ask` runs. Its vectors are the probabilities of a question's answers."""


@dataclass(frozen=True)
class Question:
    text: str
    answers: tuple[str, ...]


def kind_of(encoder: str) -> Kind:
    if encoder in KINDS:
        return KINDS[encoder]
    custom = custom_class(encoder)
    method = f"version {custom.version}; width {custom.width}"
    return Kind("adapter:Custom", encoder, method, (custom.view,), shard_rows=256, memory=0, files={})


def folder_or_hub_name(source: str, base: str = ".") -> str:
    """Returns a hub name as it is, and a folder by its absolute path."""
    return absolute(source, base) if source.startswith((".", "~")) or is_folder(absolute(source, base)) else source


@dataclass(frozen=True)
class EncoderSpec:
    """All that a worker needs to load an encoder. This crosses the scheduler; the weights never do."""

    encoder: str
    source: str
    """A hub name, perhaps with `@REVISION`, or a folder's absolute path."""
    commit: str | None = None
    """The hub commit to load, once a workspace has settled on one."""
    question: Question | None = None

    @classmethod
    def parse(cls, text: str, base: str = ".") -> "EncoderSpec":
        """Reads `NAME` or `NAME=SOURCE`. A relative folder starts at `base`."""
        encoder, _, source = text.partition("=")
        if encoder not in KINDS and encoder not in custom_names():
            raise InputError(f"There is no encoder {encoder!r}. {suggest(encoder, {*KINDS, *custom_names()})}")
        kind = kind_of(encoder)
        if not (source or kind.default_source):
            raise InputError(f"Say which {encoder} model to use: --encoder {encoder}=HUB-NAME or {encoder}=FOLDER.")
        if source and not kind.files:
            raise InputError(f"{encoder} loads its own model. Leave out ={source}.")
        return cls(encoder, folder_or_hub_name(source, base) if source else kind.default_source)

    @property
    def kind(self) -> Kind:
        return ANSWERS if self.question else kind_of(self.encoder)

    @property
    def is_folder(self) -> bool:
        return Path(self.source).is_absolute()

    @property
    def repository(self) -> str:
        return self.source.partition("@")[0]

    @property
    def revision(self) -> str | None:
        return self.commit or self.source.partition("@")[2] or None

    @property
    def folder_option(self) -> str:
        return "--checkpoint FOLDER" if self.question else f"--encoder {self.encoder}=FOLDER"

    def __str__(self) -> str:
        return self.encoder if self.source == self.kind.default_source else f"{self.encoder}={self.source}"


WRITER = Kind(
    "writer:Writer",
    "HuggingFaceTB/SmolLM2-1.7B-Instruct",
    "the checkpoint's chat template",
    views=(),
    shard_rows=0,
    memory=15 * 10**8,
    copies=3,  # a CPU turns 16 bits into 32, and holds both while it does
    files=dict.fromkeys(
        _TRANSFORMERS_FILES,
        ("config.json", "generation_config.json", "chat_template.jinja", "tokenizer.model", *TOKENIZER_FILES),
    ),
)


class WriterSpec(EncoderSpec):
    """The language model that `suggest` writes with. It makes no vectors, but is found and pinned as an encoder is."""

    @classmethod
    def of(cls, source: str) -> Self:
        return cls("writer", source)

    @property
    def kind(self) -> Kind:
        return WRITER

    @property
    def folder_option(self) -> str:
        return "--writer FOLDER"

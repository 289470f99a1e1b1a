"""Turns captions into token ids in bulk. Each way gives the ids of its library's own tokenizer, only sooner."""

import re
from collections.abc import Callable, Sequence
from typing import Any

import tokenizers

Tokenized = tuple[list[list[int]], list[bool]]
"""The tokens that a model takes of each text, and whether any had to be left out."""
Tokenizer = Callable[[Sequence[str]], list[list[int]]]
"""Gives whole texts' tokens, with the marks of their start and end. Several threads may call it at once."""

# Printable ASCII but for `&` and `<`, which may start an HTML entity or a special token. No cleaning changes the rest.
_PLAIN = re.compile(r"[ -%'-;=-~]*")


def cut_to(limit: int, whole: list[list[int]]) -> Tokenized:
    """Shortens each sequence to `limit` tokens. Its last one marks the end, and stays."""
    tokens = [ids if len(ids) <= limit else [*ids[: limit - 1], ids[-1]] for ids in whole]
    return tokens, [len(ids) > limit for ids in whole]


def from_transformers(library: Any) -> Tokenizer:
    def one_by_one(texts: Sequence[str]) -> list[list[int]]:
        return [library.encode(text, verbose=False) for text in texts]

    if type(library).__name__ == "SiglipTokenizer":
        return _plain_texts_by(_siglip_pieces(library), one_by_one)
    if not hasattr(library, "backend_tokenizer"):
        return one_by_one
    # A copy, since the library changes its own one's settings from call to call.
    backend = tokenizers.Tokenizer.from_str(library.backend_tokenizer.to_str())
    backend.no_truncation()
    backend.no_padding()
    return lambda texts: [each.ids for each in backend.encode_batch_fast(texts)]


def from_open_clip(library: Any) -> Tokenizer:
    """`library` is a `SimpleTokenizer` that lowers case. It is pure Python; this gives its vocabulary to Rust."""
    bpe = tokenizers.Tokenizer(
        tokenizers.models.BPE(library.encoder, list(library.bpe_ranks), end_of_word_suffix="</w>")
    )
    start, end = library.sot_token_id, library.eot_token_id
    words = tokenizers.Regex(r"'s|'t|'re|'ve|'m|'ll|'d|[a-z]+|[0-9]|[^ a-z0-9]+")  # the library's, for plain text
    bpe.pre_tokenizer = tokenizers.pre_tokenizers.Split(words, "removed", invert=True)
    return _plain_texts_by(
        lambda texts: [[start, *each.ids, end] for each in bpe.encode_batch_fast([text.lower() for text in texts])],
        lambda texts: [[start, *library.encode(text), end] for text in texts],
    )


def _siglip_pieces(library: Any) -> Tokenizer:
    """The library encodes a text behind `<unk>`, to keep its first space, and then drops those pieces."""
    skipped, end = library.unk_token_length, library.eos_token_id

    def encode(texts: Sequence[str]) -> list[list[int]]:
        cleaned = [library.unk_token + library.canonicalize_text(f"▁{text}") for text in texts]
        return [[*ids[skipped:], end] for ids in library.sp_model.encode(cleaned, num_threads=1)]

    return encode


def _plain_texts_by(quick: Tokenizer, exact: Tokenizer) -> Tokenizer:
    def encode(texts: Sequence[str]) -> list[list[int]]:
        is_plain = [_PLAIN.fullmatch(text) is not None for text in texts]
        plain = iter(quick([text for text, each in zip(texts, is_plain, strict=True) if each]))
        return [next(plain) if each else exact([text])[0] for text, each in zip(texts, is_plain, strict=True)]

    return encode

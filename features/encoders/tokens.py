"""Turns captions into token ids in bulk. Each way gives the ids of its library's own tokenizer, only sooner."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any

import tokenizers

Tokenized = tuple[list[list[int]], list[bool]]
"""The tokens that an encoder takes of each text, and whether any had to be left out."""
Tokenizer = Callable[[Sequence[str]], list[list[int]]]
"""Gives whole texts' tokens, with the marks of their start and end. Several threads may call it at once."""

# Lines of printable ASCII without `&` or `<`, which may start an HTML entity or a special token.
_PLAIN = re.compile(r"[\n -%'-;=-~]*")
_MOST_WORDS = 300_000  # about 80 MB


def cut_to(limit: int, whole: list[list[int]]) -> Tokenized:
    """Shortens each sequence to `limit` tokens. Its last one marks the end, and stays."""
    tokens = [ids if len(ids) <= limit else [*ids[: limit - 1], ids[-1]] for ids in whole]
    return tokens, [len(ids) > limit for ids in whole]


def from_transformers(library: Any) -> Tokenizer:
    if type(library).__name__ == "SiglipTokenizer":
        return _from_siglip(library)
    if not hasattr(library, "backend_tokenizer"):
        return lambda texts: [library.encode(text, verbose=False) for text in texts]
    # A copy, since the library changes its own one's settings from call to call.
    backend = tokenizers.Tokenizer.from_str(library.backend_tokenizer.to_str())
    backend.no_truncation()
    backend.no_padding()
    return lambda texts: [each.ids for each in backend.encode_batch_fast(texts)]


def from_open_clip(library: Any) -> Tokenizer:
    """Speeds up a `SimpleTokenizer` that lowers case. That is pure Python, so its vocabulary is handed to Rust."""
    merges = tokenizers.models.BPE(library.encoder, list(library.bpe_ranks), end_of_word_suffix="</w>")
    start, end = library.sot_token_id, library.eot_token_id
    special = {library.decoder[token]: token for token in library.all_special_ids}

    @lru_cache(_MOST_WORDS)
    def tokens_of(word: str) -> tuple[int, ...]:
        """Tokenizes one word. No token spans a space, so a word has the same ones wherever it stands."""
        tokens: list[int] = []
        for piece in library.pat.findall(word):
            spelt = piece.encode().decode("latin-1").translate(library.byte_encoder)  # a letter for each byte
            tokens += [special[piece]] if piece in special else [each.id for each in merges.tokenize(spelt)]
        return tuple(tokens)

    def encode(text: str) -> list[int]:
        cleaned = text.lower() if _PLAIN.fullmatch(text) else library.clean_fn(text)
        return [start, *chain.from_iterable(map(tokens_of, cleaned.split())), end]

    return lambda texts: list(map(encode, texts))


def _from_siglip(library: Any) -> Tokenizer:
    skipped, end = library.unk_token_length, library.eos_token_id

    def encode(text: str) -> list[int]:
        if not _PLAIN.fullmatch(text):
            return list(library.encode(text, verbose=False))
        # The library encodes a text behind `<unk>`, to keep its first space, and then drops those pieces.
        return [*library.sp_model.encode(library.unk_token + library.canonicalize_text(f"▁{text}"))[skipped:], end]

    return lambda texts: list(map(encode, texts))

"""Turns captions into token ids in bulk. Each way gives the ids of its library's own tokenizer, only sooner."""

import re
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
import tokenizers

from .tokens import TOKEN_LISTS

Tokenizer = Callable[[Sequence[str]], pa.ListArray]
"""Gives whole texts' tokens, with the marks of their start and end. Several threads may call it at once."""

# Lines of printable ASCII without `&` or `<`, which may start an HTML entity or a special token.
_PLAIN = re.compile(r"[\n -%'-;=-~]*")
_MOST_WORDS = 300_000  # about 80 MB


def from_transformers(library: Any) -> Tokenizer:
    if type(library).__name__ == "SiglipTokenizer":
        return _from_siglip(library)
    if not hasattr(library, "backend_tokenizer"):
        return lambda texts: pa.array([library.encode(text, verbose=False) for text in texts], TOKEN_LISTS)
    # A copy, since the library changes its own one's settings from call to call.
    backend = tokenizers.Tokenizer.from_str(library.backend_tokenizer.to_str())
    backend.no_truncation()
    backend.no_padding()
    return lambda texts: pa.array([each.ids for each in backend.encode_batch_fast(texts)], TOKEN_LISTS)


def plain_text_for(library: Any) -> Callable[[str], str]:
    """Returns a function that puts a space into whatever this tokenizer would read as a control token."""
    control_tokens = [token for token in library.get_added_vocab() if len(token.strip()) > 1]

    def as_text(text: str) -> str:
        for token in control_tokens:
            if token in text:
                text = text.replace(token, f"{token[0]} {token[1:]}")
        return text

    return as_text


def from_open_clip(library: Any) -> Tokenizer:
    """Speeds up a `SimpleTokenizer` that lowers case, which is pure Python.

    No token spans a space, so a word has the same tokens wherever it stands. Arrow splits the texts into words, and
    only each distinct word passes through Python.
    """
    merges = tokenizers.models.BPE(library.encoder, list(library.bpe_ranks), end_of_word_suffix="</w>")
    special = {library.decoder[token]: token for token in library.all_special_ids}
    start = library.decoder[library.sot_token_id]
    end = library.decoder[library.eot_token_id]

    @lru_cache(_MOST_WORDS)
    def tokens_of(word: str) -> list[int]:
        tokens: list[int] = []
        for piece in library.pat.findall(word):
            spelt = piece.encode().decode("latin-1").translate(library.byte_encoder)  # a letter for each byte
            tokens += [special[piece]] if piece in special else [each.id for each in merges.tokenize(spelt)]
        return tokens

    def encode(texts: Sequence[str]) -> pa.ListArray:
        cleaned = [text.lower() if _PLAIN.fullmatch(text) else library.clean_fn(text) for text in texts]
        words = pc.ascii_split_whitespace(pc.binary_join_element_wise(start, pa.array(cleaned, pa.string()), end, " "))
        distinct = words.values.dictionary_encode()
        by_word = pa.array(list(map(tokens_of, distinct.dictionary.to_pylist())), TOKEN_LISTS).take(distinct.indices)
        # A text's tokens start where those of its first word do.
        return pa.ListArray.from_arrays(by_word.offsets.take(words.offsets), by_word.values)

    return encode


def _from_siglip(library: Any) -> Tokenizer:
    skipped = library.unk_token_length
    end = library.eos_token_id

    def encode(text: str) -> list[int]:
        if not _PLAIN.fullmatch(text):
            return list(library.encode(text, verbose=False))
        # The library encodes a text behind `<unk>`, to keep its first space, and then drops those pieces.
        return [*library.sp_model.encode(library.unk_token + library.canonicalize_text(f"▁{text}"))[skipped:], end]

    return lambda texts: pa.array(list(map(encode, texts)), TOKEN_LISTS)

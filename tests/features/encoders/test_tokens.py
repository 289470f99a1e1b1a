"""The quick tokenizers give their libraries' ids, and the prefix tree is that of a plain dictionary."""

import json
import string
from itertools import pairwise

import numpy as np
import open_clip
import pandas as pd
import pyarrow as pa
import pytest
import transformers
from hypothesis import given
from hypothesis import strategies as st

from memetrics.corpus.memes import Corpus
from memetrics.features.encoders.base import batches_by_length
from memetrics.features.encoders.catalog import EncoderSpec
from memetrics.features.encoders.tokenizing import from_open_clip, from_transformers
from memetrics.features.encoders.tokens import TOKEN_LISTS, cut_to, tokens_from_lists
from memetrics.features.encoders.weights import locate
from tests.support.data import ROOT

DATA = ROOT.parent / "shared/data"
AWKWARD = ["'S", "'ll", "''t", "&amp;amp;", "<end_of_text>", "</s>", "[SEP]", "Ã©", "  ", *"İ▁😀\n\u017f\u2019"]
TEXTS = st.lists(st.text(string.printable, max_size=12) | st.sampled_from(AWKWARD) | st.text(max_size=3)).map("".join)
SEQUENCES = st.lists(st.lists(st.sampled_from([0, 1, 256, 70_000]), min_size=1, max_size=5), min_size=1, max_size=20)


def pair(source):
    """Ours and the library's."""
    if source == "clip":
        library = open_clip.SimpleTokenizer()
        return from_open_clip(library), lambda text: library.encode(text, add_special_tokens=True)
    library = transformers.AutoTokenizer.from_pretrained(locate(EncoderSpec.parse(source)).folder)
    return from_transformers(library), lambda text: library(text, verbose=False)["input_ids"]


@pytest.mark.filterwarnings("ignore:This sequence already has")
@pytest.mark.parametrize("name", ["clip", "siglip", "vilt"])
def test_any_text_gets_the_librarys_tokens(name, request):
    ours, theirs = pair(name if name == "clip" else f"{name}={request.getfixturevalue(f'tiny_{name}')}")

    @given(st.lists(TEXTS | st.text(string.printable[:95]), max_size=8))
    def check(texts):
        assert ours(texts).to_pylist() == [theirs(text) for text in texts]

    check()


@pytest.mark.soak
@pytest.mark.skipif(not DATA.is_dir(), reason="needs the real data")
@pytest.mark.parametrize("name", ["clip", "siglip", "minilm"])  # MiniLM has ViLT's vocabulary
def test_every_real_caption_gets_the_librarys_tokens(name, workspace, cluster):
    from memetrics import jobs

    tables = ["humor/memes.csv", "caption-contest/memes.csv", "memegenerator/library-of-congress.csv"]
    for number, source in enumerate(["imgflip/dataset", *tables]):
        jobs.import_memes(workspace, jobs.ImportSettings(source=DATA / source, id_prefix=str(number)), cluster)
    captions = {" ".join(boxes) for boxes in Corpus(workspace).read(["boxes"])["boxes"].drop_null().to_pylist()}
    captions |= set(pd.read_parquet(DATA / "caption-contest/all-memes.parquet")["caption"].dropna())
    for path in DATA.glob("harmeme/**/*.jsonl"):
        captions |= {json.loads(line)["text"] for line in path.read_bytes().splitlines()}
    ours, theirs = pair(name)
    texts = sorted(captions)
    assert len(texts) > 800_000
    assert [text for text, tokens in zip(texts, ours(texts).to_pylist(), strict=True) if tokens != theirs(text)] == []


@given(SEQUENCES)
def test_tokens_share_a_row_exactly_when_they_end_the_same_prefix(sequences):
    row_of_token, token_of_row = tokens_from_lists(sequences).shared_prefixes()
    prefixes = [tuple(each[: place + 1]) for each in sequences for place in range(len(each))]
    assert [prefixes[token] for token in token_of_row[row_of_token]] == prefixes
    assert len(token_of_row) == len(set(prefixes))


def as_lists(tokens):
    return [row[:length].tolist() for row, length in zip(tokens.grid, tokens.lengths, strict=True)]


@given(SEQUENCES, st.integers(1, 6))
def test_tokens_in_arrays_behave_as_lists_do(sequences, limit):
    tokens, truncated = cut_to(limit, pa.array(sequences, TOKEN_LISTS))
    cut = [each if len(each) <= limit else [*each[: limit - 1], each[-1]] for each in sequences]
    assert (as_lists(tokens), truncated.tolist()) == (cut, [len(each) > limit for each in sequences])
    assert as_lists(tokens[np.arange(len(cut))[::-2]]) == cut[::-2]
    assert as_lists(tokens.up_to_first_end()) == [each[: each.index(each[-1]) + 1] for each in cut]
    assert as_lists(tokens.padded_to(6, 9)) == [each + [9] * (6 - len(each)) for each in cut]
    assert as_lists(tokens.without(tokens.lengths // 2)) == [np.delete(each, len(each) // 2).tolist() for each in cut]
    assert tokens.packed().T.tolist() == [[token, place] for each in cut for place, token in enumerate(each)]


@given(st.lists(st.integers(1, 40), min_size=1, max_size=30), st.integers(1, 100))
def test_batches_hold_every_item_once_and_are_as_full_as_the_budget_allows(lengths, budget):
    lengths = np.array(lengths)
    batches = list(batches_by_length(lengths, budget))
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(len(batch) == 1 or len(batch) * lengths[batch].max() <= budget for batch in batches)
    assert all((len(batch) + 1) * lengths[following[0]] > budget for batch, following in pairwise(batches))


@given(SEQUENCES)
def test_tokens_share_an_input_exactly_when_they_have_one_id_and_position(sequences):
    pair_of_token, token_of_pair = tokens_from_lists(sequences).shared_inputs()
    pairs = [pair for each in sequences for pair in enumerate(each)]
    assert [pairs[token] for token in token_of_pair[pair_of_token]] == pairs
    assert len(token_of_pair) == len(set(pairs))

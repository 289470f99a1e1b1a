import math

import pytest

from memetrics.analysis.learning import phrases, resampling
from memetrics.analysis.learning.heads import HEADS
from memetrics.cluster import connection


@pytest.fixture(scope="module", autouse=True)
def small_and_in_this_process():
    """Runs all work here unless a test passes a cluster, at small sizes. tests/analysis covers the full ones."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(connection, "SMALL_WORK_SECONDS", math.inf)
        patch.setattr(resampling, "RESAMPLES", 200)
        patch.setitem(HEADS["mlp"].settings, "width", 32)
        patch.setattr(phrases, "_WORDS", 2**12)
        patch.setattr(phrases, "_PAIRS", 2**14)
        patch.setattr(phrases, "BUCKETS", 1 + 2**12 + 2**14)
        yield


@pytest.fixture(scope="session")
def tiny_writer(tmp_path_factory):
    """A language model with random weights and a few words, one of which parts the boxes of a caption."""
    import tokenizers
    import torch
    import transformers

    words = ["</s>", "<unk>", "|", "otter", "violin", "glacier", "pancake", "lantern", "cactus", "walrus", "meadow"]
    vocabulary = tokenizers.Tokenizer(tokenizers.models.WordLevel({word: n for n, word in enumerate(words)}, "<unk>"))
    vocabulary.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer = transformers.PreTrainedTokenizerFast(tokenizer_object=vocabulary, eos_token="</s>", unk_token="<unk>")
    tokenizer.chat_template = "{% for message in messages %}{{ message.content }} {% endfor %}"
    config = transformers.LlamaConfig(
        vocab_size=len(words),
        hidden_size=16,
        intermediate_size=16,
        num_hidden_layers=1,
        num_attention_heads=2,
        eos_token_id=0,
    )
    folder = tmp_path_factory.mktemp("writer")
    torch.manual_seed(0)
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    tokenizer.save_pretrained(folder)
    return folder

"""What only a real GPU can show. None of it needs the hub."""

import numpy as np
import pytest
import torch

from memetrics import jobs
from memetrics.analysis.learning.folds import Examples
from memetrics.analysis.learning.heads.fitting import Head
from memetrics.cluster.devices import visible_gpus
from memetrics.corpus.images import decode
from memetrics.features import open_features
from memetrics.features.encoders.base import fast_dtypes
from memetrics.features.encoders.kernels import Packing, attention
from memetrics.features.encoding import embed_inputs
from tests.support import references, vlms
from tests.support.data import import_rows, meme_rows, picture
from tests.support.encoders import CAPTIONS, IMAGES, encode, load

pytestmark = pytest.mark.skipif(not visible_gpus(), reason="needs a GPU")
TOLERANCES = {torch.bfloat16: 0.03, torch.float16: 0.004, torch.float32: 1e-4}
CUDA = torch.device("cuda")


@pytest.fixture(params=TOLERANCES, ids=str)
def dtype(request):
    if request.param not in fast_dtypes(CUDA):
        pytest.skip("needs a GPU with bfloat16")
    return request.param


@pytest.mark.parametrize(("causal", "one_query"), [(True, False), (False, False), (False, True)])
def test_attention_in_one_call_is_that_of_each_sequence_alone(causal, one_query, dtype):
    lengths = np.array([1, 7, 7, 64, 65, 200, 3])
    torch.manual_seed(0)
    query, key, value = torch.randn(lengths.sum(), 3, 4, 64).to("cuda", dtype).unbind(1)
    query = query[: len(lengths)] if one_query else query
    found = attention(query, key, value, Packing(lengths, query.device), causal)
    expected = references.attention(*(each.double().cpu().numpy() for each in (query, key, value)), lengths, causal)
    np.testing.assert_allclose(found.float().cpu(), expected, atol=TOLERANCES[dtype])


def test_each_packed_encoder_matches_its_library_on_the_cpu(dtype, tiny_clip, tiny_siglip, tiny_vilt):
    for name, folder, expected in [
        ("clip", tiny_clip, references.clip(f"local-dir:{tiny_clip}", IMAGES, CAPTIONS)),
        ("siglip", tiny_siglip, references.two_towers(tiny_siglip, IMAGES, CAPTIONS)),
    ]:
        encoder = load(name, folder, "cuda")
        encoder.use(dtype)
        references.assert_matches(encode(encoder, images=IMAGES)[0], expected[0])
        references.assert_matches(encode(encoder, CAPTIONS)[0], expected[1])
    encoder, images = load("vilt", tiny_vilt, "cuda"), [*IMAGES, *IMAGES[:2]]
    encoder.use(dtype)
    references.assert_matches(encode(encoder, CAPTIONS, images)[0], references.vilt(tiny_vilt, images, CAPTIONS))


def test_the_vision_language_encoder_matches_its_library_on_the_cpu(dtype, tiny_vlm):
    encoder = load("vlm", tiny_vlm, "cuda")
    encoder.use(dtype)
    captions = ["when you sleep", "why me, boss?", "cat"]
    inputs = [(caption, str(seed)) for seed in range(3) for caption in captions[seed:]]
    encoder.checked_for = "job"  # or it would choose a precision of its own
    found = embed_inputs(encoder, inputs, lambda seed: decode(picture(int(seed))), "job").vectors
    library = vlms.Library(tiny_vlm)
    expected = [library.state(decode(picture(int(seed))), caption) for caption, seed in inputs]
    references.assert_matches(found, np.array(expected))


def test_a_full_gpu_costs_no_row(tiny_vilt):
    encoder, inputs = load("vilt", tiny_vilt, "cuda"), [(f"caption {n}", "0") for n in range(256)]
    expected = embed_inputs(encoder, inputs, lambda _: decode(picture(0)), "job").vectors
    torch.cuda.empty_cache()
    allowed, before = torch.cuda.memory_reserved() + 70 * 2**20, torch.cuda.memory_stats()["num_ooms"]
    torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])
    try:
        block = embed_inputs(encoder, inputs, lambda _: decode(picture(0)), "job")
    finally:
        torch.cuda.set_per_process_memory_fraction(1.0)
    assert torch.cuda.memory_stats()["num_ooms"] > before
    assert block.reasons == {}
    references.assert_same_vectors(block.vectors, expected)


def test_the_mlp_learns_on_a_gpu_and_repeats_itself():
    x, label = np.random.default_rng(0).standard_normal((700, 30), np.float32), np.arange(700) % 2
    x[:, 0] += 4 * label
    data = Examples(x, label, label.astype(float), np.arange(700))
    first, second = (Head("mlp", device="cuda").fit(data[:500], np.arange(500) >= 400, [30]) for _ in range(2))
    assert np.mean((first.network.logits(x[500:]) >= 0) == label[500:]) > 0.9
    np.testing.assert_array_equal(first.network.logits(x), second.network.logits(x))


def poison_cuda():
    torch.zeros(1, device="cuda")[torch.tensor([5], device="cuda")].item()


def test_a_job_uses_the_gpu_and_goes_on_without_it_once_it_is_broken(
    workspace, tmp_path, tiny_clip, caplog, monkeypatch
):
    monkeypatch.setattr(jobs.Cluster, "asks_for_gpus", False)  # a job that asked for them would stop
    settings = jobs.EmbedSettings(encoders=f"clip={tiny_clip}")
    with jobs.Cluster() as cluster:
        cluster.client.wait_for_workers(1)  # so small a job would not start them
        import_rows(workspace, cluster, tmp_path / "first", rows := meme_rows())
        made = jobs.embed(workspace, settings, cluster).encoders["clip"]
        assert (made.embedded, made.device, f"torch.{made.precision}") == (15, "cuda", str(fast_dtypes(CUDA)[0]))
        on_gpu = [address for address, used in cluster.client.run(torch.cuda.is_initialized).items() if used]
        assert len(on_gpu) == len(visible_gpus()) < len(cluster.client.nthreads())

        cluster.client.run(poison_cuda, workers=on_gpu, on_error="ignore")
        import_rows(workspace, cluster, tmp_path / "more", more := meme_rows(start=5))
        made = jobs.embed(workspace, settings, cluster).encoders["clip"]
        assert (made.embedded, made.failed, made.device) == (15, 0, "cpu")
    assert "cannot use its GPU" in caplog.text
    ids, captions = zip(*((row["meme_id"], f"{row['upper']} {row['lower']}") for row in rows + more), strict=True)
    expected = references.clip(f"local-dir:{tiny_clip}", IMAGES, captions)[1]
    references.assert_matches(open_features(workspace.url).matrix("clip-caption", ids), expected)

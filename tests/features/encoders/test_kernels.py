import numpy as np
import pytest
import torch
from scipy.special import erf, expit
from torch.utils._python_dispatch import TorchDispatchMode

from memetrics.features.encoders import kernels
from memetrics.features.encoders.kernels import Dense, Packing, attention
from memetrics.features.encoders.tower import Layer, Tower
from tests.support import references

ACTIVATIONS = {
    "none": lambda x: x,
    "gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2,
    "swish": lambda x: x * expit(x),
    "gelu_tanh": lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2,
}
CPU = torch.device("cpu")
TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 0.03}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("has_onednn", [True, False])
def test_a_dense_layer_is_exact_by_either_route(activation, has_onednn, monkeypatch):
    if not has_onednn:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    rng = np.random.default_rng(0)
    x, weight, bias = (rng.standard_normal(shape, np.float32) for shape in [(50, 6), (40, 6), 40])
    result = Dense(torch.tensor(weight), torch.tensor(bias), activation).prepared(torch.float32)(torch.tensor(x))
    np.testing.assert_allclose(result, ACTIVATIONS[activation](x @ weight.T + bias), atol=1e-5)


@pytest.mark.parametrize(("causal", "one_query"), [(True, False), (False, False), (False, True)])
@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES.items())
@pytest.mark.parametrize("has_amx", [True, False])
def test_attention_is_a_softmax_within_each_sequence(causal, one_query, dtype, tolerance, has_amx, monkeypatch):
    monkeypatch.setattr(kernels, "_cpu_has_amx", lambda: has_amx)
    lengths = np.array([1, *[9] * 30, 4, *[40] * 7])  # few and many, short and long
    query, key, value = np.random.default_rng(0).standard_normal((3, lengths.sum(), 4, 16))
    parts = (query[: len(lengths)] if one_query else query, key, value)
    result = attention(*(torch.tensor(each, dtype=dtype) for each in parts), Packing(lengths, CPU), causal)
    np.testing.assert_allclose(result.float(), references.attention(*parts, lengths, causal), atol=tolerance)


class Calls(TorchDispatchMode):
    def __init__(self):
        super().__init__()
        self.attention = []

    def __torch_dispatch__(self, function, types, args=(), kwargs=None):
        if "attention" in function.__name__ or "softmax" in function.__name__:
            self.attention.append(args)
        return function(*args, **kwargs or {})


def test_off_the_cpu_a_layer_attends_in_one_call_whatever_the_lengths():
    """On torch's meta device, which checks a kernel's arguments and computes nothing."""
    lengths = np.arange(1, 41)
    with torch.device("meta"):
        dense = [Dense.of(torch.nn.Linear(32, width)) for width in (32, 64, 32, 32, 32)]
        layers = [Layer(torch.nn.LayerNorm(32), *dense[:3], torch.nn.LayerNorm(32), *dense[3:]) for _ in range(3)]
        x = torch.empty(lengths.sum(), 32)
    with Calls() as calls, torch.no_grad():
        pooled = Tower(layers, heads=4, keeps="last", causal=True)(x, Packing(lengths, x.device))
    assert pooled.shape == (40, 32)
    # The queries' shape, the longest query and key, and whether it is causal.
    described = [(query.shape, *rest[5:7], rest[8]) for query, *rest in calls.attention]
    assert described == [((1, 820, 4, 8), 40, 40, True)] * 2 + [((1, 40, 4, 8), 1, 40, False)]

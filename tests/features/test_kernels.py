import numpy as np
import pytest
import torch
from scipy.special import erf, expit, softmax

from memetrics.features.encoders.kernels import Dense, attention

ACTIVATIONS = {"none": lambda x: x, "gelu": lambda x: x * (1 + erf(x / 2**0.5)) / 2, "swish": lambda x: x * expit(x)}
TOLERANCES = {torch.float32: 1e-5, torch.bfloat16: 0.03}


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("has_onednn", [True, False])
def test_a_dense_layer_is_exact_by_either_route(activation, has_onednn, monkeypatch):
    if not has_onednn:
        monkeypatch.setattr(torch.backends.mkldnn, "is_available", lambda: False)
    rng = np.random.default_rng(0)
    x, weight, bias = (rng.standard_normal(shape, np.float32) for shape in [(50, 6), (40, 6), 40])
    result = Dense(torch.tensor(weight), torch.tensor(bias), activation)(torch.tensor(x))
    np.testing.assert_allclose(result, ACTIVATIONS[activation](x @ weight.T + bias), atol=1e-5)


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize(("dtype", "tolerance"), TOLERANCES.items())
def test_attention_is_a_softmax_over_scaled_products(causal, dtype, tolerance):
    query, key, value = parts = np.random.default_rng(0).standard_normal((3, 2, 4, 9, 16))
    scores = np.where(np.tri(9) if causal else True, query @ key.swapaxes(2, 3) / 4, -np.inf)
    result = attention(*torch.tensor(parts, dtype=dtype), causal)
    np.testing.assert_allclose(result.float(), softmax(scores, -1) @ value, atol=tolerance)

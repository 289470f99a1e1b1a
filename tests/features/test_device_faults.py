"""A bad device costs no row. The errors are torch's own classes, with the messages that CUDA gives."""

import numpy as np
import pytest
import torch

from memetrics.cluster.worker import blaming_device
from memetrics.features.encoders import loading, open_clip_models
from memetrics.features.encoders.base import Item
from memetrics.features.encoding import embed_inputs
from memetrics.storage.device_faults import is_device_fault
from memetrics.storage.errors import DeviceError
from tests.support.encoders import CAPTIONS, IMAGES, load
from tests.support.references import assert_same_vectors

INPUTS = [(caption, None) for caption in CAPTIONS * 4]
OUT_OF_MEMORY = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
FAULTS = [
    OUT_OF_MEMORY,
    MemoryError(),
    torch.AcceleratorError("an illegal memory access was encountered"),
    RuntimeError("CUDA error: CUBLAS_STATUS_EXECUTION_FAILED when calling `cublasGemmEx`"),
    RuntimeError("GET was unable to find an engine to execute this computation"),
    RuntimeError("cuDNN error: CUDNN_STATUS_NOT_INITIALIZED"),
]


def raiser(error):
    def fail(*_, **__):
        raise error

    return fail


def embedded(encoder, job):
    return embed_inputs(encoder, INPUTS, None, job)


@pytest.mark.parametrize("fault", FAULTS, ids=repr)
@pytest.mark.parametrize("job", ["checked", "in its self-check"])
def test_a_devices_error_is_never_a_rows(tiny_clip, monkeypatch, fault, job):
    encoder = load("clip", tiny_clip)
    embedded(encoder, "checked")
    precision = encoder.precision
    monkeypatch.setattr(encoder, "_forward", raiser(fault))
    with pytest.raises(DeviceError, match=r"ran out of memory|had a GPU error"), blaming_device():
        embedded(encoder, job)
    assert encoder.precision == precision


def test_memory_that_runs_out_while_loading_is_not_blamed_on_the_checkpoint(tiny_clip, monkeypatch):
    monkeypatch.setattr(loading, "_loaded", {})
    too_large = lambda *_, **__: torch.empty(2**60, dtype=torch.uint8)  # noqa: E731
    for loader in (too_large, raiser(RuntimeError("CUDA error: out of memory"))):
        monkeypatch.setattr(open_clip_models.open_clip, "create_model", loader)
        with pytest.raises(DeviceError, match="ran out of memory"), blaming_device():
            load("clip", tiny_clip)


def test_a_model_without_room_for_its_16_bit_copy_runs_in_float32(tiny_clip, monkeypatch):
    encoder = load("clip", tiny_clip)
    encoder.use(torch.float32)
    monkeypatch.setattr(encoder, "_compile", raiser(OUT_OF_MEMORY))
    [note] = encoder.calibrate([Item("such wow")], [torch.bfloat16, torch.float32])
    assert note.endswith("stepped down to float32")


def test_batches_shrink_while_memory_is_short_and_no_longer(tiny_clip, monkeypatch):
    encoder, sizes, room = load("clip", tiny_clip), [], [len(INPUTS)]
    expected, forward = embedded(encoder, "job").vectors, encoder._forward

    def cramped(tokens, pixels):
        if len(tokens) > room[0]:
            raise OUT_OF_MEMORY
        sizes.append(len(tokens))
        return forward(tokens, pixels)

    monkeypatch.setattr(encoder, "_forward", cramped)
    for room[0] in (1, len(INPUTS)):
        block = embedded(encoder, "job")
        assert block.reasons == {}
        assert_same_vectors(block.vectors, expected)
    assert sizes == [1] * len(INPUTS) + [len(INPUTS)]


def test_a_row_that_fails_the_self_check_costs_only_itself(tiny_clip, monkeypatch):
    encoder = load("clip", tiny_clip)
    reference = encoder.reference
    monkeypatch.setattr(encoder, "reference", lambda item: reference(item) if item.text else int("poison"))
    assert list(embed_inputs(encoder, [("", None), *INPUTS], None, "new").reasons) == [0]
    assert encoder.checked_for == "new"


def test_an_image_too_large_for_memory_is_its_rows_fault_and_not_the_devices(tiny_clip):
    images = {"huge": raiser(MemoryError()), "small": lambda: IMAGES[0]}
    block = embed_inputs(load("clip", tiny_clip), [(None, name) for name in images], lambda name: images[name](), "job")
    assert block.reasons == {0: "it is too large to decode"}
    assert np.isfinite(block.vectors[1]).all()


def test_a_caption_that_quotes_an_error_is_no_fault_and_a_wrapped_fault_is_one():
    def wrapped(cause):
        error = RuntimeError(repr(cause))
        error.__cause__ = cause
        return error

    quoting = ValueError("cannot read 'CUDA error: out of memory'")
    assert [is_device_fault(each) for each in (quoting, wrapped(quoting), wrapped(OUT_OF_MEMORY))] == [
        False,
        False,
        True,
    ]

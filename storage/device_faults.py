"""Tells a failure of the GPU or of memory from one of the data. It needs no torch."""

import re
from collections.abc import Iterator

_NO_MEMORY = re.compile(
    "out of memory|can't allocate memory|not enough memory|_STATUS_ALLOC_FAILED|std::bad_alloc"
    # What cuDNN, a partitioned GPU and oneDNN say instead.
    "|unable to find an engine|Unable to find a valid cuDNN algorithm|NVML_SUCCESS == r|could not create a primitive$"
)
_GPU = re.compile("CUDA (driver )?error|cuDNN (Frontend )?error|CU(BLAS|DNN|SOLVER)_STATUS_|NVIDIA driver")


def is_out_of_memory(error: BaseException) -> bool:
    """Tells whether memory ran out, so that less work at a time might succeed."""
    return any(_matches(each, ("MemoryError", "OutOfMemoryError"), _NO_MEMORY) for each in _with_causes(error))


def is_device_fault(error: BaseException) -> bool:
    """Tells whether a GPU or memory failed, so that the same rows might succeed on another worker."""
    on_gpu = any(_matches(each, ("AcceleratorError", "OutOfMemoryError"), _GPU) for each in _with_causes(error))
    return on_gpu or is_out_of_memory(error)


def _matches(error: BaseException, classes: tuple[str, ...], message: re.Pattern[str]) -> bool:
    # Only RuntimeError's messages are torch's own. Another error may quote a caption.
    by_class = any(kind.__name__ in classes for kind in type(error).__mro__)
    return by_class or (
        isinstance(error, RuntimeError) and error.__cause__ is None and bool(message.search(str(error)))
    )


def _with_causes(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__cause__

"""What every session reports in the same way."""

import math
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nightbench_worker.protocol import Message

FP32_LIMIT = 1e-4
AMP_CAP = 0.2


def worst_error(pairs: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> float | None:
    """The largest RMSE over RMS among (output, reference) pairs, or None if one is no number."""
    errors = [_error(*pair) for pair in pairs]
    return max(errors, default=0.0) if all(map(math.isfinite, errors)) else None


def _error(output: NDArray[Any], reference: NDArray[Any]) -> float:
    if output.shape != reference.shape:
        return math.inf
    wrong = scale = 0.0
    # Sample by sample, since a batch of logits in fp64 takes gigabytes.
    for ours, theirs in zip(*np.atleast_1d(output, reference), strict=True):
        counted = ~((theirs == -math.inf) & (ours == theirs))  # A masked logit agrees.
        wanted = np.where(counted, theirs, 0).astype(np.float64)
        wrong += float(np.square(np.where(counted, ours, 0) - wanted).sum())
        scale += float(np.square(wanted).sum())
    return wrong and (math.sqrt(wrong / scale) if scale > 0 else math.inf)


def verdict(name: str, error: float | None, limit: float) -> Message:
    return {
        "name": name,
        "error": error,
        "limit": limit,
        "passed": error is not None and error <= limit,
    }


def bf16_label() -> str:
    # oneDNN also claims bf16 on plain AVX-512, where it converts in software.
    return "native" if "bf16" in Path("/proc/cpuinfo").read_text() else "emulated"

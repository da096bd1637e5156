"""What every session reports in the same way."""

import math
import statistics
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nightbench_worker.protocol import Message

FP32_LIMIT = 1e-4
AMP_CAP = 0.2
_AMP_FACTOR = 3
_FEW_ELEMENTS = 16


class Errors(NamedTuple):
    """RMSE over the reference's RMS, or None if that is no number."""

    overall: float | None
    by_sample: float | None  # Of the worst sample, or overall if that is worse.


def worst_errors(pairs: Iterable[tuple[NDArray[Any], NDArray[Any]]]) -> Errors:
    """The largest among (output, reference) pairs, whose samples lie along the first axis."""
    errors = np.array([(0.0, 0.0), *(_errors(*pair) for pair in pairs)])
    if not np.isfinite(errors).all():
        return Errors(None, None)
    return Errors(*map(float, errors.max(axis=0)))


def _errors(output: NDArray[Any], reference: NDArray[Any]) -> tuple[float, float]:
    if output.shape != reference.shape:
        return math.inf, math.inf
    # Sample by sample, since a batch of logits in fp64 takes gigabytes.
    squares = [_squares(*sample) for sample in zip(*np.atleast_1d(output, reference), strict=True)]
    wrong, scale = np.array(squares).reshape(-1, 2).T
    if wrong.sum() == 0:
        return 0.0, 0.0
    if not scale.sum() > 0:
        return math.inf, math.inf
    # A sample may lie near zero by chance, as one logit often does. Rounding then looks large.
    has_few = output.size < _FEW_ELEMENTS * len(squares)
    least = statistics.median_low(scale[scale > 0]) * (1 if has_few else 1e-4)
    overall = math.sqrt(wrong.sum() / scale.sum())
    return overall, max(overall, math.sqrt((wrong / np.maximum(scale, least)).max()))


def _squares(ours: NDArray[Any], theirs: NDArray[Any]) -> tuple[float, float]:
    counted = ~((theirs == -math.inf) & (ours == theirs))  # A masked logit agrees.
    wanted = np.where(counted, theirs, 0).astype(np.float64)
    return np.square(np.where(counted, ours, 0) - wanted).sum(), np.square(wanted).sum()


def verdict(name: str, error: float | None, limit: float) -> Message:
    return {
        "name": name,
        "error": error,
        "limit": limit,
        "passed": error is not None and error <= limit,
    }


def amp_verdicts(name: str, errors: Errors, eager: Errors) -> list[Message]:
    """Holds each error to that of AMP eager."""

    def held_to(scope: str, error: float | None, baseline: float | None) -> Message:
        limit = AMP_CAP if baseline is None else max(_AMP_FACTOR * baseline, FP32_LIMIT)
        return {**verdict(name + scope, error, min(limit, AMP_CAP)), "reference_error": baseline}

    verdicts = [held_to("", errors.overall, eager.overall)]
    if errors.by_sample != errors.overall:
        verdicts.append(held_to(", by sample", errors.by_sample, eager.by_sample))
    return verdicts

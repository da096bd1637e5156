"""The `check` request: a backend's outputs against eager PyTorch and against fp64."""

import contextlib
import copy
import math
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray

from nightbench_worker.backends.runner import Runner
from nightbench_worker.backends.torch_eager import Eager
from nightbench_worker.models.model import Comparand, Inputs, Outputs, Size
from nightbench_worker.protocol import Message, RequestError
from nightbench_worker.verdicts import (
    AMP_CAP,
    FP32_LIMIT,
    Errors,
    amp_verdicts,
    verdict,
    worst_errors,
)
from nightbench_worker.workload import Workload


def check(workload: Workload, runner: Runner) -> Message:
    model, timed = workload.model, workload.size
    smaller = _smaller_sizes(workload)
    runs = [(timed, workload.inputs)]
    if workload.dynamic:
        runs += [(size, model.random_inputs(size)) for size in smaller]

    def label(size: Size) -> Message:
        return {"batch": size.batch, model.extent_name: size.extent}

    precise = timed if model.is_own else smaller[-1]
    checks: list[Message] = []
    # The user's model need not be able to compute in fp64.
    with contextlib.suppress(*[RuntimeError] * model.is_own):
        checks += [{"size": label(precise), **v} for v in _against_fp64(workload, precise)]
    for size, inputs in runs:
        checks += [{"size": label(size), **v} for v in _against_eager(workload, runner, inputs)]
        if runner.compiles > 1:
            raise RequestError(
                f"{label(size)} needed another compile", status="dynamic_specialized"
            )
    return {
        "passed": all(entry["passed"] for entry in checks),
        "compiles": runner.compiles,
        "sizes_run": [label(size) for size, _ in runs],
        "checks": checks,
    }


def _smaller_sizes(workload: Workload) -> list[Size]:
    """Two cheap sizes that differ from the timed one, and from each other, in both dimensions."""
    timed = workload.size
    batches = [batch for batch in (3, 2, 4) if batch != timed.batch]
    if workload.model.is_own:
        return [Size(batch, timed.extent) for batch in batches[:2]]
    extents = [extent for extent in workload.model.check_extents if extent != timed.extent]
    return [Size(batches[i], extents[i]) for i in range(2)]


def _against_fp64(workload: Workload, size: Size) -> list[Message]:
    model, name = workload.model, "eager against fp64"
    inputs = model.random_inputs(size)
    outputs = model.unpack(workload.module(*inputs.values()))
    precise = {key: x.double() if x.is_floating_point() else x for key, x in inputs.items()}
    reference = model.reference(copy.deepcopy(workload.module).double(), precise, outputs)
    error = _worst_errors(outputs, reference).by_sample
    return [verdict(name, error, FP32_LIMIT), *_buckets(name, reference, FP32_LIMIT)]


def _against_eager(workload: Workload, runner: Runner, inputs: Inputs) -> list[Message]:
    model, name = workload.model, f"{workload.case.backend} against fp32 eager"
    outputs = model.unpack(runner.bind(inputs)())
    reference = model.reference(workload.module, inputs, outputs)
    errors = _worst_errors(outputs, reference)
    if not workload.amp:
        return [verdict(name, errors.by_sample, FP32_LIMIT), *_buckets(name, reference, FP32_LIMIT)]
    buckets = _buckets(name, reference, AMP_CAP)
    baseline = errors
    if not isinstance(runner, Eager):
        outputs = model.unpack(Eager(workload.module, amp=True).bind(inputs)())
        if buckets:
            reference = model.reference(workload.module, inputs, outputs)
        baseline = _worst_errors(outputs, reference)
    return [*amp_verdicts(name, errors, baseline), *buckets]


def _buckets(name: str, reference: Comparand, limit: float) -> list[Message]:
    if reference.shortfall is None:
        return []
    finite = reference.shortfall if math.isfinite(reference.shortfall) else None
    return [verdict(f"buckets of {name}", finite, limit)]


def _worst_errors(outputs: Outputs, reference: Comparand) -> Errors:
    def array(x: torch.Tensor) -> NDArray[Any]:
        return np.asarray(x.float() if x.dtype == torch.bfloat16 else x)

    return worst_errors((array(outputs[name]), array(x)) for name, x in reference.outputs.items())

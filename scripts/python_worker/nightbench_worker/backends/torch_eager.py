"""PyTorch, operator by operator."""

from collections.abc import Callable

import torch

from nightbench_worker.backends.runner import Runner
from nightbench_worker.models.model import Inputs
from nightbench_worker.workload import Workload


class Eager(Runner):
    def __init__(self, forward: Callable[..., torch.Tensor], amp: bool) -> None:
        self._forward = forward
        self._amp = amp

    def bind(self, inputs: Inputs) -> Callable[[], torch.Tensor]:
        def call() -> torch.Tensor:
            with torch.autocast("cpu", torch.bfloat16, enabled=self._amp):
                return self._forward(*inputs.values())

        return call


def prepare(workload: Workload) -> Runner:
    return Eager(workload.module, workload.amp)

"""torch.compile, by default with freezing and the C++ wrapper."""

import os
import time
from collections.abc import Callable

import torch
import torch._inductor.config
import torch.fx.experimental._config as shape_config
from torch._dynamo.utils import counters
from torch.fx.experimental.symbolic_shapes import ConstraintViolationError

from nightbench_worker.backends.runner import Runner
from nightbench_worker.backends.torch_eager import Eager
from nightbench_worker.models.model import Inputs
from nightbench_worker.protocol import RequestError
from nightbench_worker.workload import Workload


class Inductor(Runner):
    def __init__(self, workload: Workload) -> None:
        self._workload = workload
        start = time.perf_counter()
        compiled = torch.compile(
            workload.module,
            dynamic=None if workload.dynamic else False,
            mode="max-autotune" if workload.case.backend.endswith("-autotune") else None,
        )
        self._compiled = Eager(compiled, workload.amp)
        call = self.bind(workload.inputs)
        try:
            call()
        except ConstraintViolationError as error:
            raise RequestError(str(error)[:1000], status="dynamic_specialized") from error
        # The first call both compiles and runs, so the time of a second is taken off.
        compiled_at = time.perf_counter()
        call()
        self.compile_s = max(0.0, (compiled_at - start) - (time.perf_counter() - compiled_at))

    def bind(self, inputs: Inputs) -> Callable[[], torch.Tensor]:
        for tensor in inputs.values() if self._workload.dynamic else ():
            for axis in self._workload.model.dynamic_axes(tensor):
                torch._dynamo.mark_dynamic(tensor, axis)
        run = self._compiled.bind(inputs)

        def call() -> torch.Tensor:
            # One compile makes several graphs where a model has graph breaks.
            graphs = counters["stats"]["unique_graphs"]
            output = run()
            self.compiles += counters["stats"]["unique_graphs"] > graphs
            return output

        return call


def prepare(workload: Workload) -> Runner:
    config = torch._inductor.config
    config.freezing = os.environ.get("TORCHINDUCTOR_FREEZING", "1") == "1"
    config.cpp_wrapper = os.environ.get("TORCHINDUCTOR_CPP_WRAPPER", "1") == "1"
    if workload.dynamic and workload.size.batch == 1:
        # PyTorch otherwise turns every size of 1 into a constant.
        shape_config.backed_size_oblivious = True
    return Inductor(workload)

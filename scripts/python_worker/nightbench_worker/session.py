"""One loaded case."""

import gc
import os
import platform
import sys

import torch
from safetensors.torch import save_file

from nightbench_worker import accuracy, startup
from nightbench_worker.backends import Backend
from nightbench_worker.backends.runner import Runner
from nightbench_worker.protocol import Case, Message
from nightbench_worker.workload import Workload


class Session:
    def __init__(self, case: Case, backend: Backend, cpus: set[int]) -> None:
        torch.set_grad_enabled(False)
        torch.set_num_threads(case.threads)
        self._workload = Workload(case)

        # OpenMP has bound this thread to one CPU, which compilers and thread pools would inherit.
        bound = os.sched_getaffinity(0)
        os.sched_setaffinity(0, cpus)
        self._runner: Runner = backend.load().prepare(self._workload)
        os.sched_setaffinity(0, bound)

        self.call = self._runner.bind(self._workload.inputs)
        # Otherwise a timed call may pay for a collection that walks the whole of PyTorch.
        gc.freeze()

    def describe(self) -> Message:
        workload = self._workload
        case = workload.case
        libraries = {name: sys.modules.get(name) for name in ("torch", "timm", "transformers")}
        description = workload.describe()
        return {
            **description,
            "compile_s": self._runner.compile_s,
            "case": {
                **description["case"],
                "backend": case.backend,
                "precision": case.precision,
                "shape": case.shape,
                "threads": torch.get_num_threads(),
            },
            "load_s": workload.build_s + (self._runner.compile_s or 0),
            # Where PyTorch does hand bf16 to oneDNN, nightbench asks oneDNN how it computes.
            "bf16": "emulated"
            if workload.amp and not torch.ops.mkldnn._is_mkldnn_bf16_supported()
            else None,
            "versions": {
                "python": platform.python_version(),
                "allocator": startup.allocator(),
                "isa": torch.backends.cpu.get_cpu_capability(),
                **{name: str(module.__version__) for name, module in libraries.items() if module},
            },
        }

    def check(self) -> Message:
        return accuracy.check(self._workload, self._runner)

    def save_outputs(self, path: str) -> None:
        outputs = self._workload.model.unpack(self.call())
        save_file(
            {
                name: (x.float() if x.is_floating_point() else x).clone(
                    memory_format=torch.contiguous_format
                )
                for name, x in outputs.items()
            },
            path,
        )

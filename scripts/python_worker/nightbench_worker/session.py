"""One loaded case."""

import gc
import os
import platform
import sys
import time
from pathlib import Path

import torch
from safetensors.torch import save_file

from nightbench_worker import accuracy, startup
from nightbench_worker.backends import Backend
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
        self._runner = backend.prepare(self._workload)
        os.sched_setaffinity(0, bound)

        self._call = self._runner.bind(self._workload.inputs)
        # Otherwise a timed call may pay for a collection that walks the whole of PyTorch.
        gc.freeze()

    def describe(self) -> Message:
        workload = self._workload
        case = workload.case
        libraries = {name: sys.modules.get(name) for name in ("torch", "timm", "transformers")}
        return {
            "compile_s": self._runner.compile_s,
            "case": {
                "model": workload.model.name,
                "backend": case.backend,
                "precision": case.precision,
                "shape": case.shape,
                "threads": torch.get_num_threads(),
                "batch": workload.size.batch,
                "seq": workload.size.extent if workload.model.extent_name == "seq" else None,
            },
            "bf16": _bf16_support() if workload.amp else None,
            "versions": {
                "python": platform.python_version(),
                "allocator": startup.allocator(),
                "isa": torch.backends.cpu.get_cpu_capability(),
                **{name: str(module.__version__) for name, module in libraries.items() if module},
            },
            **workload.describe(),
        }

    def run(self, calls: int) -> list[float]:
        seconds = []
        for _ in range(calls):
            start = time.perf_counter()
            self._call()
            seconds.append(time.perf_counter() - start)
        return seconds

    def check(self) -> Message:
        return accuracy.check(self._workload, self._runner)

    def save_outputs(self, path: str) -> None:
        save_file({"output": self._call().float().contiguous()}, path)


def _bf16_support() -> str:
    # oneDNN also claims bf16 on plain AVX-512, where it converts in software.
    in_hardware = "bf16" in Path("/proc/cpuinfo").read_text()
    return "native" if in_hardware and torch.ops.mkldnn._is_mkldnn_bf16_supported() else "emulated"

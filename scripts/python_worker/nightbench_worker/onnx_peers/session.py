"""One loaded case: an ONNX file, or a built-in model that is exported to one."""

import gc
import os
import platform
import time
from collections.abc import Callable

import numpy as np
from safetensors.numpy import load_file, save_file

from nightbench_worker import startup
from nightbench_worker.apart import apart
from nightbench_worker.backends import Backend
from nightbench_worker.onnx_peers import source
from nightbench_worker.onnx_peers.runtime import Arrays, Request, Runtime
from nightbench_worker.protocol import Case, Message, RequestError

_SEED = 1337


class Session:
    def __init__(self, case: Case, backend: Backend, cpus: set[int]) -> None:
        # An OpenMP runtime that NumPy loaded may have bound this thread to one CPU.
        os.sched_setaffinity(0, cpus)
        self._case = case
        found = apart(lambda: source.read(case))
        self._path, self._description = found.path, found.description
        if found.inputs_file:
            self._inputs = load_file(found.inputs_file)
        else:
            self._inputs = self._given(case.inputs) if case.inputs else self._drawn(0)
        request = self._request_for(found, sorted(cpus))
        # Making the inputs took memory that is not the runtime's.
        startup.forget_peak_memory()
        prepare = backend.load().prepare
        start = time.perf_counter()
        self._runtime: Runtime = prepare(request)
        self._compile_s = time.perf_counter() - start
        self.call = self._runtime.bind(self._inputs)
        gc.freeze()

    def _drawn(self, size: int) -> Arrays:
        random = np.random.default_rng(_SEED)
        return {
            feed["name"]: np.asarray(
                random.integers(*feed["range"], feed["shapes"][size], endpoint=True)
                if feed.get("range")
                else random.standard_normal(feed["shapes"][size]),
                feed["type"],
            )
            for feed in self._case.feeds or []
        }

    def _given(self, path: str) -> Arrays:
        arrays = load_file(path)
        return {f["name"]: arrays[f["name"]].astype(f["type"]) for f in self._case.feeds or []}

    def _request_for(self, found: source.Source, cpus: list[int]) -> Request:
        case = self._case
        # An exporter drops an input that the model does not use.
        self._inputs = {n: self._inputs[n] for n in found.dimensions if n in self._inputs}
        shapes = {name: array.shape for name, array in self._inputs.items()}
        symbols = {
            symbol: size
            for name, shape in shapes.items()
            for symbol, size in zip(found.dimensions[name], shape, strict=True)
            if symbol
        }
        dynamic = case.shape == "dynamic"
        return Request(
            path=self._path,
            shapes=None if dynamic else shapes,
            symbols={} if dynamic else symbols,
            outputs=found.outputs,
            amp=case.precision == "amp",
            threads=case.threads,
            cpus=cpus,
        )

    def describe(self) -> Message:
        case = self._case
        executed = {"backend": case.backend, "precision": case.precision, "shape": case.shape}
        return {
            **self._description,
            "case": {**self._description["case"], **executed, "threads": self._runtime.threads},
            "compile_s": self._compile_s,
            "load_s": self._compile_s,
            "versions": {
                "python": platform.python_version(),
                "allocator": startup.allocator(),
                case.backend: self._runtime.version,
            },
        }

    def check(self) -> Message:
        with startup.importing():
            return self._check_file() if self._case.is_onnx else self._check_builtin()

    def _check_file(self) -> Message:
        from nightbench_worker import verdicts
        from nightbench_worker.onnx_peers import ort

        case = self._case
        runs = [self._inputs]
        if case.shape == "dynamic":
            if not case.feeds or len(case.feeds[0]["shapes"]) < 3:
                raise RequestError("the model takes under 3 sizes", status="dynamic_specialized")
            runs += [self._drawn(1), self._drawn(2)]
        reference = ort.unoptimised(self._path)
        limit = verdicts.AMP_CAP if case.precision == "amp" else verdicts.FP32_LIMIT
        checks = []
        for inputs in runs:
            outputs, wanted = self._runtime.bind(inputs)(), reference.bind(inputs)()
            errors = verdicts.worst_errors((outputs[name], x) for name, x in wanted.items())
            size = {f"{n}_{i}": s for n, x in inputs.items() for i, s in enumerate(x.shape)}
            name = f"{case.backend} against unoptimised ONNX Runtime"
            checks.append({"size": size, **verdicts.verdict(name, errors.by_sample, limit)})
        return {
            "passed": all(entry["passed"] for entry in checks),
            "compiles": 1,
            "sizes_run": [entry["size"] for entry in checks],
            "checks": checks,
        }

    def _check_builtin(self) -> Message:
        import torch

        from nightbench_worker import accuracy
        from nightbench_worker.backends.runner import Runner
        from nightbench_worker.models.model import Inputs
        from nightbench_worker.workload import Workload

        runtime, names = self._runtime, list(self._inputs)

        class Adapter(Runner):
            compiles = 1

            def bind(self, inputs: Inputs) -> Callable[[], torch.Tensor]:
                call = runtime.bind({name: inputs[name].contiguous().numpy() for name in names})
                return lambda: torch.from_numpy(call()["output"])

        torch.set_grad_enabled(False)
        return accuracy.check(Workload(self._case), Adapter())

    def save_outputs(self, path: str) -> None:
        outputs = self.call()
        if not self._case.is_onnx:
            import torch

            from nightbench_worker import models

            unpacked = models.find(self._case.model).unpack(torch.from_numpy(outputs["output"]))
            outputs = {name: x.numpy() for name, x in unpacked.items()}
        save_file({name: np.array(x, order="C") for name, x in outputs.items()}, path)

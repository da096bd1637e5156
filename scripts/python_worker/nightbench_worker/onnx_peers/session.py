"""One loaded case: an ONNX file, or a built-in model that is exported to one."""

import gc
import json
import os
import platform
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
from safetensors.numpy import load_file, save_file

from nightbench_worker import startup, verdicts
from nightbench_worker.backends import Backend
from nightbench_worker.onnx_peers import export
from nightbench_worker.onnx_peers.runtime import Arrays, Request, Runtime
from nightbench_worker.protocol import Case, Message, RequestError

_SEED = 1337


class Session:
    def __init__(self, case: Case, backend: Backend, cpus: set[int]) -> None:
        # An OpenMP runtime that NumPy loaded may have bound this thread to one CPU.
        os.sched_setaffinity(0, cpus)
        self._case = case
        if case.is_onnx:
            if case.feeds is None:
                raise RequestError("an ONNX file needs `feeds`", status="model_fail_to_load")
            self._path = Path(case.model)
            self._inputs = self._given(case.inputs) if case.inputs else self._drawn(0)
        else:
            folder = export.exported(case)
            self._path = folder / export.MODEL
            self._inputs = load_file(folder / export.INPUTS)
            self._description = json.loads((folder / export.DESCRIPTION).read_text())
        graph = onnx.load(self._path, load_external_data=False).graph
        if case.is_onnx:
            self._description = self._describe_file(graph)
        request = self._request_for(graph, sorted(cpus))
        del graph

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

    def _describe_file(self, graph: onnx.GraphProto) -> Message:
        case = self._case
        entries = (entry for tensor in graph.initializer for entry in tensor.external_data)
        data = sorted({self._path.parent / e.value for e in entries if e.key == "location"})
        files = [self._path, *data, *([Path(case.inputs)] if case.inputs else [])]
        timed = [(feed["shapes"][0], feed.get("range")) for feed in case.feeds or []]
        return {
            "case": {"model": case.model, "batch": case.batch, "seq": case.seq},
            "workload": export.hash_files(str(timed), files),
        }

    def _request_for(self, graph: onnx.GraphProto, cpus: list[int]) -> Request:
        case = self._case
        # An exporter drops an input that the model does not use.
        declared = [value for value in graph.input if value.name in self._inputs]
        self._inputs = {value.name: self._inputs[value.name] for value in declared}
        shapes = {name: array.shape for name, array in self._inputs.items()}
        symbols = {
            dim.dim_param: size
            for value in declared
            for dim, size in zip(value.type.tensor_type.shape.dim, shapes[value.name], strict=True)
            if dim.dim_param
        }
        dynamic = case.shape == "dynamic"
        return Request(
            path=self._path,
            shapes=None if dynamic else shapes,
            symbols={} if dynamic else symbols,
            outputs=[value.name for value in graph.output],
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
            "bf16": verdicts.bf16_label() if case.precision == "amp" else None,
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

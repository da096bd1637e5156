"""ONNX Runtime's CPU provider, with all its graph optimisations."""

import os
from collections.abc import Callable
from pathlib import Path

from nightbench_worker.onnx_peers.runtime import Arrays, Request
from nightbench_worker.protocol import RequestError

# It would otherwise report to its maker, from a thread of its own. It reads this as it loads.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime


class OnnxRuntime:
    version = str(onnxruntime.__version__)

    def __init__(self, path: Path, options: onnxruntime.SessionOptions) -> None:
        self._session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
        self.threads = int(self._session.get_session_options().intra_op_num_threads)

    def bind(self, inputs: Arrays) -> Callable[[], Arrays]:
        names = [output.name for output in self._session.get_outputs()]
        return lambda: dict(zip(names, self._session.run(names, inputs), strict=True))


def unoptimised(path: Path) -> OnnxRuntime:
    """The graph node by node, as a reference."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = len(os.sched_getaffinity(0))
    return OnnxRuntime(path, options)


def prepare(request: Request) -> OnnxRuntime:
    if request.amp:
        raise RequestError("ONNX Runtime has no bf16 mode on the CPU", status="fail_to_run")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request.threads
    # The calling thread is the first of the pool. The others' CPUs are numbered from 1.
    others = [request.cpus[i % len(request.cpus)] + 1 for i in range(1, request.threads)]
    if others:
        affinities = ";".join(map(str, others))
        options.add_session_config_entry("session.intra_op_thread_affinities", affinities)
    for symbol, size in request.symbols.items():
        options.add_free_dimension_override_by_name(symbol, size)
    runtime = OnnxRuntime(request.path, options)
    os.sched_setaffinity(0, request.cpus[:1])
    return runtime

"""OpenVINO's CPU plugin, with one stream."""

import sys
from collections.abc import Callable

from nightbench_worker.onnx_peers.runtime import Arrays, Request
from nightbench_worker.protocol import RequestError

# Its converter, which is not needed, reports to its maker as soon as it is imported.
sys.modules["openvino.tools.ovc"] = None  # type: ignore[assignment]

import openvino  # noqa: E402


class OpenVino:
    version = str(openvino.__version__)

    def __init__(self, request: Request) -> None:
        core = openvino.Core()
        if request.amp and "BF16" not in core.get_property("CPU", "OPTIMIZATION_CAPABILITIES"):
            raise RequestError("OpenVINO has no bf16 mode on this CPU", status="fail_to_run")
        model = core.read_model(request.path)
        if request.shapes:
            model.reshape({name: list(shape) for name, shape in request.shapes.items()})
        self._outputs = request.outputs
        compiled = core.compile_model(
            model,
            "CPU",
            {
                "PERFORMANCE_HINT": "LATENCY",
                "NUM_STREAMS": 1,
                "INFERENCE_NUM_THREADS": request.threads,
                "ENABLE_CPU_PINNING": True,
                # nightbench has chosen the CPUs, so none of them may be left out.
                "ENABLE_HYPER_THREADING": True,
                "SCHEDULING_CORE_TYPE": "ANY_CORE",
                # It would otherwise choose bf16 by itself, wherever the CPU has it.
                "INFERENCE_PRECISION_HINT": "bf16" if request.amp else "f32",
            },
        )
        self.threads = int(compiled.get_property("INFERENCE_NUM_THREADS"))
        self._request = compiled.create_infer_request()

    def bind(self, inputs: Arrays) -> Callable[[], Arrays]:
        def call() -> Arrays:
            results = self._request.infer(inputs, share_inputs=True, share_outputs=True)
            return dict(zip(self._outputs, results.values(), strict=True))

        return call


def prepare(request: Request) -> OpenVino:
    return OpenVino(request)

"""The list of backends. A new one is a module with a `prepare` function, and a line here."""

import importlib
from dataclasses import dataclass
from types import ModuleType

from nightbench_worker.protocol import RequestError


@dataclass(frozen=True)
class Backend:
    module: str
    preload: tuple[str, ...] = ()  # Taken from the interpreter's environment, where it has them.
    takes_onnx: bool = False

    def load(self) -> ModuleType:
        return importlib.import_module(f"nightbench_worker.{self.module}")


_TORCH_LIBRARIES = ("libiomp5.so", "libjemalloc.so")

_BACKENDS = {
    "torch-eager": Backend("backends.torch_eager", _TORCH_LIBRARIES),
    "torch-inductor": Backend("backends.torch_inductor", _TORCH_LIBRARIES),
    "torch-aoti": Backend("backends.torch_aoti", _TORCH_LIBRARIES),
    # These two have allocators of their own, and OpenVINO has crashed under jemalloc.
    "onnxruntime": Backend("onnx_peers.ort", takes_onnx=True),
    "openvino": Backend("onnx_peers.vino", takes_onnx=True),
}


def find(name: str) -> Backend:
    if name not in _BACKENDS:
        raise RequestError(f"unknown backend '{name}'; known: {', '.join(_BACKENDS)}")
    return _BACKENDS[name]

"""A backend is a module with a `prepare` function, and a line in backends.json."""

import importlib
import json
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType

from nightbench_worker.protocol import RequestError


@dataclass(frozen=True)
class Backend:
    module: str
    takes_onnx: bool

    @property
    def preload(self) -> tuple[str, ...]:
        """Taken from the interpreter's environment, where it has them."""
        # The ONNX runtimes have allocators of their own, and OpenVINO has crashed under jemalloc.
        return () if self.takes_onnx else ("libiomp5.so", "libjemalloc.so")

    def load(self) -> ModuleType:
        return importlib.import_module(f"nightbench_worker.{self.module}")


_BACKENDS = {
    name: Backend(entry["module"], entry.get("takes_onnx", False))
    for name, entry in json.loads((Path(__file__).parents[1] / "backends.json").read_text()).items()
}


def find(name: str) -> Backend:
    if name not in _BACKENDS:
        raise RequestError(f"unknown backend '{name}'; known: {', '.join(_BACKENDS)}")
    return _BACKENDS[name]

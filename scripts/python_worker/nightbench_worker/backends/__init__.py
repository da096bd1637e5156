"""The list of backends. A new one is a module with a `prepare` function, and a line here."""

import importlib
from dataclasses import dataclass
from typing import TYPE_CHECKING, cast

from nightbench_worker.protocol import RequestError

if TYPE_CHECKING:
    from nightbench_worker.backends.runner import Runner
    from nightbench_worker.workload import Workload


@dataclass(frozen=True)
class Backend:
    module: str
    preload: tuple[str, ...] = ()  # Taken from the interpreter's environment, where it has them.

    def prepare(self, workload: "Workload") -> "Runner":
        return cast(
            "Runner", importlib.import_module(f"{__name__}.{self.module}").prepare(workload)
        )


_TORCH_LIBRARIES = ("libiomp5.so", "libjemalloc.so")

_BACKENDS = {
    "torch-eager": Backend("torch_eager", _TORCH_LIBRARIES),
    "torch-inductor": Backend("torch_inductor", _TORCH_LIBRARIES),
}


def find(name: str) -> Backend:
    if name not in _BACKENDS:
        raise RequestError(f"unknown backend '{name}'; known: {', '.join(_BACKENDS)}")
    return _BACKENDS[name]

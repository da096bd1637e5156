"""torch.export and AOTInductor: the model is compiled to a library, which runs without Python."""

import os
import time
from collections.abc import Callable
from pathlib import Path

import torch
import torch._inductor
import torch.fx.experimental._config as shape_config

from nightbench_worker import startup
from nightbench_worker.backends.runner import Runner
from nightbench_worker.models.model import Inputs
from nightbench_worker.protocol import RequestError
from nightbench_worker.workload import Workload


class Aoti(Runner):
    compiles = 1

    def __init__(self, workload: Workload) -> None:
        case = workload.case
        name = f"{workload.describe()['workload']}-{case.precision}-{case.shape}-{case.threads}"
        package = startup.cache() / f"{name}.pt2"
        start = time.perf_counter()
        if not package.exists():
            draft = package.with_name(f"{os.getpid()}.pt2")
            _compile(workload, draft)
            draft.rename(package)
        self._model = torch._inductor.aoti_load_package(str(package))
        self.compile_s = time.perf_counter() - start

    def bind(self, inputs: Inputs) -> Callable[[], torch.Tensor]:
        tensors = tuple(inputs.values())
        return lambda: self._model(*tensors)


def _compile(workload: Workload, package: Path) -> None:
    examples = tuple(workload.inputs.values())
    axes = [
        dict.fromkeys(workload.model.dynamic_axes(x), torch.export.Dim.DYNAMIC) for x in examples
    ]
    # PyTorch otherwise turns every size of 1 into a constant.
    shape_config.backed_size_oblivious = workload.dynamic and workload.size.batch == 1
    with torch.autocast("cpu", torch.bfloat16, enabled=workload.amp):
        try:
            program = torch.export.export(
                workload.module,
                examples,
                dynamic_shapes=axes if workload.dynamic else None,
            )
        except torch._dynamo.exc.UserError as error:
            status = "dynamic_specialized" if workload.dynamic else "fail_to_run"
            raise RequestError(str(error)[:1000], status=status) from error
        freezing = os.environ.get("TORCHINDUCTOR_FREEZING", "1") == "1"
        torch._inductor.aoti_compile_and_package(
            program, package_path=str(package), inductor_configs={"freezing": freezing}
        )


def prepare(workload: Workload) -> Runner:
    return Aoti(workload)

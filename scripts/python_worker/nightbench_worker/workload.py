"""A model with its weights and inputs, as every backend receives it."""

import hashlib
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import load_file

from nightbench_worker import models
from nightbench_worker.apart import apart
from nightbench_worker.models import own
from nightbench_worker.models.model import Inputs, Model, Size
from nightbench_worker.protocol import Case, Message, RequestError

_SEED = 1337
# Raise it when the seeded weights or inputs change, so that old timings are not compared with new.
_SEEDING_VERSION = 1


class Workload:
    def __init__(self, case: Case) -> None:
        self.case = case
        torch.manual_seed(_SEED)
        _import_libraries(case.model)
        start = time.perf_counter()
        self.model = models.find(case.model)
        self.amp = case.precision == "amp"
        self.dynamic = case.shape == "dynamic"

        network = self.model.build().eval()
        self.module = self.model.wrap(network)
        if case.weights:
            _load_weights(network, case.weights)
        self.build_s = time.perf_counter() - start
        if not case.weights and not self.model.is_own:
            _fit_batch_norms(self.module, self.model)

        self.inputs = self._make_inputs()
        first = next(iter(self.inputs.values()))
        self.size = Size(first.shape[0], first.shape[-1])

    def _make_inputs(self) -> Inputs:
        case, model = self.case, self.model
        seq = case.seq if model.extent_name == "seq" else None
        if not case.inputs:
            return model.random_inputs(
                Size(case.batch or model.size.batch, seq or model.size.extent)
            )
        with _reading(case.inputs):
            inputs = model.given_inputs(load_file(case.inputs))
            shape = next(iter(inputs.values())).shape
            if case.batch not in (None, shape[0]) or seq not in (None, shape[-1]):
                raise ValueError(f"its shape {list(shape)} is not the case's batch and length")
        return inputs

    def describe(self) -> Message:
        shapes = [list(tensor.shape) for tensor in self.inputs.values()]
        digest = hashlib.sha256(f"{self.model.name} {shapes} {_SEEDING_VERSION}".encode())
        for path in filter(None, (self.case.weights, self.case.inputs)):
            with Path(path).open("rb") as file:
                while block := file.read(1 << 20):
                    digest.update(block)
        seq = self.size.extent if self.model.extent_name == "seq" else None

        def count() -> Message:
            torch.set_num_threads(1)  # OpenMP's threads do not survive a fork.
            return _count(self.model, self.inputs)

        return {
            **apart(count),
            "case": {"model": self.model.name, "batch": self.size.batch, "seq": seq},
            "workload": digest.hexdigest()[:16],
        }


def _import_libraries(name: str) -> None:
    """That is no part of loading a model, so it comes before the clock starts."""
    if ":" in name:
        own.find_function(name)
        return
    with torch.device("meta"):
        models.find(name).build()
    torch.manual_seed(_SEED)


def list_models() -> list[Message]:
    return [
        {
            "name": model.name,
            "aliases": model.aliases,
            "suite": model.suite,
            "batch": model.size.batch,
            "seq": model.size.extent if model.extent_name == "seq" else None,
            **_count(model, model.random_inputs(Size(1, model.size.extent))),
        }
        for model in models.MODELS
    ]


def _count(model: Model, inputs: Inputs) -> Message:
    """Counts parameters, and the operations that apply them, on tensors that hold no data."""
    from torch.utils.flop_counter import FlopCounterMode

    if model.is_own:  # It may compute in ways that need data, or that are not counted.
        return {"parameters": sum(parameter.numel() for parameter in model.build().parameters())}
    with torch.device("meta"):
        module = model.wrap(model.build().eval())
    with FlopCounterMode(display=False) as counter, torch.no_grad():
        module(*(tensor.to("meta") for tensor in inputs.values()))
    counts = counter.get_flop_counts()["Global"]
    aten = torch.ops.aten
    counted = (aten.convolution, aten.mm, aten.addmm, *[aten.bmm] * model.counts_attention)
    return {
        "parameters": sum(parameter.numel() for parameter in module.parameters()),
        "gflop": sum(counts.get(op, 0) for op in counted) / 1e9,
    }


@contextmanager
def _reading(path: str) -> Iterator[None]:
    try:
        yield
    except (KeyError, OSError, RuntimeError, SafetensorError, ValueError) as error:
        cause = f"it has no tensor {error}" if isinstance(error, KeyError) else str(error)[:500]
        raise RequestError(f"cannot use {path}: {cause}", status="model_fail_to_load") from error


def _load_weights(network: torch.nn.Module, path: str) -> None:
    with _reading(path):
        tensors = load_file(path)
        state = network.state_dict()
        # A checkpoint holds tied weights once, and need not hold a batch norm's step counter.
        given = {state[name].data_ptr() for name in tensors.keys() & state.keys()}
        for name, tensor in state.items():
            if tensor.data_ptr() not in given and tensor.is_floating_point():
                raise KeyError(name)
        # A module's own dictionary carries the versions that some layers insist on.
        state.update(tensors)
        network.load_state_dict(state, strict=False)


def _fit_batch_norms(module: torch.nn.Module, model: Model) -> None:
    """Scales each batch norm to its input, as training would.

    With their initial statistics, activations shrink layer by layer until they are denormal, which
    is slow, and the output no longer depends on the input.
    """

    def fit(norm: torch.nn.BatchNorm2d, arguments: tuple[torch.Tensor, ...]) -> None:
        norm.weight.fill_(1)
        norm.running_var.fill_(arguments[0].square().mean())

    norms = [layer for layer in module.modules() if isinstance(layer, torch.nn.BatchNorm2d)]
    hooks = [norm.register_forward_pre_hook(fit) for norm in norms]
    if hooks:
        module(*model.random_inputs(Size(1, model.size.extent)).values())
    for hook in hooks:
        hook.remove()

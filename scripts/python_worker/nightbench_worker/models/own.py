"""The user's own model: `file.py:function` or `module:function`."""

import importlib
import sys
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NoReturn

import torch
from torch.utils._pytree import tree_leaves

from nightbench_worker.models.model import Inputs, Model, Outputs, Size
from nightbench_worker.protocol import RequestError


class _Call(torch.nn.Module):
    """Takes its inputs in order, however the network wants them."""

    def __init__(self, network: torch.nn.Module, keywords: tuple[str, ...]) -> None:
        super().__init__()
        self.network = network
        self.keywords = keywords

    def forward(self, *inputs: torch.Tensor) -> Any:
        return self.network(**dict(zip(self.keywords, inputs, strict=True)))


@dataclass(frozen=True)
class OwnModel(Model):
    """Only its batch can change: the leading dimension of the inputs that share the first one's."""

    examples: Inputs = field(default_factory=dict)
    by_keyword: bool = False

    extent_name = "last_dimension"
    is_own = True

    def dynamic_axes(self, tensor: torch.Tensor) -> tuple[int, ...]:
        shapes = (x.shape[1:] for x in self._batched().values())
        return (0,) if tensor.dim() > 0 and tensor.shape[1:] in shapes else ()

    def _batched(self) -> Inputs:
        return {name: x for name, x in self.examples.items() if x.shape[:1] == (self.size.batch,)}

    def random_inputs(self, size: Size) -> Inputs:
        if size.batch == self.size.batch:
            return self.examples
        samples = torch.arange(size.batch) % self.size.batch
        return self.examples | {name: x[samples] for name, x in self._batched().items()}

    def given_inputs(self, tensors: Inputs) -> Inputs:
        return {name: tensors[name] for name in self.examples}

    def wrap(self, network: torch.nn.Module) -> torch.nn.Module:
        return _Call(network, tuple(self.examples)) if self.by_keyword else network

    def unpack(self, packed: Any) -> Outputs:
        tensors = [leaf for leaf in tree_leaves(packed) if isinstance(leaf, torch.Tensor)]
        if not tensors:
            raise RequestError(f"{self.name} returns no tensor to check")
        return {f"output_{i}" if i else "output": x for i, x in enumerate(tensors)}


def _refuse(text: str) -> NoReturn:
    raise RequestError(text, status="model_fail_to_load")


def find_function(name: str) -> Any:
    place, _, function = name.rpartition(":")
    path = Path(place)
    is_file = path.suffix == ".py"
    if is_file:
        # As when it is run as a script, it can import its neighbours.
        sys.path.insert(0, str(path.resolve().parent))
    module = importlib.import_module(path.stem if is_file else place)
    if is_file and Path(module.__file__ or "").resolve() != path.resolve():
        _refuse(f"{place} has the name of the module {module.__file__}; rename it")
    if not callable(getattr(module, function, None)):
        _refuse(f"{place} has no function '{function}'")
    return getattr(module, function)


def load(name: str) -> OwnModel:
    match find_function(name)():
        case (torch.nn.Module() as network, given):
            pass
        case _:
            _refuse(f"{name} must return a torch.nn.Module and its inputs")
    if isinstance(given, torch.Tensor):
        given = (given,)
    by_keyword = isinstance(given, Mapping)
    examples = {
        str(key) if by_keyword else f"input_{key}" if key else "input": value
        for key, value in (given.items() if by_keyword else enumerate(given))
    }
    if not examples or not all(isinstance(x, torch.Tensor) for x in examples.values()):
        _refuse(f"the inputs of {name} must be a tensor, or a tuple or dict of tensors")
    first = next(iter(examples.values()))
    if first.dim() == 0:
        _refuse(f"the first input of {name} must have the batch as its leading dimension")
    size = Size(first.shape[0], first.shape[-1])
    return OwnModel(name, "", size, lambda: network, examples=examples, by_keyword=by_keyword)

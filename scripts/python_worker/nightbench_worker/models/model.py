"""What the worker needs to know of a model, and the common kinds of input."""

import os
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch

# In the order of the module's arguments.
Inputs = dict[str, torch.Tensor]
Outputs = dict[str, torch.Tensor]

_CHANNELS_FIRST = os.environ.get("NIGHTBENCH_CHANNELS") == "first"
_IMAGE_FORMAT = torch.contiguous_format if _CHANNELS_FIRST else torch.channels_last


@dataclass(frozen=True)
class Size:
    batch: int
    extent: int  # An image's side, or a sequence's length.


@dataclass(frozen=True)
class Comparand:
    outputs: Outputs
    # For a model that hashes: how far the tested run's worst bucket falls short of the best score
    # here, over the scores' RMS.
    shortfall: float | None = None


@dataclass(frozen=True)
class Model(ABC):
    name: str
    suite: str
    size: Size
    build: Callable[[], torch.nn.Module]
    aliases: tuple[str, ...] = ()

    extent_name: ClassVar[str]
    # The user's: it comes with its weights, and only its batch can change.
    is_own: ClassVar[bool] = False
    check_extents: ClassVar[tuple[int, int, int]] = (160, 97, 128)
    # PyTorch counts the operations of attention only where it has no fused kernel for it.
    counts_attention: ClassVar[bool] = False

    def dynamic_axes(self, tensor: torch.Tensor) -> tuple[int, ...]:
        return tuple(range(tensor.dim()))

    @abstractmethod
    def random_inputs(self, size: Size) -> Inputs: ...

    @abstractmethod
    def given_inputs(self, tensors: Inputs) -> Inputs:
        """The inputs among a file's tensors. Raises KeyError for one that is missing."""

    def wrap(self, network: torch.nn.Module) -> torch.nn.Module:
        """The module to time: it takes the inputs and returns one tensor."""
        return network

    def unpack(self, packed: torch.Tensor) -> Outputs:
        """The outputs that the module's one tensor holds."""
        return {"output": packed}

    def reference(
        self,
        module: torch.nn.Module,
        inputs: Inputs,
        tested: Outputs,
    ) -> Comparand:
        """What a run's outputs are to be compared with."""
        return Comparand(self.unpack(module(*inputs.values())))


def as_images(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.float().contiguous(memory_format=_IMAGE_FORMAT)


class ImageModel(Model):
    extent_name = "side"

    def dynamic_axes(self, tensor: torch.Tensor) -> tuple[int, ...]:
        return (0, 2, 3) if tensor.dim() == 4 else (0,)

    def random_inputs(self, size: Size) -> Inputs:
        return self.given_inputs({"input": torch.randn(size.batch, 3, size.extent, size.extent)})

    def given_inputs(self, tensors: Inputs) -> Inputs:
        return {"input": as_images(tensors["input"])}

    def wrap(self, network: torch.nn.Module) -> torch.nn.Module:
        return network.to(memory_format=_IMAGE_FORMAT)


class _Logits(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network

    def forward(self, input_ids: torch.Tensor, decoder_input_ids: torch.Tensor) -> torch.Tensor:
        return self.network(
            input_ids=input_ids, decoder_input_ids=decoder_input_ids, use_cache=False
        ).logits


@dataclass(frozen=True)
class EncoderDecoderModel(Model):
    vocabulary: int = 0

    extent_name = "seq"

    def random_inputs(self, size: Size) -> Inputs:
        tokens = torch.randint(self.vocabulary, (size.batch, size.extent))
        return self.given_inputs({"input_ids": tokens})

    def given_inputs(self, tensors: Inputs) -> Inputs:
        tokens = tensors["input_ids"]
        decoder_tokens = tensors.get("decoder_input_ids", tokens)
        return {"input_ids": tokens.long(), "decoder_input_ids": decoder_tokens.long().clone()}

    def wrap(self, network: torch.nn.Module) -> torch.nn.Module:
        return _Logits(network)

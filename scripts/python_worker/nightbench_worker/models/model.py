"""What the worker needs to know of a model, and the two kinds of input."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from typing import ClassVar

import torch

# In the order of the module's arguments.
Inputs = dict[str, torch.Tensor]


@dataclass(frozen=True)
class Size:
    batch: int
    extent: int  # An image's side, or a sequence's length.


@dataclass(frozen=True)
class Model(ABC):
    name: str
    suite: str
    size: Size
    build: Callable[[], torch.nn.Module]
    aliases: tuple[str, ...] = ()

    extent_name: ClassVar[str]
    dynamic_axes: ClassVar[tuple[int, ...]]

    @abstractmethod
    def random_inputs(self, size: Size) -> Inputs: ...

    @abstractmethod
    def given_inputs(self, tensors: Inputs) -> Inputs:
        """The inputs among a file's tensors. Raises KeyError for one that is missing."""

    def wrap(self, network: torch.nn.Module) -> torch.nn.Module:
        """The module to time: it takes the inputs and returns one tensor."""
        return network


class ImageModel(Model):
    extent_name = "side"
    dynamic_axes = (0, 2, 3)

    def random_inputs(self, size: Size) -> Inputs:
        return self.given_inputs({"input": torch.randn(size.batch, 3, size.extent, size.extent)})

    def given_inputs(self, tensors: Inputs) -> Inputs:
        return {"input": tensors["input"].float().contiguous(memory_format=torch.channels_last)}

    def wrap(self, network: torch.nn.Module) -> torch.nn.Module:
        return network.to(memory_format=torch.channels_last)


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
    dynamic_axes = (0, 1)

    def random_inputs(self, size: Size) -> Inputs:
        tokens = torch.randint(self.vocabulary, (size.batch, size.extent))
        return self.given_inputs({"input_ids": tokens})

    def given_inputs(self, tensors: Inputs) -> Inputs:
        tokens = tensors["input_ids"]
        decoder_tokens = tensors.get("decoder_input_ids", tokens)
        return {"input_ids": tokens.long(), "decoder_input_ids": decoder_tokens.long().clone()}

    def wrap(self, network: torch.nn.Module) -> torch.nn.Module:
        return _Logits(network)

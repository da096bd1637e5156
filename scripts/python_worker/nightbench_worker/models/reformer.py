"""Reformer from transformers, with fixed rotations and with its buckets among its outputs."""

import math

import numpy as np
import torch

from nightbench_worker.models.model import Comparand, Inputs, Model, Outputs, Size

_VOCABULARY = 320
_HEADS = 12
_BUCKETS = 128
_HASHING = [f"reformer.encoder.layers.{layer}.attention.self_attention" for layer in (1, 3, 5)]
_CHOICES = [f"choice:{name}.hash" for name in _HASHING]


def build() -> torch.nn.Module:
    from transformers import ReformerConfig, ReformerForMaskedLM

    return ReformerForMaskedLM(ReformerConfig(num_buckets=_BUCKETS, pad_token_id=None))


def _seeded(name: str, shape: tuple[int, ...]) -> torch.Tensor:
    """What SeededFloats gives the native worker, for an even number of elements."""

    def mix(x: np.ndarray) -> np.ndarray:
        x = x * np.uint64(0x9E3779B97F4A7C15)
        x = (x ^ x >> np.uint64(30)) * np.uint64(0xBF58476D1CE4E5B9)
        x = (x ^ x >> np.uint64(27)) * np.uint64(0x94D049BB133111EB)
        return x ^ x >> np.uint64(31)

    key = np.ones(1, np.uint64)
    for letter in name.encode():
        key = mix(key + np.uint64(letter))
    draws = mix(key + np.arange(0, math.prod(shape), 2, dtype=np.uint64)).view(np.int32)
    return torch.tensor(draws.astype(np.float32) * np.float32(math.sqrt(3) / 2**31)).view(shape)


class _Hash(torch.nn.Module):
    """Stands in for a layer's own hashing, which draws new rotations on every call."""

    rotations: torch.Tensor

    def __init__(self, name: str) -> None:
        super().__init__()
        rotations = _seeded(f"{name}.rotations", (_HEADS, 64, _BUCKETS // 2))
        self.register_buffer("rotations", rotations, persistent=False)
        self.buckets: list[torch.Tensor] = []
        self.given: torch.Tensor | None = None
        self.shortfall = 0.0

    def forward(self, vectors: torch.Tensor, *_: object) -> torch.Tensor:
        rotated = vectors @ self.rotations
        scores = torch.cat([rotated, -rotated], -1)
        if self.given is not None:
            gaps = scores.amax(-1) - scores.gather(-1, self.given[..., None])[..., 0]
            self.shortfall = float(gaps.max() / scores.square().mean().sqrt())
        self.buckets.append(scores.argmax(-1) if self.given is None else self.given)
        return self.buckets[-1]


class _LogitsAndBuckets(torch.nn.Module):
    def __init__(self, network: torch.nn.Module) -> None:
        super().__init__()
        self.network = network
        self.hashes = [_Hash(name) for name in _HASHING]
        for name, stand_in in zip(_HASHING, self.hashes, strict=True):
            layer = network.get_submodule(name)
            layer.add_module("hash", stand_in)
            vars(layer)["_hash_vectors"] = stand_in

    def forward(self, input_ids: torch.Tensor) -> torch.Tensor:
        # transformers reads the positions, so they must hold data even when the rest is counted.
        positions = torch.arange(input_ids.shape[1]).expand(input_ids.shape)
        logits = self.network(input_ids=input_ids, position_ids=positions).logits
        buckets = [stand_in.buckets.pop().mT.to(logits.dtype) for stand_in in self.hashes]
        return torch.cat([logits, *buckets], -1)


class Reformer(Model):
    extent_name = "seq"
    check_extents = (320, 256, 384)
    counts_attention = True

    def random_inputs(self, size: Size) -> Inputs:
        return {"input_ids": torch.randint(_VOCABULARY, (size.batch, size.extent))}

    def given_inputs(self, tensors: Inputs) -> Inputs:
        return {"input_ids": tensors["input_ids"].long()}

    def wrap(self, network: torch.nn.Module) -> torch.nn.Module:
        return _LogitsAndBuckets(network)

    def unpack(self, packed: torch.Tensor) -> Outputs:
        buckets = packed[..., _VOCABULARY:].mT.long().split(_HEADS, 1)
        return {"output": packed[..., :_VOCABULARY], **dict(zip(_CHOICES, buckets, strict=True))}

    def reference(self, module: torch.nn.Module, inputs: Inputs, tested: Outputs) -> Comparand:
        hashes = [layer for layer in module.modules() if isinstance(layer, _Hash)]
        for stand_in, name in zip(hashes, _CHOICES, strict=True):
            stand_in.given = tested[name]
        outputs = super().reference(module, inputs, tested).outputs
        for stand_in in hashes:
            stand_in.given = None
        return Comparand({"output": outputs["output"]}, max(h.shortfall for h in hashes))

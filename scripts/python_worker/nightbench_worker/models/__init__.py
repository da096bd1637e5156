"""The list of models. Each imports its library only when it is built."""

import difflib
from functools import partial
from typing import Any

import torch

from nightbench_worker.models.model import EncoderDecoderModel, ImageModel, Model, Size
from nightbench_worker.protocol import RequestError


def _timm(name: str) -> torch.nn.Module:
    import timm

    return timm.create_model(name)


def _t5(**sizes: Any) -> torch.nn.Module:
    from transformers import T5Config, T5ForConditionalGeneration

    return T5ForConditionalGeneration(T5Config(**sizes))


MODELS: tuple[Model, ...] = (
    ImageModel("rexnet_100", "timm_models", Size(128, 224), partial(_timm, "rexnet_100")),
    EncoderDecoderModel(
        "T5Small",
        "huggingface",
        Size(4, 1024),
        partial(_t5, d_model=512, d_ff=2048, num_layers=6, num_heads=8),
        aliases=("T5ForConditionalGeneration",),
        vocabulary=32128,
    ),
)


def find(name: str) -> Model:
    by_name = {known: model for model in MODELS for known in (model.name, *model.aliases)}
    if name in by_name:
        return by_name[name]
    nearest = difflib.get_close_matches(name, by_name, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"known: {', '.join(by_name)}"
    raise RequestError(
        f"unknown model '{name}'; {hint}", status="model_fail_to_load", unknown_model=True
    )

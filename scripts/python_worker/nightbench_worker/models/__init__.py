"""The list of models. Each imports its library only when it is built."""

import difflib
from functools import partial
from typing import Any

import torch

from nightbench_worker.models import own, reformer, slomo, stargan
from nightbench_worker.models.model import EncoderDecoderModel, ImageModel, Model, Size
from nightbench_worker.protocol import RequestError

_TORCHVISION_BATCHES = {
    "alexnet": 128,
    "densenet121": 64,
    "mnasnet1_0": 32,
    "mobilenet_v2": 16,
    "mobilenet_v3_large": 32,
    "resnet18": 8,
    "resnet50": 32,
    "resnext50_32x4d": 8,
    "shufflenet_v2_x1_0": 64,
    "squeezenet1_1": 16,
    "vgg16": 4,
}


def _timm(name: str) -> torch.nn.Module:
    import timm

    return timm.create_model(name)


def _torchvision(name: str, **options: Any) -> torch.nn.Module:
    import torchvision

    return torchvision.models.get_model(name, **options)


def _t5(name: str, suite: str, size: Size, heads: int, layers: int, *aliases: str) -> Model:
    def build() -> torch.nn.Module:
        from transformers import T5Config, T5ForConditionalGeneration

        config = T5Config(d_model=64 * heads, d_ff=256 * heads, num_layers=layers, num_heads=heads)
        return T5ForConditionalGeneration(config)

    return EncoderDecoderModel(name, suite, size, build, aliases, vocabulary=32128)


MODELS: tuple[Model, ...] = (
    ImageModel("rexnet_100", "timm_models", Size(128, 224), partial(_timm, "rexnet_100")),
    ImageModel("pnasnet5large", "timm_models", Size(16, 331), partial(_timm, "pnasnet5large")),
    _t5("T5Small", "huggingface", Size(4, 1024), 8, 6, "T5ForConditionalGeneration"),
    reformer.Reformer("Reformer", "huggingface", Size(16, 4096), reformer.build),
    _t5("hf_T5_base", "torchbench", Size(1, 2048), 12, 12),
    _t5("hf_T5_large", "torchbench", Size(1, 512), 16, 24),
    *(
        ImageModel(name, "torchbench", Size(batch, 224), partial(_torchvision, name))
        for name, batch in _TORCHVISION_BATCHES.items()
    ),
    ImageModel("timm_resnest", "torchbench", Size(32, 224), partial(_timm, "resnest14d")),
    ImageModel(
        "opacus_cifar10",
        "torchbench",
        Size(64, 32),
        partial(
            _torchvision, "resnet18", num_classes=10, norm_layer=partial(torch.nn.GroupNorm, 32)
        ),
    ),
    stargan.Stargan("pytorch_stargan", "torchbench", Size(16, 128), stargan.Generator),
    slomo.Slomo("Super_SloMo", "torchbench", Size(6, 352), slomo.Interpolator),
)


def find(name: str) -> Model:
    if ":" in name:
        return own.load(name)
    by_name = {known: model for model in MODELS for known in (model.name, *model.aliases)}
    if name in by_name:
        return by_name[name]
    nearest = difflib.get_close_matches(name, by_name, n=1)
    hint = f"did you mean '{nearest[0]}'?" if nearest else f"known: {', '.join(by_name)}"
    raise RequestError(
        f"unknown model '{name}'; {hint}", status="model_fail_to_load", unknown_model=True
    )

"""Tiny random-weight models of many families, exported by both of PyTorch's exporters."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

Build = Callable[[], tuple[Any, dict[str, Any]]]
IMAGE = {0: "batch", 2: "height", 3: "width"}
TEXT = {0: "batch", 1: "sequence"}
BATCH = {0: "batch"}


@dataclass(frozen=True)
class Export:
    name: str
    exporter: str  # "script" or "dynamo"
    opset: int
    build: Build  # Gives the module, and an example of each input.
    axes: dict[int, str]  # Of every input.
    # Operators that the compiled model must, and must not, hold.
    has: tuple[str, ...] = ()
    lacks: tuple[str, ...] = ()

    def file_in(self, folder: Path) -> Path:
        """Exports the model, unless the folder has it."""
        path = folder / f"{self.name}-{self.exporter}{self.opset}" / "model.onnx"
        if not path.exists():
            path.parent.mkdir(parents=True, exist_ok=True)
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")
                self._write(path)
        return path

    def _write(self, path: Path) -> None:
        import torch

        torch.manual_seed(0)
        module, inputs = self.build()
        with torch.no_grad():
            # Many models start with zero biases and gains, which would hide a mistake.
            for parameter in module.parameters():
                if parameter.ndim == 1:
                    parameter += 0.2 * torch.randn_like(parameter)
                elif parameter.std() < 0.03:
                    parameter.normal_(std=parameter[0].numel() ** -0.5)
        axes = {name: self._axes_of(name) for name in inputs}
        options: dict[str, Any] = {}
        if self.exporter == "dynamo":
            dims = {n: torch.export.Dim(n) for each in axes.values() for n in each.values()}
            shapes = tuple({axis: dims[n] for axis, n in each.items()} for each in axes.values())
            options["dynamic_shapes"] = (shapes,) if hasattr(module, "names") else shapes
        else:
            options["dynamic_axes"] = axes
        torch.onnx.export(
            module.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            opset_version=self.opset,
            dynamo=self.exporter == "dynamo",
            verbose=False,
            **options,
        )

    def _axes_of(self, name: str) -> dict[int, str]:
        if name.startswith("decoder_"):
            return {0: "batch", 1: "decoder_sequence"}
        return BATCH if name == "input_features" else self.axes


def timm_model(name: str, side: int = 64, **sizes: Any) -> Build:
    def build() -> tuple[Any, dict[str, Any]]:
        import timm
        import torch

        model = timm.create_model(name, num_classes=10, **sizes)
        return model, {"image": torch.randn(2, 3, side, side)}

    return build


def transformer(kind: str, inputs: str = "input_ids attention_mask", **sizes: Any) -> Build:
    def build() -> tuple[Any, dict[str, Any]]:
        import torch
        import transformers

        class FirstOutput(torch.nn.Module):
            def __init__(self, network: Any) -> None:
                super().__init__()
                self.network = network
                self.names = inputs.split()

            def forward(self, *tensors: Any) -> Any:
                return self.network(**dict(zip(self.names, tensors, strict=True)))[0]

        network = getattr(transformers, kind)
        config = network.config_class(**{"vocab_size": 99, "use_cache": False, **sizes})
        examples = {
            "input_ids": torch.randint(3, 99, (2, 13)),
            "attention_mask": torch.tensor([[1] * 13, [1] * 9 + [0] * 4]),
            "token_type_ids": torch.zeros(2, 13, dtype=torch.long),
            "decoder_input_ids": torch.randint(3, 99, (2, 7)),
            "input_features": torch.randn(2, 8, 40),
        }
        return FirstOutput(network(config)), {name: examples[name] for name in inputs.split()}

    return build


def unet() -> tuple[Any, dict[str, Any]]:
    import torch
    from torch import nn

    class UNet(nn.Module):
        def __init__(self) -> None:
            super().__init__()
            self.first = nn.Sequential(
                nn.Conv2d(3, 8, 3, padding=1, padding_mode="reflect"),
                nn.GroupNorm(2, 8),
                nn.PReLU(8),
            )
            self.down = nn.Sequential(
                nn.MaxPool2d(2), nn.Conv2d(8, 16, 3, padding=1), nn.InstanceNorm2d(16), nn.ELU()
            )
            self.up = nn.ConvTranspose2d(16, 8, 2, stride=2)
            self.last = nn.Sequential(nn.Conv2d(32, 8, 1), nn.PixelShuffle(2), nn.LogSoftmax(1))

        def forward(self, image: Any) -> Any:
            fine = self.first(image)
            coarse = self.down(fine)
            smooth = nn.functional.interpolate(coarse, scale_factor=2, mode="bilinear")
            return self.last(torch.cat([fine, self.up(coarse), smooth], 1))

    return UNet(), {"image": torch.randn(2, 3, 32, 32)}


BERT: dict[str, Any] = {
    "hidden_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "intermediate_size": 64,
}
SEQ2SEQ: dict[str, Any] = {
    "d_model": 32,
    "encoder_layers": 1,
    "decoder_layers": 1,
    "encoder_attention_heads": 4,
    "decoder_attention_heads": 4,
    "encoder_ffn_dim": 64,
    "decoder_ffn_dim": 64,
}
T5: dict[str, Any] = {"d_model": 32, "d_kv": 8, "d_ff": 64, "num_layers": 2, "num_heads": 4}
VIT: dict[str, Any] = {"img_size": 64, "embed_dim": 48, "depth": 2}
BOTH = "input_ids attention_mask decoder_input_ids"
FUSED = ("Softmax", "Erf", "Sqrt", "Pow")
NORMED = ("Attention", "LayerNormalization")
RMS_NORMED = ("Attention", "RMSNormalization")

bert = transformer("BertModel", "input_ids attention_mask token_type_ids", **BERT)
llama = transformer("LlamaForCausalLM", num_key_value_heads=2, **BERT)
t5 = transformer("T5ForConditionalGeneration", BOTH, feed_forward_proj="gated-gelu", **T5)
t5_eager = transformer("T5ForConditionalGeneration", BOTH, attn_implementation="eager", **T5)
vit = timm_model("vit_tiny_patch16_224", **VIT)

EXPORTS = (
    Export(
        "efficientnet",
        "script",
        11,
        timm_model("test_efficientnet"),
        IMAGE,
        lacks=("Mul", "Sigmoid"),
    ),
    Export("regnet", "dynamo", 18, timm_model("regnety_002"), IMAGE, lacks=("Sigmoid",)),
    Export("ghostnet", "script", 13, timm_model("ghostnet_050"), IMAGE),
    Export(
        "convnext",
        "script",
        14,
        timm_model("test_convnext2"),
        IMAGE,
        ("LayerNormalization",),
        FUSED,
    ),
    Export("nfnet", "dynamo", 20, timm_model("test_nfnet"), IMAGE),
    Export("unet", "script", 17, unet, IMAGE),
    Export("vit", "script", 14, vit, BATCH, NORMED, FUSED),
    Export("vit", "dynamo", 23, vit, BATCH, NORMED, FUSED),
    Export(
        "swin",
        "script",
        17,
        timm_model(
            "swin_tiny_patch4_window7_224",
            img_size=64,
            window_size=4,
            embed_dim=16,
            depths=(2, 2),
            num_heads=(2, 4),
        ),
        BATCH,
        NORMED,
        ("Erf",),  # Its shifted windows keep their softmax.
    ),
    Export("mixer", "dynamo", 18, timm_model("gmlp_ti16_224", img_size=64), BATCH, lacks=FUSED),
    Export("bert", "script", 14, bert, TEXT, NORMED, FUSED),
    Export("bert", "dynamo", 20, bert, TEXT, NORMED, FUSED),
    Export("roberta", "dynamo", 18, transformer("RobertaForMaskedLM", **BERT), TEXT, NORMED, FUSED),
    Export(
        "distilbert",
        "script",
        17,
        transformer(
            "DistilBertForSequenceClassification",
            dim=32,
            n_layers=2,
            n_heads=4,
            hidden_dim=64,
            attn_implementation="eager",
        ),
        TEXT,
        NORMED,
        FUSED,
    ),
    Export(
        "gpt2",
        "script",
        14,
        transformer("GPT2LMHeadModel", n_embd=32, n_layer=2, n_head=4),
        TEXT,
        NORMED,
        (*FUSED, "Tanh"),
    ),
    Export(
        "gpt_neox", "dynamo", 18, transformer("GPTNeoXForCausalLM", **BERT), TEXT, NORMED, FUSED
    ),
    Export("llama", "script", 17, llama, TEXT, RMS_NORMED, (*FUSED, "Sigmoid")),
    Export("llama", "dynamo", 20, llama, TEXT, RMS_NORMED, (*FUSED, "Sigmoid")),
    Export("flan_t5", "script", 17, t5, TEXT, RMS_NORMED, (*FUSED, "Tanh")),
    Export("t5", "dynamo", 18, t5_eager, TEXT, RMS_NORMED, (*FUSED, "Tanh")),
    Export(
        "bart",
        "dynamo",
        23,
        transformer("BartForConditionalGeneration", BOTH, **SEQ2SEQ),
        TEXT,
        NORMED,
        FUSED,
    ),
    Export(
        "whisper",
        "dynamo",
        18,
        transformer(
            "WhisperForConditionalGeneration",
            "input_features decoder_input_ids",
            num_mel_bins=8,
            max_source_positions=20,
            pad_token_id=0,
            **SEQ2SEQ,
        ),
        TEXT,
        NORMED,
        FUSED,
    ),
)

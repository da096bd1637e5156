"""The generator of StarGAN, which no library defines, with the parameter names of TorchBench."""

import torch
from torch import nn

from nightbench_worker.models.model import ImageModel, Inputs, Size

_DOMAINS = 5


def _normed(conv: nn.Conv2d | nn.ConvTranspose2d) -> list[nn.Module]:
    norm = nn.InstanceNorm2d(conv.out_channels, affine=True, track_running_stats=True)
    return [conv, norm, nn.ReLU()]


class _Residual(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        first, second = (_normed(nn.Conv2d(256, 256, 3, 1, 1, bias=False)) for _ in range(2))
        self.main = nn.Sequential(*first, *second[:-1])

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + self.main(x)


class Generator(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.main = nn.Sequential(
            *_normed(nn.Conv2d(3 + _DOMAINS, 64, 7, 1, 3, bias=False)),
            *_normed(nn.Conv2d(64, 128, 4, 2, 1, bias=False)),
            *_normed(nn.Conv2d(128, 256, 4, 2, 1, bias=False)),
            *(_Residual() for _ in range(6)),
            *_normed(nn.ConvTranspose2d(256, 128, 4, 2, 1, bias=False)),
            *_normed(nn.ConvTranspose2d(128, 64, 4, 2, 1, bias=False)),
            nn.Conv2d(64, 3, 7, 1, 3, bias=False),
            nn.Tanh(),
        )

    def forward(self, image: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
        planes = labels[:, :, None, None].expand(-1, -1, *image.shape[2:])
        return self.main(torch.cat([image, planes], 1))


class Stargan(ImageModel):
    def random_inputs(self, size: Size) -> Inputs:
        image = torch.randn(size.batch, 3, size.extent, size.extent)
        return self.given_inputs({"input": image, "labels": torch.randn(size.batch, _DOMAINS)})

    def given_inputs(self, tensors: Inputs) -> Inputs:
        return {**super().given_inputs(tensors), "labels": tensors["labels"].float()}

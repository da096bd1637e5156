"""Super SloMo and its training loss, with the parameter names of TorchBench."""

import torch
from torch import nn
from torch.nn import functional

from nightbench_worker.models.model import ImageModel, Inputs, Outputs, Size, as_images

_FRAMES = ("first_frame", "last_frame", "true_frame")
_WIDTHS = (32, 64, 128, 256, 512, 512)


def _leaky(x: torch.Tensor) -> torch.Tensor:
    return functional.leaky_relu(x, 0.1)


class _Pair(nn.Module):
    """Two convolutions. The second may also read a skip connection."""

    def __init__(self, inputs: int, width: int, kernel: int, skipped: int = 0) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(inputs, width, kernel, padding=kernel // 2)
        self.conv2 = nn.Conv2d(width + skipped, width, kernel, padding=kernel // 2)

    def convolve(self, x: torch.Tensor, skip: torch.Tensor | None = None) -> torch.Tensor:
        x = _leaky(self.conv1(x))
        return _leaky(self.conv2(x if skip is None else torch.cat([x, skip], 1)))


class _Unet(_Pair):
    def __init__(self, inputs: int, outputs: int) -> None:
        super().__init__(inputs, _WIDTHS[0], 7)
        for step in range(1, 6):
            down = _Pair(_WIDTHS[step - 1], _WIDTHS[step], 5 if step == 1 else 3)
            self.add_module(f"down{step}", down)
            width = _WIDTHS[5 - step]
            self.add_module(f"up{step}", _Pair(_WIDTHS[6 - step], width, 3, skipped=width))
        self.conv3 = nn.Conv2d(_WIDTHS[0], outputs, 3, padding=1)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = self.convolve(x)
        skips = []
        for step in range(1, 6):
            skips.append(x)
            x = getattr(self, f"down{step}").convolve(functional.avg_pool2d(x, 2))
        for step in range(1, 6):
            x = functional.interpolate(x, scale_factor=2.0, mode="bilinear")
            x = getattr(self, f"up{step}").convolve(x, skips.pop())
        return _leaky(self.conv3(x))


def _warp(image: torch.Tensor, flow: torch.Tensor) -> torch.Tensor:
    height, width = image.shape[2:]
    x = torch.arange(width, dtype=image.dtype, device=image.device) + flow[:, 0]
    y = torch.arange(height, dtype=image.dtype, device=image.device)[:, None] + flow[:, 1]
    grid = 2 * (torch.stack([x / width, y / height], 3) - 0.5)
    return functional.grid_sample(image, grid, align_corners=False)


def _distance(a: torch.Tensor, b: torch.Tensor) -> torch.Tensor:
    return (a - b).abs().mean()


class Interpolator(nn.Module):
    def __init__(self) -> None:
        from torchvision.models import vgg

        super().__init__()
        self.flowComp = _Unet(6, 4)
        self.ArbTimeFlowIntrp = _Unet(20, 5)
        self.vgg16_conv_4_3 = vgg.make_layers(vgg.cfgs["D"])[:22]

    def forward(
        self, first: torch.Tensor, last: torch.Tensor, truth: torch.Tensor, index: torch.Tensor
    ) -> torch.Tensor:
        """The frame, with the loss as a fourth channel."""
        t = (index.to(first.dtype)[:, None, None, None] + 1) / 8
        flows = self.flowComp(torch.cat([first, last], 1))
        forward, backward = flows[:, :2], flows[:, 2:]
        to_first = t * t * backward - t * (1 - t) * forward
        to_last = (1 - t) * (1 - t) * forward - t * (1 - t) * backward
        from_first, from_last = _warp(first, to_first), _warp(last, to_last)

        evidence = [first, last, flows, to_last, to_first, from_last, from_first]
        refined = self.ArbTimeFlowIntrp(torch.cat(evidence, 1))
        visible = refined[:, 4:].sigmoid()
        of_first, of_last = (1 - t) * visible, t * (1 - visible)
        frame = (
            of_first * _warp(first, refined[:, :2] + to_first)
            + of_last * _warp(last, refined[:, 2:4] + to_last)
        ) / (of_first + of_last)

        loss = 204 * _distance(frame, truth)
        loss += 0.005 * (self.vgg16_conv_4_3(frame) - self.vgg16_conv_4_3(truth)).square().mean()
        loss += 102 * (_distance(from_first, truth) + _distance(from_last, truth))
        for flow, source, target in ((backward, first, last), (forward, last, first)):
            loss += 102 * _distance(_warp(source, flow), target)
            loss += _distance(flow[..., :-1], flow[..., 1:])
            loss += _distance(flow[:, :, :-1], flow[:, :, 1:])
        return torch.cat([frame, loss.expand_as(visible)], 1)


class Slomo(ImageModel):
    check_extents = (96, 64, 128)

    def random_inputs(self, size: Size) -> Inputs:
        frames = {name: torch.randn(size.batch, 3, size.extent, size.extent) for name in _FRAMES}
        return self.given_inputs({**frames, "frame_index": torch.randint(7, (size.batch,))})

    def given_inputs(self, tensors: Inputs) -> Inputs:
        frames = {name: as_images(tensors[name]) for name in _FRAMES}
        return {**frames, "frame_index": tensors["frame_index"].long()}

    def unpack(self, packed: torch.Tensor) -> Outputs:
        return {"output": packed[:, :3], "loss": packed[0, 3, 0, 0]}

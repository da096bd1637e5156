"""Your own model: nightbench run examples/model.py:encoder --backend torch-eager"""

import torch


def encoder() -> tuple[torch.nn.Module, dict[str, torch.Tensor]]:
    layer = torch.nn.TransformerEncoderLayer(d_model=256, nhead=4, batch_first=True)
    return layer, {"src": torch.randn(4, 64, 256)}

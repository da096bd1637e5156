"""What a backend gives the session."""

from abc import ABC, abstractmethod
from collections.abc import Callable

import torch

from nightbench_worker.models.model import Inputs


class Runner(ABC):
    compile_s: float | None = None
    compiles = 0

    @abstractmethod
    def bind(self, inputs: Inputs) -> Callable[[], torch.Tensor]:
        """The call to time. Converting the inputs is done here, outside it."""

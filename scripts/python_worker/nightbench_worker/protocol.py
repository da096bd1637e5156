"""The protocol's messages."""

from dataclasses import dataclass, fields
from typing import Any

Message = dict[str, Any]


class RequestError(Exception):
    """Fails a request. `details` go into the reply beside the text."""

    def __init__(self, text: str, **details: Any) -> None:
        super().__init__(text)
        self.details = details


@dataclass(frozen=True)
class Case:
    model: str
    backend: str = "torch-eager"
    precision: str = "fp32"
    shape: str = "static"
    threads: int = 1
    batch: int | None = None
    seq: int | None = None
    weights: str | None = None
    inputs: str | None = None
    feeds: list[Message] | None = None

    @property
    def is_onnx(self) -> bool:
        return self.model.lower().endswith(".onnx")

    @staticmethod
    def read(message: Message) -> "Case":
        known = {field.name for field in fields(Case)}
        case = Case(**{k: v for k, v in message.items() if k in known and v is not None})
        if case.precision not in ("fp32", "amp") or case.shape not in ("static", "dynamic"):
            raise RequestError(f"cannot run precision '{case.precision}', shape '{case.shape}'")
        return case

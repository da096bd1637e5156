"""What such a runtime gives the session."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Protocol

Arrays = dict[str, Any]  # NumPy arrays, by the names in the file.


@dataclass(frozen=True)
class Request:
    path: Path
    shapes: dict[str, tuple[int, ...]] | None  # Of the inputs of a static case.
    symbols: dict[str, int]  # The same by the names of the file's dimensions; else empty.
    outputs: list[str]
    amp: bool
    threads: int
    cpus: list[int]


class Runtime(Protocol):
    version: str
    threads: int  # As the runtime reports them.

    def bind(self, inputs: Arrays) -> Callable[[], Arrays]:
        """The call to time. Its outputs are valid until the next call."""

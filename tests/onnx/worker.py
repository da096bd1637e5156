"""Drives the native worker through its protocol."""

import json
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
from safetensors.numpy import load_file, save_file

Arrays = dict[str, Any]


class RefusedError(Exception):
    """The worker answered with an error."""


class Worker:
    def __init__(self, program: Path, scratch: Path) -> None:
        self._process = subprocess.Popen(
            [program], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
        )
        self._scratch = scratch

    def ask(self, op: str, **arguments: Any) -> Any:
        assert self._process.stdin and self._process.stdout
        print(json.dumps({"op": op, **arguments}), file=self._process.stdin, flush=True)
        line = self._process.stdout.readline()
        if not line:
            raise RuntimeError(f"the worker ended with {self._process.wait()} on {op} {arguments}")
        reply = json.loads(line)
        if not reply["ok"]:
            raise RefusedError(reply["error"])
        return reply

    def outputs(self, model: Path, inputs: Arrays, **case: Any) -> Arrays:
        given, saved = self._scratch / "inputs.safetensors", self._scratch / "outputs.safetensors"
        save_file({name: np.array(array, order="C") for name, array in inputs.items()}, given)
        self.ask("load", case={"model": str(model), "inputs": str(given), **case})
        self.ask("save_outputs", path=str(saved))
        return dict(load_file(saved))

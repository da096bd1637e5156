"""Exports a built-in model once, in a process of its own, and keeps the result."""

import dataclasses
import hashlib
import json
import os
import shutil
import sys
import tempfile
import time
import traceback
from importlib import metadata
from pathlib import Path
from subprocess import run

from nightbench_worker.protocol import Case, RequestError

MODEL = "model.onnx"
INPUTS = "inputs.safetensors"
DESCRIPTION = "description.json"
_ERROR = "error.json"
_LIBRARIES = ("torch", "torchvision", "timm", "transformers", "onnx")
_KEPT_SECONDS = 14 * 24 * 3600
_PACKAGE = Path(__file__).parents[1]


def hash_files(text: str, paths: list[Path]) -> str:
    digest = hashlib.sha256(text.encode())
    for path in paths:
        with path.open("rb") as file:
            while block := file.read(1 << 20):
                digest.update(block)
    return digest.hexdigest()[:16]


def exported(case: Case) -> Path:
    """The folder that holds the model, its inputs and what `load` reports of them."""
    home = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "nightbench", "onnx")
    versions = [f"{d.name} {d.version}" for n in _LIBRARIES for d in metadata.distributions(name=n)]
    files = sorted(_PACKAGE.rglob("*.py")) + [Path(p) for p in (case.weights, case.inputs) if p]
    folder = home / hash_files(f"{case.model, case.shape, case.batch, case.seq, versions}", files)
    if not folder.exists():
        home.mkdir(parents=True, exist_ok=True)
        for entry in home.iterdir():
            if time.time() - entry.stat().st_mtime > _KEPT_SECONDS:
                shutil.rmtree(entry, ignore_errors=True)
        _export_apart(case, folder)
    folder.touch()
    return folder


def _export_apart(case: Case, folder: Path) -> None:
    with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
        draft = Path(scratch, "export")
        draft.mkdir()
        command = [sys.executable, "-m", __name__, json.dumps(dataclasses.asdict(case)), str(draft)]
        search = os.pathsep.join(filter(None, [str(_PACKAGE.parent), os.getenv("PYTHONPATH")]))
        status = run(command, env={**os.environ, "PYTHONPATH": search}, check=False).returncode
        if (draft / _ERROR).exists():
            text, details = json.loads((draft / _ERROR).read_text())
            raise RequestError(text, **details)
        if status != 0:
            raise RequestError(f"the export ended with {status}", status="model_fail_to_load")
        if not folder.exists():
            draft.rename(folder)


def _export(case: Case, folder: Path) -> None:
    import torch
    from safetensors.torch import save_file

    from nightbench_worker.workload import Workload

    torch.set_grad_enabled(False)
    workload = Workload(case)
    inputs = {name: tensor.contiguous() for name, tensor in workload.inputs.items()}
    axes = {
        name: {
            axis: f"{name}_{axis}" if axis else "batch" for axis in workload.model.dynamic_axes(x)
        }
        for name, x in inputs.items()
    }
    # The tracing exporter takes seconds where the newer one takes minutes, and it takes T5.
    torch.onnx.export(
        workload.module.eval(),
        tuple(inputs.values()),
        str(folder / MODEL),
        input_names=list(inputs),
        output_names=["output"],
        dynamic_axes=axes if workload.dynamic else None,
        opset_version=20,
        dynamo=False,
    )
    save_file(inputs, folder / INPUTS)
    (folder / DESCRIPTION).write_text(json.dumps(workload.describe()))


def _main(case: str, folder: str) -> None:
    from nightbench_worker import startup

    try:
        with startup.importing():
            _export(Case.read(json.loads(case)), Path(folder))
    except RequestError as error:
        Path(folder, _ERROR).write_text(json.dumps([str(error), error.details]))
    except Exception as error:
        traceback.print_exc()
        text = f"the export failed: {error}"[:1000]
        Path(folder, _ERROR).write_text(json.dumps([text, {"status": "model_fail_to_load"}]))


if __name__ == "__main__":
    _main(*sys.argv[1:])

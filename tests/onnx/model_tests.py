"""Exported models against ONNX Runtime, static and dynamic.

Usage: model_tests.py WORKER FOLDER [NAME...]. The folder keeps the exports for the next run. If
NIGHTBENCH_TEST_DOWNLOADS is set, Xenova/all-MiniLM-L6-v2 is fetched and tested too.
"""

import os
import sys
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from exports import EXPORTS, FUSED, NORMED
from worker import Arrays, RefusedError, Worker

os.environ["ORT_DISABLE_TELEMETRY"] = "1"

import onnxruntime

LIMIT = 1e-4


def draw(feeds: Any, size: int) -> Arrays:
    random = np.random.default_rng(size)
    inputs = {}
    for feed in feeds:
        shape = feed["shapes"][size]
        if "mask" in feed["name"]:
            # Each sample is padded by one token more than the one before.
            array = np.arange(shape[1]) < shape[1] - np.arange(shape[0])[:, None]
        elif feed["range"]:
            array = random.integers(*feed["range"], shape, endpoint=True)
        else:
            array = random.standard_normal(shape)
        inputs[feed["name"]] = array.astype(feed["type"])
    return inputs


def worst_error(worker: Worker, path: Path, has: tuple[str, ...], lacks: tuple[str, ...]) -> float:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options, ["CPUExecutionProvider"])
    names = [output.name for output in session.get_outputs()]
    sides = {s: 96 for i in session.get_inputs() for s in i.shape if s in ("height", "width")}
    case = {"model": str(path), "batch": 4, "seq": 40, "dims": sides}
    feeds = worker.ask("describe", case=case)["feeds"]
    errors = []
    runs = [("static", "compiled", 0), ("static", "eager", 1), ("static", "onednn", 1)]
    for shape, backend, size in runs + [("dynamic", "compiled", size) for size in range(3)]:
        inputs = draw(feeds, size)
        outputs = worker.outputs(path, inputs, shape=shape, backend=backend, threads=1 + size % 2)
        for name, wanted in zip(names, session.run(names, inputs), strict=True):
            assert outputs[name].shape == wanted.shape
            errors.append(np.linalg.norm(outputs[name] - wanted) / np.linalg.norm(wanted))
    for shape in ("static", "dynamic"):
        worker.ask("load", case={**case, "shape": shape})
        ops = {entry["op"] for entry in worker.ask("profile")["operators"]}
        assert ops >= set(has) and ops.isdisjoint(lacks), f"{shape} runs {sorted(ops)}"
        check = worker.ask("check")
        assert check["passed"] and len(check["sizes_run"]) == (3 if shape == "dynamic" else 1), (
            check
        )
    return float(np.max(errors))


def main(program: str, folder: str, *names: str) -> int:
    chosen = [export for export in EXPORTS if not names or export.name in names]
    models = [(export.file_in(Path(folder)), export.has, export.lacks) for export in chosen]
    if os.environ.get("NIGHTBENCH_TEST_DOWNLOADS"):
        from huggingface_hub import hf_hub_download

        place = Path(folder, "all-MiniLM-L6-v2")
        path = hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx", local_dir=place)
        models.append((Path(path), NORMED, FUSED))
    else:
        print("skipped Xenova/all-MiniLM-L6-v2: NIGHTBENCH_TEST_DOWNLOADS is not set")
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        worker = Worker(Path(program), Path(scratch))
        for path, has, lacks in models:
            try:
                error = worst_error(worker, path, has, lacks)
                assert error < LIMIT, f"the error is {error}"
                print(f"{path.relative_to(folder).parts[0]}: {error:.1e}", flush=True)
            except (AssertionError, RefusedError) as fault:
                print(f"{path}: FAILED: {fault}", flush=True)
                failures += 1
    print(f"{len(models) - failures} of {len(models)} models passed")
    return int(failures > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

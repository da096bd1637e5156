"""The peer backends, pinned, through the real program. Usage: peer_tests.py WORKER FOLDER"""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from exports import EXPORTS

AUTOTUNE = "torch-inductor-autotune"


def main(worker: str, folder: str) -> None:
    bert = next(export for export in EXPORTS if export.name == "bert").file_in(Path(folder))
    runs = [
        (bert, "onnxruntime", "compiled", "dynamic"),
        (bert, "openvino", "onnxruntime", "static"),
        ("squeezenet1_1", "openvino", "onnxruntime", "dynamic"),
        ("squeezenet1_1", "torch-aoti", "none", "static"),
        (f"{Path(__file__).parents[2]}/examples/model.py:encoder", AUTOTUNE, "none", "static"),
    ]
    with tempfile.TemporaryDirectory() as scratch:
        own = {"XDG_CACHE_HOME": scratch, "NIGHTBENCH_LOCK": f"{scratch}/lock"}
        for model, backend, against, shape in runs:
            options = f"--backend {backend} --against {against} --shape {shape} --batch 2"
            command = [Path(worker).with_name("nightbench"), "run", model, *options.split()]
            command += ["--pair-time", "0.01", "--json"]
            output = subprocess.run(command, env=os.environ | own, stdout=subprocess.PIPE).stdout
            row = json.loads(output)
            assert row["status"] == "pass" and row["accuracy"]["passed"], row
            assert (row["speedup"] is None) == (against == "none"), row
            assert len(row["sizes_run"]) == (3 if shape == "dynamic" else 1), row
            assert len(row["cpus"]) == row["threads"], row
            if against != "none":
                assert row["compile_s"] == row["first_result_s"], row
                assert row["baseline_compile_s"] == row["baseline_first_result_s"], row
            print(model, options, "passed", flush=True)
        assert len(list(Path(scratch, "nightbench/onnx").iterdir())) == 1, "one export serves both"


if __name__ == "__main__":
    main(*sys.argv[1:])

"""ONNX's own node tests, on every native backend. Usage: node_tests.py WORKER

A test that uses only the operators and types of docs/onnx.md must pass, or else be refused for a
limit that the page states. Any other test may be refused, but none may give a wrong answer.
"""

import re
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import numpy_helper
from worker import Arrays, RefusedError, Worker

TYPES = {
    onnx.TensorProto.FLOAT,
    onnx.TensorProto.INT32,
    onnx.TensorProto.INT64,
    onnx.TensorProto.BOOL,
}
# The table's limits, as the errors put them.
LIMITS = re.compile(
    r"\w+ (with [\w= ]+|as it was before opset 11|on \w+) is unsupported"
    "|training is unsupported|only images of two dimensions|align_corners needs scales"
    "|only one or two operands|only letters that a term does not repeat"
)


def tensors(folder: Path, kind: str, values: Any) -> Arrays:
    return {
        value.name: numpy_helper.to_array(onnx.load_tensor(folder / f"{kind}_{i}.pb")).astype(
            onnx.helper.tensor_dtype_to_np_dtype(value.type.tensor_type.elem_type)
        )
        for i, value in enumerate(values)
    }


def operators_of(graph: Any) -> set[str]:
    inner = (operators_of(attribute.g) for node in graph.node for attribute in node.attribute)
    return {node.op_type for node in graph.node}.union(*inner)


def run(worker: Worker, model: Any, inputs: Arrays, path: Path, backend: str) -> Arrays:
    """The tests pass shapes and axes as inputs, where exporters write constants."""
    for kept in (len(inputs), 1):
        try:
            return worker.outputs(*with_constants(model, inputs, kept, path), backend=backend)
        except RefusedError as error:
            if "must follow from shapes" not in str(error):
                raise
    return worker.outputs(*with_constants(model, inputs, 0, path), backend=backend)


def with_constants(model: Any, inputs: Arrays, kept: int, path: Path) -> tuple[Path, Arrays]:
    changed = onnx.ModelProto()
    changed.CopyFrom(model)
    items = list(inputs.items())
    changed.graph.initializer.extend(numpy_helper.from_array(x, name) for name, x in items[kept:])
    onnx.save(changed, path)
    return path, dict(items[:kept])


def outcome(worker: Worker, folder: Path, claimed: set[str], path: Path) -> str:
    model = onnx.load(folder / "model.onnx")
    graph = model.graph
    if [node.op_type for node in graph.node] in (["Einsum"], ["CumSum"]):
        # Their tests are in float64, which float32 holds well enough.
        for value in [*graph.input, *graph.output]:
            if value.type.tensor_type.elem_type == onnx.TensorProto.DOUBLE:
                value.type.tensor_type.elem_type = onnx.TensorProto.FLOAT
    if any(
        value.type.tensor_type.elem_type not in TYPES for value in [*graph.input, *graph.output]
    ):
        try:
            worker.ask("load", case={"model": str(folder / "model.onnx")})
        except RefusedError:
            return "another type"
        return "FAILED: a type that is not claimed was taken"
    inputs = tensors(folder / "test_data_set_0", "input", graph.input)
    expected = tensors(folder / "test_data_set_0", "output", graph.output)
    for backend in ("compiled", "onednn", "eager"):
        try:
            outputs = run(worker, model, inputs, path, backend)
        except RefusedError as error:
            if not claimed >= operators_of(graph):
                return "another operator"
            return "a stated limit" if LIMITS.search(str(error)) else f"FAILED: {error}"
        for name, wanted in expected.items():
            found = outputs[name]
            # The suite's own tolerances; integers must be equal.
            tolerance = (1e-3, 1e-7) if wanted.dtype == np.float32 else (0, 0)
            if found.shape != wanted.shape or not np.allclose(
                found, wanted, *tolerance, equal_nan=True
            ):
                return f"FAILED: {backend} gives a wrong {name}"
    return "passed"


def main() -> int:
    counts: Counter[str] = Counter()
    passed = set()
    with tempfile.TemporaryDirectory() as scratch:
        worker = Worker(Path(sys.argv[1]), Path(scratch))
        claimed = {entry["name"] for entry in worker.ask("operators")["operators"]}
        for folder in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
            result = outcome(worker, folder, claimed, Path(scratch, "model.onnx"))
            counts[result.split(":")[0]] += 1
            if result == "passed":
                passed |= operators_of(onnx.load(folder / "model.onnx").graph)
            elif not result.startswith("another"):
                print(folder.name, result)
    print(dict(counts), "; operators that no test passed:", sorted(claimed - passed))
    return int(counts["FAILED"] > 0 or claimed != passed)


if __name__ == "__main__":
    sys.exit(main())

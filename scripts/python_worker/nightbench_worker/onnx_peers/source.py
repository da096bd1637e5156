"""What the worker must know of a case's ONNX file before a runtime opens it."""

import json
from dataclasses import dataclass
from pathlib import Path

from nightbench_worker.protocol import Case, Message, RequestError


@dataclass(frozen=True)
class Source:
    path: Path
    inputs_file: Path | None  # Of a built-in model.
    description: Message
    dimensions: dict[str, list[str]]  # The names of each input's; empty for one without.
    outputs: list[str]


def read(case: Case) -> Source:
    """This loads the whole model, so it belongs in a process that is not measured."""
    import onnx

    from nightbench_worker.onnx_peers import export

    if case.is_onnx and case.feeds is None:
        raise RequestError("an ONNX file needs `feeds`", status="model_fail_to_load")
    folder = None if case.is_onnx else export.exported(case)
    path = folder / export.MODEL if folder else Path(case.model)
    graph = onnx.load(path, load_external_data=False).graph
    if folder:
        description = json.loads((folder / export.DESCRIPTION).read_text())
    else:
        entries = (entry for tensor in graph.initializer for entry in tensor.external_data)
        data = sorted({path.parent / e.value for e in entries if e.key == "location"})
        files = [path, *data, *([Path(case.inputs)] if case.inputs else [])]
        timed = [(feed["shapes"][0], feed.get("range")) for feed in case.feeds or []]
        description = {
            "case": {"model": case.model, "batch": case.batch, "seq": case.seq},
            "workload": export.hash_files(str(timed), files),
        }
    return Source(
        path,
        folder / export.INPUTS if folder else None,
        description,
        {v.name: [dim.dim_param for dim in v.type.tensor_type.shape.dim] for v in graph.input},
        [value.name for value in graph.output],
    )

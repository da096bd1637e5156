"""A whole worker. Put your runtime in `load`; docs/protocol.md has the optional requests."""

import json
import sys
import time
from collections.abc import Callable
from typing import Any


def load(case: dict[str, Any]) -> Callable[[], object]:
    """Prepares the case, and returns one call of it."""
    scores = [(i * 7919) % 10007 for i in range(10_000 * case.get("batch", 1))]
    return lambda: sorted(scores)


def seconds_of(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


for line in sys.stdin:
    request = json.loads(line)
    reply: dict[str, Any] = {"ok": True}
    if request["op"] == "load":
        call = load(request["case"])
    elif request["op"] == "run":
        reply["seconds"] = [seconds_of(call) for _ in range(request["calls"])]
    else:
        reply = {"ok": False, "error": "unsupported"}
    print(json.dumps(reply), flush=True)

"""The request loop."""

import importlib
import json
import os
import shutil
import sys
import time
import traceback
from collections.abc import Callable
from typing import NoReturn, Protocol

from nightbench_worker import backends, startup
from nightbench_worker.protocol import Case, Message, RequestError


class Session(Protocol):
    """A loaded case."""

    @property
    def call(self) -> Callable[[], object]: ...
    def describe(self) -> Message: ...
    def check(self) -> Message: ...
    def save_outputs(self, path: str) -> None: ...


class Server:
    def __init__(self) -> None:
        # Libraries print and prompt, also from native code. They get stderr and no input.
        # Reading is unbuffered so that a restart loses no request.
        self._requests = os.fdopen(os.dup(0), "rb", buffering=0)
        self._replies = os.fdopen(os.dup(1), "w")
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        os.dup2(2, 1)
        self._cpus = os.sched_getaffinity(0)
        self._session: Session | None = None

    def run(self) -> None:
        if pending := startup.pending_request():
            self._reply(pending)
        for line in self._requests:
            if line.strip():
                self._reply(line)

    def _reply(self, line: str | bytes) -> None:
        try:
            reply = {"ok": True, **self._answer(json.loads(line))}
        except RequestError as error:
            reply = {"ok": False, "error": str(error), **error.details}
        except Exception as error:
            traceback.print_exc()
            reply = {"ok": False, "error": f"{type(error).__name__}: {error}"[:1000]}
            if isinstance(error, MemoryError) or "can't allocate memory" in str(error):
                reply["status"] = "oom"
        print(json.dumps(reply, allow_nan=False), file=self._replies, flush=True)

    def _answer(self, request: Message) -> Message:
        match request.get("op"), self._session:
            case "load", _:
                return self._load(request)
            case "models", _:
                with startup.importing():
                    from nightbench_worker.workload import list_models

                    return {"models": list_models()}
            case "run" | "check" | "save_outputs", None:
                raise RequestError("no case is loaded")
            case "run", session if session:
                return {"seconds": [_time(session.call) for _ in range(request.get("calls", 1))]}
            case "check", session if session:
                return session.check()
            case "save_outputs", session if session:
                session.save_outputs(request["path"])
                return {}
        raise RequestError("unsupported")

    def _load(self, request: Message) -> Message:
        case = Case.read(request["case"])
        backend = backends.find(case.backend)
        if case.is_onnx and not backend.takes_onnx:
            raise RequestError(f"{case.backend} cannot run ONNX files", status="model_fail_to_load")
        if not startup.pending_request():
            os.dup2(self._requests.fileno(), 0)
            os.dup2(self._replies.fileno(), 1)
            os.sched_setaffinity(0, self._cpus)
            startup.restart(backend.preload, json.dumps(request))
        self._session = None
        with startup.importing():
            module = "onnx_peers.session" if backend.takes_onnx else "session"
            session: Session = importlib.import_module(f"nightbench_worker.{module}").Session(
                case, backend, self._cpus
            )
        self._session = session
        return {**session.describe(), "modules": startup.imported_files()}


def _time(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def serve() -> NoReturn:
    try:
        Server().run()
    finally:
        if cache := startup.own_cache():
            shutil.rmtree(cache, ignore_errors=True)
    # Taking PyTorch down in order costs a second of every pair.
    sys.stdout.flush()
    os._exit(0)

"""Keeps the worker's own bookkeeping out of a runtime's memory."""

import os
import pickle
import traceback
from collections.abc import Callable
from typing import TypeVar, cast

from nightbench_worker import startup
from nightbench_worker.protocol import RequestError

Result = TypeVar("Result")


def apart(function: Callable[[], Result]) -> Result:
    """Calls it in a child process, which takes its imports and its memory with it."""
    reader, writer = os.pipe()
    if (child := os.fork()) == 0:
        try:
            with os.fdopen(writer, "wb") as pipe:
                pickle.dump(_outcome(function), pipe)
        finally:
            os._exit(0)
    os.close(writer)
    with os.fdopen(reader, "rb") as answers:
        answer = answers.read()
    status = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
    if not answer:
        raise RequestError(f"reading the model ended with status {status}")
    result, error, details = pickle.loads(answer)
    if error is not None:
        raise RequestError(error, **details)
    return cast(Result, result)


def _outcome(function: Callable[[], object]) -> tuple[object, str | None, dict[str, object]]:
    try:
        with startup.importing():
            return function(), None, {}
    except RequestError as error:
        return None, str(error), error.details
    except Exception as error:
        traceback.print_exc()
        return None, f"{type(error).__name__}: {error}"[:1000], {}

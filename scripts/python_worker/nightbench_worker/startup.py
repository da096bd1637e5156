"""What has to be in place before a runtime loads: libraries, compiler and compile cache."""

import os
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NoReturn

from nightbench_worker.protocol import RequestError

# PyTorch's own CPU benchmarks run with these settings, which never return freed memory.
_JEMALLOC_SETTINGS = (
    "oversize_threshold:1,background_thread:true,metadata_thp:auto,"
    "dirty_decay_ms:-1,muzzy_decay_ms:-1"
)
_PENDING = "NIGHTBENCH_PENDING_REQUEST"
_CACHE = "NIGHTBENCH_CACHE_DIR"
_OWN_CACHE = "NIGHTBENCH_OWN_CACHE_DIR"


def pending_request() -> str | None:
    """The `load` that this process was restarted to answer."""
    return os.environ.get(_PENDING)


def cache() -> Path:
    """The folder for what a compile makes."""
    return Path(os.environ[_CACHE]).resolve()


def own_cache() -> str | None:
    """The compile cache, if it was made for this process alone."""
    return os.environ.get(_OWN_CACHE)


def restart(preload: Sequence[str], request: str) -> NoReturn:
    """Replaces this process, since an allocator can only be chosen at exec."""
    environment = {**os.environ, _PENDING: request, "HF_HUB_OFFLINE": "1"}

    chosen = environment.get("LD_PRELOAD", "")
    if "malloc" in chosen or environment.get("NIGHTBENCH_ALLOCATOR") == "system":
        preload = [name for name in preload if "malloc" not in name]
    if "omp.so" in chosen or "omp5.so" in chosen:
        preload = [name for name in preload if "omp" not in name]
    libraries = [path for name in preload if (path := Path(sys.prefix, "lib", name)).exists()]
    environment["LD_PRELOAD"] = " ".join([chosen, *map(str, libraries)]).strip()
    environment.setdefault("MALLOC_CONF", _JEMALLOC_SETTINGS)

    # Inductor must find the compiler of an environment that nobody has activated.
    environment["PATH"] = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])

    if not environment.get(_CACHE):
        environment[_CACHE] = environment[_OWN_CACHE] = tempfile.mkdtemp(prefix="nightbench-")
    cache = Path(environment[_CACHE]).resolve()
    # Inductor keeps its precompiled headers in the temporary folder, whatever its cache is.
    for variable, folder in (("TORCHINDUCTOR_CACHE_DIR", "inductor"), ("TMPDIR", "tmp")):
        (cache / folder).mkdir(parents=True, exist_ok=True)
        environment[variable] = str(cache / folder)

    os.execve(sys.executable, sys.orig_argv, environment)


@contextmanager
def importing() -> Iterator[None]:
    """Turns a missing package into advice."""
    try:
        yield
    except ModuleNotFoundError as error:
        raise RequestError(
            f"{sys.executable} has no package '{error.name}'; "
            "set NIGHTBENCH_PYTHON to an interpreter that has it",
            status="model_fail_to_load",
        ) from error


def imported_files() -> list[str]:
    """The files behind every imported module, generated ones aside."""
    generated = cache()
    # Asking a lazy module for an attribute could import more.
    names = (
        getattr(module, "__dict__", {}).get("__file__") for module in sys.modules.copy().values()
    )
    paths = {Path(name).resolve() for name in names if isinstance(name, str)}
    return sorted(str(path) for path in paths if path.is_file() and generated not in path.parents)


def forget_peak_memory() -> None:
    """The kernel's record of this process's peak starts again from what it holds now."""
    with suppress(OSError):
        Path("/proc/self/clear_refs").write_text("5")


def allocator() -> str:
    """The allocator that really loaded."""
    mapped = Path("/proc/self/maps").read_text(errors="replace")
    return next((n for n in ("jemalloc", "tcmalloc", "mimalloc") if f"/lib{n}" in mapped), "system")

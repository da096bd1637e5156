"""What every session reports in the same way."""

from pathlib import Path

from nightbench_worker.protocol import Message

FP32_LIMIT = 1e-4
AMP_CAP = 0.25


def verdict(name: str, error: float | None, limit: float) -> Message:
    return {
        "name": name,
        "error": error,
        "limit": limit,
        "passed": error is not None and error <= limit,
    }


def bf16_label() -> str:
    # oneDNN also claims bf16 on plain AVX-512, where it converts in software.
    return "native" if "bf16" in Path("/proc/cpuinfo").read_text() else "emulated"

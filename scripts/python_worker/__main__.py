"""The nightbench worker for Python runtimes. It speaks docs/protocol.md on stdin and stdout."""

from nightbench_worker.server import serve

serve()

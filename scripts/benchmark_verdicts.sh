#!/usr/bin/env bash
# Measures how right and how fast the verdicts are, with real workers. docs/verdicts.md has figures.
#
#   benchmark_verdicts.sh quiet CPU [OPTION...]    `nightbench calibrate` on that CPU
#   benchmark_verdicts.sh bursty CPU [OPTION...]   the same, beside a process that is busy in bursts
#   benchmark_verdicts.sh verdict                  the time for one verdict at batch 128
#   benchmark_verdicts.sh upstream [CALLS]         that of a compile, 55 eager and 55 Inductor calls
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
nightbench=$root/build/bin/nightbench

# Busy for 20 to 300 ms, then idle for as long, at random.
bursts() {
  local end
  while kill -0 $$ 2>/dev/null; do
    end=$((${EPOCHREALTIME/[.,]/} + (20 + RANDOM % 281) * 1000))
    while ((${EPOCHREALTIME/[.,]/} < end)); do :; done
    sleep "$(printf '0.%03d' $((20 + RANDOM % 281)))"
  done
}

# torch_seconds BACKEND CALLS: the time to compile and for 55 calls, scaled from the median of CALLS.
# Imports are not counted.
torch_seconds() {
  local python=${NIGHTBENCH_PYTHON:-python3} cache
  cache=$(mktemp -d)
  NIGHTBENCH_CACHE_DIR=$cache OMP_NUM_THREADS=2 OMP_PLACES=cores OMP_PROC_BIND=close \
    "$python" "$root/scripts/python_worker" <<END |
{"op": "load", "protocol": 1, "case": {"model": "rexnet_100", "backend": "$1", "precision": "fp32", "shape": "static", "threads": 2, "batch": 128}}
{"op": "run", "calls": $2}
END
    "$python" -c 'import json, statistics, sys
load, run = map(json.loads, sys.stdin)
calls = 55 * statistics.median(run["seconds"])
print(sys.argv[1], "compile %.1f s, 55 calls %.1f s" % (load.get("compile_s") or 0, calls))' "$1"
  rm -rf "$cache"
}

case ${1:-} in
  quiet | bursty)
    cpu=${2:?which CPU?}
    if [[ $1 == bursty ]]; then
      bursts &
      taskset --pid --cpu-list "$cpu" $! >/dev/null
    fi
    "$nightbench" calibrate --cpus "$cpu" "${@:3}"
    ;;
  verdict)
    # The builds differ in their label alone. The time covers the whole command, with its check.
    time "$nightbench" ab rexnet_100 --batch 128 --threads 2 --old '{"revision": "before"}' "${@:2}"
    ;;
  upstream)
    torch_seconds torch-eager "${2:-55}"
    torch_seconds torch-inductor "${2:-55}"
    ;;
  *)
    sed -n '2,7s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac

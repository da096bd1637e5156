#!/usr/bin/env bash
# Times the commands themselves, in milliseconds, on a history of some size. The workers are the
# tests' fake, which does no work. Needs sqlite3. docs/commands.md has the figures.
# Usage: benchmark_commands.sh [CASES [NIGHTS]]    (30 and 100; CASES is a multiple of 10)
set -euo pipefail
# shellcheck source=scripts/setup.sh
source "$(dirname "$0")/setup.sh"

cases=${1:-30} nights=${2:-100}
build release nightbench nightbench-worker fake_worker
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
export PATH=$root/build/bin:$PATH NIGHTBENCH_LOCK=$work/lock

# write_config MILLISECONDS: of the one case that will regress.
write_config() {
  local worker="\"worker\": [\"$root/build/tests/harness/fake_worker\"], \"archive\": true"
  cat >nightly.json <<END
{"backends": {"steady": {$worker}, "moving": {$worker, "env": {"FAKE_MS": $1}}},
 "cases": [{"models": [$(seq -s, -f '"m%g"' $((cases / 10)))], "backend": "steady", "threads": 1,
            "batch": [$(seq -s, 10)]},
           {"models": ["other"], "backend": "moving", "threads": 1}]}
END
}

# best RUNS ARGUMENT...: prints the shortest time. Status 1 is a finding, and no fault.
best() {
  local run start
  for ((run = 0; run < $1; ++run)); do
    start=${EPOCHREALTIME/[.,]/}
    nightbench "${@:2}" >/dev/null || (($? == 1))
    echo $(((${EPOCHREALTIME/[.,]/} - start) / 1000))
  done >elapsed
  printf '%8d  %s\n' "$(sort -n elapsed | head -n 1)" "${*:2}"
}

write_config 500
nightbench nightly --config nightly.json >/dev/null
nightbench nightly --config nightly.json >/dev/null
# The second night is repeated, with a little noise.
sqlite3 results/history.sqlite "
  CREATE TEMP TABLE n AS SELECT value AS i FROM generate_series(3, $nights - 1);
  INSERT INTO nights (number, id, suite, finished, host_moved, data)
    SELECT i, 'n' || i, suite, 1, 0, json_set(data, '\$.number', i, '\$.id', 'n' || i)
    FROM n, nights WHERE number = 2;
  INSERT INTO rows SELECT i, key, model, status, host, build, baseline_build, workload,
    latency, json_set(figures, '\$.latency', latency * (1 + abs(random() % 100) / 1e4)), 0, elapsed_s,
    json_set(data, '\$.night', 'n' || i) FROM n CROSS JOIN rows WHERE night = 2"
{
  echo dev,name,batch_size,speedup,abs_latency
  seq -f 'cpu,m%g,1,1.5,10' "$cases"
} >upstream.csv
seq -f 'm%g,compile_time_instruction_count,1000,0.01' "$cases" >expected.csv
cut -d, -f1-3 expected.csv >counts.csv
write_config 600

best 1 nightly --config nightly.json
best 5 --version
best 1 init --config new.json
best 5 models
best 5 run rexnet_100 --dry-run
best 5 sweep rexnet_100 --dry-run
best 5 nightly --config nightly.json --dry-run
best 5 status
best 5 history m1
best 5 compare previous last
best 5 report
best 1 report --all
best 3 repro 'm1 b1'
best 3 repro F1
best 1 accept F1 --reason benchmark
best 5 compare upstream.csv upstream.csv
best 1 import upstream.csv
best 5 check expected.csv counts.csv new.csv
best 1 doctor

#!/usr/bin/env bash
# Measures how often bisection is right, with real builds and timings. docs/bisect.md has figures.
#
#   benchmark_bisect.sh trials CPU [TRIALS [CULPRITS]]   20 repositories with 1 slowdown, by default
#   benchmark_bisect.sh nights CPU                       two nights, 63 commits apart
set -euo pipefail

root=$(cd "$(dirname "$0")/.." && pwd)
nightbench=$root/build/bin/nightbench
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# plant FOLDER CULPRITS: sets $slow, and breaks three commits. A broken culprit or parent would leave
# a range as the only right answer, so those are spared.
plant() {
  local commit broken=()
  slow=$(shuf -i 1-63 -n "$2" | sort -n | xargs)
  for commit in $(shuf -i 1-62); do
    if [[ " $slow " != *" $commit "* && " $slow " != *" $((commit + 1)) "* ]]; then
      broken+=("$commit")
    fi
  done
  "$root/examples/kernel_repository/generate.sh" "$1" "$slow" "${broken[*]:0:3}"
}

trials() {
  local trial output named builds right=0 all_builds=0
  for ((trial = 1; trial <= $2; trial++)); do
    plant "$work/$trial" "$3"
    output=$("$nightbench" bisect product --config "$work/$trial/nightly.json" --backend kernel \
      --good c0 --bad c63 --cpus "$1" --pair-time 0.05) || true
    named=$(sed -n 's/^suspected commit [0-9a-f]* (Change \([0-9]*\)): .*/\1/p' <<<"$output" | xargs)
    builds=$(sed -n 's/ builds, .*//p' <<<"$output")
    if [[ $named == "$slow" && (-n $slow || $output == *"does not reproduce"*) ]]; then
      right=$((right + 1))
    else
      echo "$output"
    fi
    all_builds=$((all_builds + builds))
    echo "planted: ${slow:-none}; named: ${named:-none}; $(grep ' builds, ' <<<"$output")"
  done
  echo "right in $right of $2 trials, with $all_builds builds in all, in $SECONDS s"
}

nights() {
  local tag
  plant "$work/nights" 1
  for tag in c0 c63; do
    git -C "$work/nights/repository" reset --quiet --hard "$tag"
    taskset --cpu-list "$1" "$nightbench" nightly --config "$work/nights/nightly.json" || true
  done
  echo "planted: Change $slow"
}

case ${1:-} in
  trials) trials "${2:?which CPU?}" "${3:-20}" "${4:-1}" ;;
  nights) nights "${2:?which CPU?}" ;;
  *)
    sed -n '2,5s/^# \?//p' "$0" >&2
    exit 2
    ;;
esac

#!/usr/bin/env bash
# Makes FOLDER/repository, 64 commits of a small compute kernel, and FOLDER/nightly.json to track it.
# Commit N is tagged cN, from c0.
# Usage: generate.sh FOLDER 'COMMITS THAT ADD 4% OF WORK' 'COMMITS THAT DO NOT BUILD'
set -euo pipefail

folder=${1:?which folder?} slow=" ${2:-} " broken=" ${3:-} "
mkdir "$folder"
git init --quiet --initial-branch=main "$folder/repository"

# file NAME CONTENTS
file() { printf 'M 644 inline %s\ndata <<END\n%s\nEND\n' "$1" "$2"; }

rows=1000
for commit in {0..63}; do
  if [[ $slow == *" $commit "* ]]; then rows=$((rows * 104 / 100)); fi
  settings="#define VERSION $commit"$'\n'"#define ROWS $rows"
  if [[ $broken == *" $commit "* ]]; then settings+=$'\n#error this commit is broken'; fi
  printf 'commit refs/heads/main\nmark :%d\n' $((commit + 1))
  printf 'committer generate.sh <> %d +0000\ndata <<END\nChange %d\nEND\n' $((commit * 60)) "$commit"
  if ((commit == 0)); then file kernel.c "$(<"$(dirname "$0")/kernel.c")"; fi
  file settings.h "$settings"
  printf 'reset refs/tags/c%d\nfrom :%d\n' "$commit" $((commit + 1))
done | git -C "$folder/repository" fast-import --quiet
git -C "$folder/repository" reset --quiet --hard

cat >"$folder/nightly.json" <<'END'
{
  "build": {"git": {"repository": "repository", "branch": "main", "command": "cc -O1 -o kernel kernel.c"}},
  "bisect_s": 600,
  "backends": {"kernel": {"worker": ["./kernel"]}},
  "cases": [{"models": ["product"], "backend": "kernel", "threads": 1, "pair_s": 0.05}]
}
END

#!/usr/bin/env bash
# Makes project.tar.xz: a project whose results folder was written in format version 1. It has an
# open finding, an accepted one, a row of an ONNX file and archived workers.
# Usage: make.sh NIGHTBENCH MODEL.onnx   with the program of commit df1d4f9, on x86-64
set -euo pipefail
nightbench=$(realpath "$1")
archive=$(dirname "$(realpath "$0")")/project.tar.xz
project=/tmp/project
mkdir "$project"
cp "$2" "$project/ranker.onnx"
cd "$project"

# It has no C library, so that its archived copy is small and all ours.
cat >worker.c <<'EOF'
static long Call(long number, long file, const char* text, long size) {
  asm volatile("syscall" : "+a"(number) : "D"(file), "S"(text), "d"(size) : "rcx", "r11", "memory");
  return number;
}
static void Say(const char* text) {
  for (; *text; ++text) Call(1, 1, text, 1);
}
static const char* After(const char* line, const char* word) {
  for (; *line; ++line) {
    int i = 0;
    while (word[i] && line[i] == word[i]) ++i;
    if (!word[i]) return line + i;
  }
  return 0;
}
void _start(void) {
  static char line[1 << 16];
  const char* seconds = "0.1";
  for (;;) {
    long size = 0;
    do {
      if (Call(0, 0, line + size, 1) != 1) Call(60, 0, 0, 0);
    } while (line[size++] != '\n');
    line[size] = 0;
    if (After(line, "\"load\"")) {
      if (After(line, "\"open\"")) seconds = OPEN;
      if (After(line, "\"accepted\"")) seconds = ACCEPTED;
      Say("{\"ok\": true}\n");
    } else if (After(line, "\"run\"")) {
      int calls = 0;
      for (const char* digit = After(line, "\"calls\":"); *digit >= '0' && *digit <= '9'; ++digit)
        calls = 10 * calls + *digit - '0';
      Say("{\"ok\": true, \"seconds\": [");
      while (calls--) Say(seconds), Say(calls ? "," : "]}\n");
    } else {
      Say("{\"ok\": false, \"error\": \"unsupported\"}\n");
    }
  }
}
EOF
cat >nightly.json <<'EOF'
{"backends": {"mine": {"worker": ["./worker"], "archive": true}},
 "cases": [{"models": ["open", "accepted", "ranker.onnx"], "backend": "mine", "threads": 1}]}
EOF

night() {
  cc -O1 -static -nostdlib -fno-stack-protector -s -DOPEN="\"$1\"" -DACCEPTED="\"$2\"" worker.c -o worker
  "$nightbench" nightly --config nightly.json || [[ $? == 1 ]]
}
night 0.1 0.1
night 0.12 0.2
"$nightbench" accept F2 --reason 'it checks its bounds now'
rm worker worker.c results/night.lock
tar --create --xz --owner=0 --group=0 --file "$archive" .
rm -r "$project"

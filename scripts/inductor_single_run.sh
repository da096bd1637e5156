#!/usr/bin/env bash
# Takes the arguments of upstream's script of this name, and ends with the same CSV header and row.
# Usage: inductor_single_run.sh THREAD MODE SCENARIO SUITE MODEL DT CHANNELS SHAPE WRAPPER BS
exec "$(dirname "$(realpath "$0")")/run" single-run "$@"

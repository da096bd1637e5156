#!/usr/bin/env bash
# Runs a command beside a real cron daemon that knows only FOLDER/crontab, which has the format of
# /etc/crontab. Needs root, and a mount namespace of its own.
# Usage: unshare --mount with_cron.sh FOLDER COMMAND...
set -euo pipefail
folder=$1
shift

if [[ $(readlink /proc/self/ns/mnt) == "$(readlink "/proc/$PPID/ns/mnt")" ]]; then
  echo "run this under unshare --mount: it covers system folders" >&2
  exit 2
fi
mkdir -p "$folder"/cron/{jobs,spool,run}
chmod 644 "$folder/crontab"
mount --bind "$folder/crontab" /etc/crontab
mount --bind "$folder/cron/jobs" /etc/cron.d
mount --bind "$folder/cron/spool" /var/spool/cron
mount --bind "$folder/cron/run" /run

trap 'kill $(jobs -p) || true; wait' EXIT
/usr/sbin/cron -f &
"$@"

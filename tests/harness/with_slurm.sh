#!/usr/bin/env bash
# Runs a command against a private one-node Slurm on 127.0.0.1, kept in FOLDER.
# Usage: with_slurm.sh FOLDER CONTROLLER_PORT NODE_PORT COMMAND...
set -euo pipefail
folder=$1
export SLURM_CONF=$folder/slurm.conf PATH=$PATH:/usr/sbin

mkdir -p "$folder"/{state,spool}
cat >"$SLURM_CONF" <<END
ClusterName=private
SlurmctldHost=$(hostname -s)(127.0.0.1)
SlurmctldPort=$2
SlurmdPort=$3
CommunicationParameters=NoInAddrAny,NoCtldInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$folder/munge.socket
StateSaveLocation=$folder/state
SlurmdSpoolDir=$folder/spool
SlurmctldPidFile=$folder/slurmctld.pid
SlurmdPidFile=$folder/slurmd.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MailProg=/bin/true
SchedulerParameters=batch_sched_delay=0,sched_interval=1
NodeName=node NodeAddr=127.0.0.1 CPUs=1
PartitionName=bench Nodes=node Default=YES State=UP
END
shift 3

trap 'kill $(jobs -p) || true; wait' EXIT
(umask 077 && head -c 128 /dev/urandom >"$folder/munge.key")
munged --foreground --force --socket="$folder/munge.socket" --key-file="$folder/munge.key" \
  --pid-file="$folder/munged.pid" --seed-file="$folder/munged.seed" 2>"$folder/munged.log" &

# await COMMAND...
await() {
  for _ in {1..300}; do
    "$@" && return
    sleep 0.1
  done
  tail "$folder"/*.log >&2
  return 1
}
node_is_idle() { [[ $(sinfo --noheader --format=%T) == idle ]]; }

await test -S "$folder/munge.socket"
slurmctld -D &>"$folder/slurmctld.log" &
slurmd -D -N node &>"$folder/slurmd.log" &
await node_is_idle
"$@"

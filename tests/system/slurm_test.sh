#!/usr/bin/env bash
# Runs tools/deploy/ckptdb-slurm on a real Slurm that listens on loopback only. A task of a scan and one of a
# scrub are killed, and run again.
set -euo pipefail

program=$(realpath "$1")
top=$(cd "$(dirname "$0")/../.." && pwd)
PATH=$PATH:/usr/sbin
scratch=$(mktemp -d)
daemons=()

fail() {
  echo "FAILED: $*" >&2
  tail -n 15 "$scratch"/*.log "$scratch"/*shards/*.log >&2 || true
  exit 1
}

# The jobs end first, since they would outlive their daemon.
clean_up() {
  if [ ${#daemons[@]} = 3 ]; then
    timeout 5 scancel --partition main || true
    for _ in $(seq 25); do ! queue_is_empty || break; sleep 0.2; done
  fi
  for id in "${daemons[@]}"; do
    kill "$id" || true
    wait "$id" || true
  done
  rm -rf "$scratch"
}
trap clean_up EXIT

wait_until() {
  local deadline=$((SECONDS + 90))
  until "$@"; do
    [ "$SECONDS" -lt "$deadline" ] || fail "timed out on: $*"
    sleep 0.2
  done
}

node_is_idle() { [ "$(timeout 3 sinfo --noheader --format %t 2>/dev/null)" = idle ]; }
queue_is_empty() { [ -z "$(timeout 3 squeue --noheader)" ]; }
free_port() { python3 -c 'import socket; s = socket.socket(); s.bind(("127.0.0.1", 0)); print(s.getsockname()[1])'; }

# The daemons bind what the host's name resolves to.
host_is_loopback() { ! grep -qv '^127\.' <<<"$(getent ahostsv4 "$(hostname -s)")"; }

start_slurm() {
  local host
  host=$(hostname -s)
  host_is_loopback || fail "$host does not resolve to loopback, so Slurm would be open to the network"
  chmod 755 "$scratch"
  mkdir "$scratch/state" "$scratch/spool"
  export SLURM_CONF=$scratch/slurm.conf
  cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=$host(127.0.0.1)
SlurmctldPort=$(free_port)
SlurmdPort=$(free_port)
CommunicationParameters=NoCtldInAddrAny,NoInAddrAny
SlurmUser=$(id -un)
SlurmdUser=$(id -un)
AuthInfo=socket=$scratch/munge.socket
StateSaveLocation=$scratch/state
SlurmdSpoolDir=$scratch/spool
SlurmctldPidFile=$scratch/slurmctld.pid
SlurmdPidFile=$scratch/slurmd.pid
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=batch_sched_delay=0,sched_interval=1
SlurmdParameters=config_overrides
MailProg=/bin/true
NodeName=$host NodeAddr=127.0.0.1 CPUs=4
PartitionName=main Nodes=ALL Default=YES
CONF
  mungekey --create --keyfile "$scratch/munge.key"
  munged --foreground --socket "$scratch/munge.socket" --key-file "$scratch/munge.key" --origin 127.0.0.1 \
    --pid-file "$scratch/munged.pid" --seed-file "$scratch/munge.seed" 2>"$scratch/munged.log" &
  daemons=($!)
  wait_until test -S "$scratch/munge.socket"
  for daemon in slurmctld slurmd; do
    "$daemon" -D >"$scratch/$daemon.log" 2>&1 &
    daemons=($! "${daemons[@]}")
  done
  wait_until node_is_idle
  for id in "${daemons[@]:0:2}"; do
    addresses=$(ss --no-header --listening --tcp --numeric --processes | awk "/pid=$id,/ { print \$4 }")
    if grep -qv '^127\.' <<<"$addresses"; then fail "a daemon listens on '$addresses'"; fi
  done
}

# Where the host's name is a network address, as in a container, start again with a name and a network of our own.
if [ -z "${SLURM_TEST_IS_APART:-}" ] && ! host_is_loopback; then
  apart=(--net --uts)
  [ "$(id -u)" = 0 ] || apart+=(--map-current-user --keep-caps)
  SLURM_TEST_IS_APART=1 unshare "${apart[@]}" bash -c \
    'hostname localhost && ip link set lo up && ip address add 127.0.0.2/8 dev lo && exec "$@"' - "$0" "$program"
  exit
fi

state_of() {
  for sql in 'SELECT root, checkpoint_count, file_bytes, other_bytes FROM roots' \
    'SELECT checkpoint, status, is_latest, file_bytes, param_count FROM checkpoints ORDER BY 1' \
    'SELECT item, keys, shape, stored_bytes FROM tensors ORDER BY 1, 2' \
    'SELECT status, added, changed, unchanged, removed FROM scans ORDER BY scan_id'; do
    "$program" query "$sql" --db "$1" --format csv
  done
}

expect_same_as_one_machine() {
  "$program" index "$root" --exclude 'twin-*' --db "$scratch/whole.sqlite" --quiet
  diff <(state_of "$scratch/whole.sqlite") <(state_of "$index") || fail "the merged index differs $1"
}

root="$scratch/it's a \$root"
index="$scratch/100% merged.sqlite"
mkdir "$root"
tar -xf "$top/tests/fixtures/cases.tar.zst" -C "$root"

# While `hold` exists, task 2 stops short of its scan, so that there is time to kill it.
export CKPTDB=$scratch/ckptdb
cat >"$CKPTDB" <<WRAPPER
#!/usr/bin/env bash
if [ "\${SLURM_ARRAY_TASK_ID:-}" = 2 ] && rm $(printf %q "$scratch/hold") 2>/dev/null; then sleep 90; fi
exec $(printf %q "$program") "\$@"
WRAPPER
chmod +x "$CKPTDB"
submit() { "$top/tools/deploy/ckptdb-slurm" --db "$index" --sbatch --time=5 "$@"; }

start_slurm

echo "The first night"
submit --shards 4 -- "$root" --exclude 'twin-*'
wait_until queue_is_empty
expect_same_as_one_machine "after the first night"

echo "The second night, with task 2 killed"
rm -r "$root/tiny/1"
cp -r "$root/manager-metrics" "$root/another-run"
cp "$index" "$scratch/before"
touch "$scratch/hold"
array=$(submit --shards 4 -- "$root" --exclude 'twin-*' | sed -n 's/^shards: job \([0-9]*\).*/\1/p')
wait_until test ! -e "$scratch/hold"
status=0
submit --shards 4 -- "$root" 2>/dev/null || status=$?
[ "$status" = 75 ] || fail "a second scan at the same time gave exit $status"
scancel "${array}_2"
wait_until queue_is_empty
grep 'shard ./4' "$index.shards/merge.log" | tee "$scratch/blamed"
[ "$(grep -o 'shard ./4' "$scratch/blamed")" = 'shard 2/4' ] || fail "the merge did not blame task 2 alone"
cmp "$index" "$scratch/before" || fail "a refused merge changed the index"

echo "Task 2 again"
submit --rerun 2 --wait || fail "the rerun gave exit $?"
expect_same_as_one_machine "after the rerun"

echo "A scrub, with task 2 killed"
values_of() {
  "$program" query 'SELECT item, keys, digest, zero_count FROM tensor_values ORDER BY 1, 2' --db "$1" --format csv
}
"$program" scrub --db "$scratch/whole.sqlite" --quiet
touch "$scratch/hold"
array=$(submit --scrub --shards 4 -- --max-time 1h | sed -n 's/^shards: job \([0-9]*\).*/\1/p')
wait_until test ! -e "$scratch/hold"
scancel "${array}_2"
wait_until queue_is_empty
grep '2.values is missing' "$index.scrub-shards/merge.log" || fail "the merge did not miss task 2"
[ "$(values_of "$index" | wc -l)" -gt 1 ] || fail "the other tasks' values were not merged"
submit --scrub --rerun 2 --wait || fail "the scrub's rerun gave exit $?"
diff <(values_of "$scratch/whole.sqlite") <(values_of "$index") || fail "the merged values differ"
echo "Passed in $SECONDS s"

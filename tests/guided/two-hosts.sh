#!/usr/bin/env bash
# two-hosts.sh NGXFUZZ SPREAD [ARGUMENT...]: runs SPREAD on two sshd hosts, each in namespaces of its
# own on a private network, and kills the second in the middle of its first round.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin

if [[ $1 != --inside ]]; then
    as_user=()
    ((EUID == 0)) || as_user=(--map-current-user --keep-caps)
    exec unshare "${as_user[@]}" --net --pid --mount-proc --fork --kill-child "$0" --inside "$@"
fi
ngxfuzz=$2
spread=$3
shift 3

# await COMMAND...
await() {
    for _ in {1..1200}; do
        "$@" && return
        sleep 0.1
    done
    echo "two-hosts.sh: gave up waiting for: $*" >&2
    return 1
}

# start_host NUMBER [OPTION...]: the options are added to each ngxfuzz command there.
start_host() {
    local home=$PWD/host$1
    mkdir -p "$home/bin" "$home/tmp"
    printf '#!/bin/sh\nexec "%s" "$@" %s\n' "$ngxfuzz" "${*:2}" >"$home/bin/ngxfuzz"
    chmod +x "$home/bin/ngxfuzz"
    unshare --net --pid --mount-proc --fork --kill-child "$(command -v sshd)" -D -e -f /dev/null \
        -h "$PWD/key" -o "AuthorizedKeysFile $PWD/key.pub" -o "StrictModes no" -o "PidFile none" \
        -o "SetEnv PATH=$home/bin:/usr/bin:/usr/sbin:/bin TMPDIR=$home/tmp" 2>"$home/log" &
    host_pid=$!
    await grep -qs listening "$home/log"
    ip link add "to$1" type veth peer name eth0 netns "$host_pid"
    ip address add "192.0.2.$((4 * $1 + 1))/30" dev "to$1"
    ip link set "to$1" up
    printf 'address add 192.0.2.%s/30 dev eth0\nlink set eth0 up\n' $((4 * $1 + 2)) |
        nsenter --net="/proc/$host_pid/ns/net" ip -batch -
    echo "192.0.2.$((4 * $1 + 2))" >>hosts
}

is_fuzzing() {
    compgen -G 'host2/tmp/*/corpus/????????????????.seq' >/dev/null
}

mount -t tmpfs -o mode=755 tmpfs /run
mkdir /run/sshd bin
ln -s "$ngxfuzz" bin/ngxfuzz
ssh-keygen -q -t ed25519 -N '' -f key
start_host 1
start_host 2 --sequences 1000000

export PATH=$PWD/bin:$PATH PARALLEL_HOME=$PWD/bin
export PARALLEL_SSH="ssh -F /dev/null -i $PWD/key -o UserKnownHostsFile=$PWD/known -o StrictHostKeyChecking=no"
"$spread" hosts "$@" &
spread_pid=$!
await is_fuzzing
kill -KILL "$host_pid"
wait "$spread_pid"

#!/usr/bin/env bash
# spread.sh HOSTS_FILE ROUNDS SECONDS [OPTION...]: runs `ngxfuzz fuzz` on every host, in rounds.
#
# Each round sends ./corpus and ./target (the files that the options name) to each host, and joins
# what comes back into ./corpus and ./ngxfuzz-out. A host that fails loses that round alone. The
# exit status is that of the joined results. PARALLEL_SSH replaces the ssh command.
set -euo pipefail

if [[ $# -lt 3 || ! -r $1 || ! $2 =~ ^[1-9][0-9]*$ || ! $3 =~ ^[1-9][0-9]*$ ]]; then
    echo "usage: spread.sh HOSTS_FILE ROUNDS SECONDS [OPTION...]" >&2
    exit 2
fi
hosts=$(sed -E 's/#.*//; s/[[:space:]]//g; /^$/d' "$1") rounds=$2 seconds=$3
shift 3
mkdir -p corpus target
returns=$(mktemp -d)
trap 'rm -rf "$returns"' EXIT
trap 'exit 130' INT

# sshd signals nothing when a connection ends, so the remote shell watches for losing its parent.
# shellcheck disable=SC2016,SC2089
remote='cd "$(mktemp -d)" && trap "rm -rf $PWD" EXIT && tar -x &&
    { ngxfuzz fuzz corpus'$(printf ' %q' --time "$seconds" "$@")' >&2 &
      while kill -0 $! 2>/dev/null; do
          read -r _ _ _ parent _ </proc/$$/stat
          [ "$parent" = "$PPID" ] || kill $!
          sleep 1
      done
      wait $!; [ $? != 2 ]; } &&
    tar -c corpus ngxfuzz-out'

# visit HOST NUMBER: only what has arrived whole gets its final name.
# shellcheck disable=SC2317
visit() {
    set -o pipefail
    mkdir "$returns/.$2"
    # shellcheck disable=SC2086
    tar -ch corpus target | ${PARALLEL_SSH-ssh} -o BatchMode=yes -o ConnectTimeout=10 \
        -o ServerAliveInterval=10 -o ServerAliveCountMax=3 -- "$1" "$remote" |
        tar -x --no-same-owner -C "$returns/.$2" && mv "$returns/.$2" "$returns/$2"
}
export -f visit
# shellcheck disable=SC2090
export returns remote PARALLEL_SHELL=$BASH
shopt -s nullglob

status=3
for ((round = 1; round <= rounds; round++)); do
    parallel --jobs 0 --tag --line-buffer --timeout $((2 * seconds + 600)) visit {} '{#}' \
        <<<"$hosts" || echo "round $round: $? of the hosts failed" >&2
    results=("$returns"/*/ngxfuzz-out)
    if ((${#results[@]})); then
        for folder in "$returns"/*/corpus; do cp -R "$folder" .; done
        [[ ! -d ngxfuzz-out ]] || results+=(ngxfuzz-out)
        ngxfuzz merge "${results[@]}" --out ngxfuzz-out && status=0 || status=$?
        # Hosts find the same things, and each would run them all again in the next round.
        ((round == rounds)) || ngxfuzz corpus minimize corpus "$@" || true
    fi
    find "$returns" -mindepth 1 -delete
done
exit "$status"

#!/usr/bin/env bash
# need.sh GROUP...: installs the packages of these groups that are missing, and leaves the machine's
# services as they were. Where it cannot, it says so and lets the build find out what is lacking.
set -euo pipefail

self=$(readlink -f "$0")
policy=/usr/sbin/policy-rc.d
links=/etc/nginx/modules-enabled
PATH=$PATH:/usr/sbin:/sbin
export DEBIAN_FRONTEND=noninteractive

is_installed() {
    [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$1" 2>/dev/null) =~ (^|$'\n')installed ]]
}

# One dpkg-query answers for all, since this runs before every command.
list_missing() {
    local installed group entries entry
    installed=$'\n'$(dpkg-query -W -f '${Package} ${db:Status-Status}\n')$'\n'
    while read -r group entries; do
        [[ " $* " == *" $group "* ]] || continue
        for entry in $entries; do
            [[ $entry == *=* ]] && command -v "${entry#*=}" >/dev/null && continue
            [[ $installed == *$'\n'"${entry%=*} installed"$'\n'* ]] || echo "${entry%=*}"
        done
    done <"$(dirname "$self")/packages.txt" | sort -u
}

# Debian starts a service as it installs it, unless this policy forbids that.
forbid_services() {
    if [[ -e $policy || -L $policy ]] && ! grep -qs ngxfuzz "$policy"; then
        mv "$policy" "$policy.before-ngxfuzz"
    fi
    printf '#!/bin/sh\n# Only while ngxfuzz installs packages.\nexit 101\n' >"$policy"
    chmod 755 "$policy"
}

# Several third-party modules have real bugs, which the machine's own nginx should not get. Tests
# load them by path.
restore() {
    local link
    for link in "$links"/*.conf; do
        [[ ! -L $link || $link == *-mod-stream.conf ]] ||
            grep -qxF "$link" <<<"$links_before" || rm "$link"
    done
    if ! $had_nginx && is_installed nginx-common; then
        echo "build.sh: nginx will not start at boot; \`systemctl enable --now nginx\` changes that"
        update-rc.d nginx disable || true
    fi
    rm -f "$policy"
    [[ ! -e $policy.before-ngxfuzz && ! -L $policy.before-ngxfuzz ]] ||
        mv "$policy.before-ngxfuzz" "$policy"
}

install_as_root() {
    local apt=(apt-get -q -o DPkg::Lock::Timeout=300) offered=() package
    "${apt[@]}" update || echo "build.sh: going on with the package lists as they are"
    for package; do
        if apt-cache show "$package" >/dev/null 2>&1; then
            offered+=("$package")
        else
            echo "build.sh: this system offers no $package; going on without it"
        fi
    done
    links_before=$(printf '%s\n' "$links"/*.conf)
    had_nginx=false
    ! is_installed nginx-common || had_nginx=true
    trap restore EXIT
    trap 'exit 130' INT TERM HUP
    forbid_services
    "${apt[@]}" install -y --no-install-recommends --no-remove "${offered[@]}"
}

if [[ ${1-} == --as-root ]]; then
    install_as_root "${@:2}" </dev/null
    exit
fi
command -v dpkg-query >/dev/null && command -v apt-get >/dev/null || exit 0
mapfile -t missing < <(list_missing "$@")
((${#missing[@]})) || exit 0

printf 'build.sh: installing %s\n' "${missing[@]}"
sudo=()
((EUID == 0)) || sudo=(sudo)
"${sudo[@]}" "$self" --as-root "${missing[@]}" ||
    echo "build.sh: could not install them; as root, run: $self $*"

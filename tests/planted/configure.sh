#!/bin/bash
# Runs nginx's configure with Debian's flags, for the two headers that it generates.
# Usage: configure.sh NGINX_SOURCE OUTPUT_DIR [CONFIGURE_ARGS...]
set -eu
source_dir=$1
output=$(realpath "$2")
shift 2

# configure writes into the folder that it runs in, and the packaged one is read-only.
tree=$output/nginx-tree
rm -rf "$tree"
mkdir -p "$tree"
ln -s "$source_dir/auto" "$source_dir/src" "$tree"
cd "$tree"

# shellcheck source=/dev/null
. "$source_dir/conf_flags"
if ! sh "$source_dir/configure" "${NGX_CONF_FLAGS[@]}" "$@" >configure.log 2>&1; then
    cat configure.log >&2
    exit 1
fi
cp objs/ngx_auto_config.h objs/ngx_auto_headers.h "$output"

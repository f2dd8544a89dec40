#!/bin/sh
# instrument.sh NGXFUZZ COMPILER MODULE_DIR OUTPUT [FLAG...]: builds a module with the flags that
# ngxfuzz gives. As in nginx's makefile, the linker gets none of them.
set -eu
ngxfuzz=$(realpath "$1") source=$(realpath "$3") output=$(realpath "$4")
export CC="$2"
shift 4
mkdir -p "$output.objects"
cd "$output.objects"
# shellcheck disable=SC2046
"$CC" $(XDG_CACHE_HOME=$PWD "$ngxfuzz" cflags) -g -fPIC "$@" -c "$source"/*.c
"$CC" -shared ./*.o -o "$output"

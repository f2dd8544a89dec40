#!/usr/bin/env bash
# nginx.sh NGXFUZZ FOLDER [SOURCE_DIR] [CONFIGURE_ARGS...]: builds FOLDER/nginx with coverage
# feedback, AddressSanitizer and UBSan. The source folder is left as it is.
set -euo pipefail

ngxfuzz=$1
folder=$2
shift 2
tree=$folder/tree

die() {
    echo "build.sh: $*" >&2
    exit 2
}

# Most machines list no deb-src, so the same sources are asked for one, in lists of our own.
fetch_source() (
    local apt=$folder/apt file
    mkdir -p "$apt/sources" "$apt/lists/partial" "$apt/cache"
    cd "$apt"
    for file in /etc/apt/sources.list /etc/apt/sources.list.d/*.{list,sources}; do
        [[ ! -f $file ]] || sed -E 's/^deb /deb-src /; s/^Types:.*/Types: deb-src/' "$file" \
            >"sources/${file##*/}"
    done
    local options=(-q -o Dir::Etc::SourceList=/dev/null -o "Dir::Etc::SourceParts=$apt/sources"
        -o "Dir::State::Lists=$apt/lists" -o "Dir::Cache=$apt/cache" -o APT::Sandbox::User=root)
    apt-get "${options[@]}" update || true
    apt-get "${options[@]}" source --tar-only nginx || return
    rm -rf "$folder/source.draft"
    mkdir "$folder/source.draft"
    tar -xf nginx_*.orig.tar.?z --strip-components=1 -C "$folder/source.draft" || return
    mv "$folder/source.draft" "$folder/source"
    rm -rf "$apt"
)

if [[ $# -gt 0 && $1 != -* ]]; then
    source=$(realpath -e "$1") || die "there is no folder $1"
    shift
else
    source=$folder/source
    [[ -d $source ]] || fetch_source >&2 ||
        die "cannot get Debian's source of nginx; name a folder that has one: ./build.sh nginx DIR"
fi
configure=$source/configure
[[ -f $configure ]] || configure=$source/auto/configure
[[ -f $configure && -d $source/src/core ]] || die "$source is not the source of nginx"

# configure runs elsewhere, and CFLAGS must hold what the user adds to them.
arguments=()
linking=()
for argument; do
    case $argument in
    --add-module=* | --add-dynamic-module=*)
        arguments+=("${argument%%=*}=$(realpath -e "${argument#*=}")") ;;
    --with-ld-opt=*) linking+=("${argument#*=}") ;;
    *) arguments+=("$argument") ;;
    esac
done

rm -rf "$tree"
mkdir -p "$tree"
cd "$tree"
ln -s "$source"/* .
rm -f objs Makefile

# Stock nginx trips the three checks that are left out. Pool memory is checked only if each piece
# comes from malloc, which NGX_DEBUG_PALLOC sees to.
export CC=${CC-clang}
sanitizers="-fsanitize=address,undefined -fno-sanitize=nonnull-attribute,pointer-overflow,alignment"
flags="-O1 -g -fno-omit-frame-pointer -DNGX_DEBUG_PALLOC=1 $sanitizers $("$ngxfuzz" cflags)"
# shellcheck disable=SC2086
$CC $flags -DNGXFUZZ_SANITIZER_HOOKS -c -x c /dev/null -o hooks.o

# The probes of configure leak, and need no instrumentation: make alone gets the flags.
modules=(ssl v2 realip addition sub dav gunzip gzip_static auth_request secure_link slice
    stub_status)
modules=("${modules[@]/#/--with-http_}")
temporary=()
for name in proxy fastcgi uwsgi scgi; do
    temporary+=("--http-$name-temp-path=/var/lib/nginx/$name")
done
CFLAGS=${CFLAGS--pipe} sh "$configure" --prefix=/usr/share/nginx --conf-path=/etc/nginx/nginx.conf \
    --error-log-path=stderr --http-log-path=/var/log/nginx/access.log --pid-path=/run/nginx.pid \
    --modules-path=/usr/lib/nginx/modules --with-compat --with-threads --with-pcre-jit \
    --http-client-body-temp-path=/var/lib/nginx/body "${temporary[@]}" \
    "${modules[@]/%/_module}" --with-stream --with-stream_{ssl,ssl_preread,realip}_module \
    ${linking[0]+"--with-ld-opt=${linking[*]}"} "${arguments[@]}" >configure.log 2>&1 || {
    tail -n 20 configure.log >&2
    die "nginx's configure failed; all that it said is in $tree/configure.log"
}
# shellcheck disable=SC2016
is_core='-DNGXFUZZ_IS_CORE=$(if $(filter objs/src/%,$@),1,0)'
make=(make -s -j "$(nproc)" -f objs/Makefile CC="$CC $flags $is_core")
"${make[@]}" LINK="$CC $sanitizers hooks.o" binary >&2 || die "nginx does not build"
"${make[@]}" LINK="$CC" modules >&2 || die "the modules do not build"

for file in objs/nginx objs/*.so; do
    [[ -f $file ]] || continue
    install -m 755 "$file" "$folder"
    echo "$folder/${file##*/}"
done

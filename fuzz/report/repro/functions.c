/* The text of the shell functions. Each calls only those above it. */
#include "fuzz/report/repro/functions.h"

#include <string.h>

static const char *const functions[] = {
    "logged() { cat logs/error.log* | grep -Ec \"$1\"; }\n",

    "has() { [ \"$(logged \"$1\")\" -gt \"${2:-0}\" ]; } # PATTERN, more than COUNT times\n",

    "await() { # SECONDS COMMAND...\n"
    "    tries=$(($1 * 40)) && shift\n"
    "    until \"$@\"; do [ $((tries -= 1)) -gt 0 ] && sleep 0.025 || return 1; done\n}\n",

    "gone() { # PID...\n"
    "    for pid; do\n"
    "        read -r _ _ state _ 2>/dev/null <\"/proc/$pid/stat\" && [ \"$state\" != Z ] && return "
    "1\n"
    "    done\n    return 0\n}\n",

    "took_effect() { has \"$1\" \"$2\" || gone \"$3\"; } # PATTERN COUNT MASTER\n",

    "signal() { # NAME PID PATTERN\n"
    "    count=$(logged \"$3\") current=$(master)\n"
    "    kill -s \"$1\" \"$2\" && await \"$patience\" took_effect \"$3\" \"$count\" \"$current\" "
    "&& "
    "sleep 0.05\n}\n",

    "list_workers() { pgrep -P \"$(master)\" -f 'worker process *$'; }\n",

    /* A worker takes its title only once its modules have started. */
    "has_workers() { [ \"$(list_workers | wc -l)\" -ge \"$1\" ]; }\n",

    "nth_worker() { await \"$patience\" has_workers \"$1\"; list_workers | sed -n \"$1p\"; }\n",

    "nth_helper() { # from 0, and wrapped around\n"
    "    ps --ppid \"$(master)\" -o pid=,args= |\n"
    "        awk -v n=\"$1\" '!/worker process|master process/ { pid[count++] = $1 } "
    "END { if (count) print pid[n % count] }'\n}\n",

    /* The text of prober/net/body.c. */
    "filler() { # so many bytes of the body that ngxfuzz sends\n"
    "    awk -v size=\"$1\" 'BEGIN {\n"
    "        split(\"worker master cycle pool zone signal reload buffer chain timer socket slab "
    "event phase done again\", word)\n"
    "        for (state = 1; length(text) < 32749; text = text word[n] (n > 14 ? \"\\n\" : \" "
    "\"))\n"
    "            n = int((state = (state * 1664525 + 1013904223) % 4294967296) / 268435456) + 1\n"
    "        for (; size > 0; size -= 32749) printf \"%s\", substr(text, 1, size < 32749 ? size : "
    "32749) }'\n}\n",

    "request() { # prints the status, and notes how curl ended and a sum of $header and the body\n"
    "    : >work/head && : >work/body\n"
    "    status=$(curl -q -sSgk --path-as-is --noproxy '*' -m \"$patience\" -D work/head -o "
    "work/body "
    "-w '%{http_code}' \"$@\")\n"
    "    ending=$?\n"
    "    echo \"$status/$ending $(grep -i \"^${header:-}:\" work/head | cat - work/body | cksum)\" "
    ">>work/replies && echo \"$status\"\n}\n",

    "expect() { tail -n 1 work/replies | sed -n \"/^$1/d; s|^\\([0-9]*\\)/0 .*|got-\\1|p\" "
    ">>work/unexpected; }\n",

    "differs_from_twins() { # in a status or a body on which the two twins agree\n"
    "    paste work/replies work/twin work/twin2 |\n"
    "        awk '$4 == $7 && ($1 != $4 || $5 == $8 && $2 != $5) { found = 1 } END { exit !found "
    "}'\n}\n",

    "clock() { # SECONDS. libfaketime reads the file at every call, and SIGIO wakes the timers.\n"
    "    offset=$((offset + $1))\n"
    "    printf '%+d\\n' \"$offset\" >work/next && mv work/next work/clock\n"
    "    [ -z \"$group\" ] || { kill -s IO -- \"-$group\"; sleep 0.05; }\n}\n",

    "change_file() { # HOW COPY\n"
    "    [ ! -e \"$2\" ] || [ \"$1\" = chmod ] || chmod u+rw \"$2\"\n"
    "    touch -r \"$2\" work/mtime 2>/dev/null\n"
    "    case $1 in\n"
    "    replace) cp -p \"$2.whole\" \"$2.new\" && mv -f \"$2.new\" \"$2\" ;;\n"
    "    overwrite | backdate) cp -p \"$2.whole\" \"$2\" ;;\n"
    "    truncate) truncate -c -s $(($(wc -c <\"$2.whole\") / 2)) \"$2\" ;;\n"
    "    remove) rm -f \"$2\" ;;\n"
    "    chmod) chmod 0 \"$2\" ;;\n"
    "    esac\n"
    "    case $1 in\n"
    "    backdate | chmod) touch -c -r work/mtime \"$2\" ;;\n"
    "    *) touch -c -d \"@$((stamp += 1))\" \"$2\" ;;\n"
    "    esac\n}\n",

    "drained() { ! pgrep -s \"$group\" -f 'shutting down' >/dev/null; }\n",

    "usage() {\n"
    "    await 1 drained\n"
    "    ps -s \"$group\" -o pid=,rss=,vsz=,args= | while read -r pid rss vsz name; do\n"
    "        set -- \"/proc/$pid/fd/\"*\n"
    "        echo \"$pid: $rss kB resident, $vsz kB mapped, $# descriptors: ${name%% /*}\"\n"
    "    done\n}\n",

    "grew() { # FIGURE AMOUNT: by more than half of that in each round\n"
    "    awk -v figure=\"$1\" -v least=$(($2 * rounds / 2)) '\n"
    "        { sum += (FILENAME ~ /last/ ? 1 : -1) * (figure == \"mapped\" ? $5 : $8) }\n"
    "        END { exit sum <= least }' work/first work/last\n}\n",

    /* Only a master that ends in order removes its pid file. */
    "halt() { # SIGNAL: stops nginx, and notes a master that died or does not stop\n"
    "    how=$1 && set --\n"
    "    for file in logs/nginx.pid*; do\n"
    "        read -r one 2>/dev/null <\"$file\" || continue\n"
    "        gone \"$one\" && grep -qsx \"$one\" \"$file\" && died=\"master $one died\"\n"
    "        kill -s \"$how\" \"$one\" 2>/dev/null && set -- \"$@\" \"$one\"\n"
    "    done\n"
    "    await \"$patience\" gone \"$@\" ${child:+\"$child\"} || stuck=\"nginx does not stop\"\n"
    "    [ -z \"$child\" ] || [ -n \"$stuck\" ] || wait \"$child\" || died=\"the master ended with "
    "status $?\"\n"
    "    kill -s KILL -- \"-$group\" 2>/dev/null\n"
    "    rm -f /dev/shm/*faketime_s[eh]m_\"$group\" # libfaketime leaves them if it is killed\n"
    "    group=\n}\n",

    "end_nginx() { # SIGNAL: notes what a stop leaves, and then ends that too\n"
    "    [ -n \"$group\" ] || return 0\n"
    "    earlier=$died session=$group left=''\n"
    "    [ \"$1\" = KILL ] || { cat logs/nginx.pid* | xargs kill -s \"$1\"\n"
    "        await \"$patience\" eval '! pgrep -s \"$session\" -r D,R,S >/dev/null' || "
    "left=process; }\n"
    "    halt \"$1\"\n"
    "    child=''\n"
    "    [ \"$1\" != KILL ] || died=$earlier\n"
    "    [ -z \"$left\" ] || echo '--- the stop left a process' | tee work/left\n}\n",

    "restart() { # SIGNAL CONFIG. nginx does not start on socket files of its own.\n"
    "    end_nginx \"$1\"\n"
    "    sed -n 's/^ *listen \"*unix:\\([^ ;\"]*\\).*/\\1/p' \"$conf\" | while read -r file; do\n"
    "        case $file in \"$dir\"/* | [!/]*) rm -f \"$file\" ;; esac\n    done\n"
    "    cat logs/error.log >>logs/error.log.earlier\n"
    "    again=1 && boot \"$2\"\n    again=\n}\n",

    "forget() { # keeps the replies as FILE, and leaves the next nginx nothing else\n"
    "    mv work/replies \"$1\"\n"
    "    find logs -mindepth 1 -maxdepth 1 ! -name 'upstream.*' -exec rm -rf {} +\n}\n",
};

static gboolean calls(const char *code, const char *function)
{
    g_autofree char *pattern =
        g_strdup_printf("(^|[ (])%.*s([ ;]|$)", (int)strcspn(function, "("), function);
    return g_regex_match_simple(pattern, code, G_REGEX_RAW | G_REGEX_MULTILINE, 0);
}

void functions_append(GString *script, const char *code)
{
    g_autoptr(GString) needed = g_string_new(NULL);
    for (gsize i = G_N_ELEMENTS(functions); i-- > 0;)
        if (calls(code, functions[i]) || calls(needed->str, functions[i]))
            g_string_prepend(needed, functions[i]);
    g_string_append_printf(script, "\n%s", needed->str);
}

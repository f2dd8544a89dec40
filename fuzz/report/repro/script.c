/* repro.sh: all that surrounds the steps, and keeps them from harming the machine. */
#include "fuzz/report/repro/script.h"

#include "fuzz/report/escape.h"
#include "fuzz/report/phrases.h"
#include "fuzz/report/repro/changed_files.h"
#include "fuzz/report/repro/commands.h"
#include "fuzz/report/repro/config_copy.h"
#include "fuzz/report/repro/functions.h"
#include "fuzz/report/repro/stand_ins.h"
#include "fuzz/report/repro/symptom.h"
#include "model/state.h"
#include "model/twin.h"
#include "prober/target/plans.h"

#include <string.h>

/* Seconds for a reply or a signal's effect. */
enum { PATIENCE = 5, PATIENCE_WITH_HANG = 2 };
enum { REST_MS = 600000 };

/* Mapped to uid 0, an ordinary user's nginx would try to chown its folders, and fail. */
static const char isolation[] =
    "\n# Take a network of our own, where every port is free and no packet leaves.\n"
    "if [ \"${1:-}\" = inside ]; then\n"
    "    ip link set lo up && ip route add local 0.0.0.0/0 dev lo || exit 2\n"
    "elif [ \"${1:-}\" != " REPRO_SANDBOXED " ]; then\n"
    "    set -- --net --mount\n"
    "    [ \"$(id -u)\" = 0 ] || set -- \"$@\" --map-current-user --keep-caps\n"
    "    [ -f \"$0\" ] && unshare \"$@\" ip link set lo up && exec unshare \"$@\" sh \"$0\" "
    "inside\n";

static const char without_isolation[] =
    "    echo 'No network namespace: nginx will listen on this host.' >&2\nfi\n";
static const char only_isolated[] =
    "    echo 'No network namespace: this config could reach real servers.' >&2\n"
    "    exit 2\nfi\n";

/* Every process of nginx, upgrades included, stays in the first master's process group. */
static const char temporary_folder[] =
    "\numask 022\ndir=$(mktemp -d) && cd \"$dir\" && chmod 755 . && mkdir logs config work || exit "
    "2\n"
    "conf=$dir/config/repro.conf group='' child='' died='' stuck=''\n"
    "master() { cat \"$dir/logs/nginx.pid\" 2>/dev/null; }\n"
    "stop() { for g in \"${group:-$(master)}\" \"$(cat logs/upstream.pid)\"; do [ -n \"$g\" ] && "
    "kill -s KILL -- \"-$g\"; done; }\n"
    "trap 'stop 2>/dev/null; rm -rf \"$dir\"' EXIT\n"
    "trap 'exit 130' HUP INT PIPE TERM\n\n";

static const char find_faketime[] =
    "\nfor faketime in /usr/lib/*/faketime /usr/lib*/faketime /usr/local/lib/faketime ''; do\n"
    "    [ -f \"$faketime/libfaketime.so.1\" ] && break\ndone\n"
    "[ -n \"$faketime\" ] || { echo 'These steps need libfaketime.' >&2; exit 2; }\n";

static const char evidence[] =
    "\nsevere='emerg|alert|crit|Sanitizer|runtime error'\n"
    "echo \"--- severe lines in the error log: $(logged \"$severe\")\"\n"
    "cat logs/error.log* | grep -E \"$severe\" | sort -s -k 1,2 | head -n 12 | cat -v\n"
    "[ -z \"$died$stuck\" ] || echo \"--- ${died:-$stuck}\"\n";

static void append_comment(GString *script, const char *lead, const char *text)
{
    g_autofree char *shown = escape_line(text);
    g_string_append_printf(script, "# %s%s\n", lead, shown);
}

static bool could_reach_others(const Target *target)
{
    for (guint i = 0; i < target->configs->len; i++) {
        const GPtrArray *listeners = ((const Config *)target->configs->pdata[i])->listeners;
        /* With reuseport, a second nginx takes a share of the first one's clients. */
        for (guint j = 0; j < listeners->len; j++)
            if (((const Listener *)listeners->pdata[j])->reuseport)
                return true;
    }
    return target->upstreams->len > 0 || target->embedded || stand_ins_need_hosts(target);
}

static void append_opening(GString *script, const Target *target, const Finding *finding)
{
    g_autofree char *binary = escape_shell(target->binary.path);
    g_autofree char *release = g_strjoin(" ", target->binary.product, target->binary.version, NULL);
    g_string_append(script, "#!/bin/sh\n");
    g_string_append(script, "# shellcheck disable=SC2016 # requests are meant literally\n");
    append_comment(script, "Shows: ", finding->failure.message);
    append_comment(script, "Seen on ", release);
    g_string_append_printf(script,
                           "# Starts an nginx of its own in a temporary folder. Set NGINX to try "
                           "another binary.\nnginx=${NGINX:-}\n[ -n \"$nginx\" ] || nginx=%s\n"
                           "nginx=$(realpath \"$(command -v \"$nginx\")\") || exit 2\n",
                           binary);
    g_string_append(script, isolation);
    g_string_append(script, could_reach_others(target) ? only_isolated : without_isolation);
    g_string_append(script, temporary_folder);
}

static void append_file(GString *script, guint index, const char *text)
{
    g_autofree char *word = escape_shell(text);
    if (is_printable_text(text) && !strstr(text, "\nCONFIG\n"))
        g_string_append_printf(script, "cat >%u.conf <<'CONFIG'\n%sCONFIG\n", index, text);
    else
        g_string_append_printf(script, "printf '%%s\\n' %s >%u.conf\n", word, index);
}

static bool append_configs(GString *script, const Target *target, const char *steps,
                           GHashTable *copies)
{
    for (guint i = 0; i < target->configs->len; i++) {
        g_autofree char *name = g_strdup_printf(" %u.conf", i);
        if (!strstr(steps, name))
            continue;
        g_autofree char *text = config_copy(target, target->configs->pdata[i], copies);
        if (!text ||
            (config_copy_stores_files(target->configs->pdata[i]) && strstr(steps, "request ")))
            return false;
        append_file(script, i, text);
    }
    return true;
}

/* Our own files are made first, so that no link can take their names. */
static void append_links(GString *script, const Target *target)
{
    g_autofree char *folder = g_path_get_dirname(target->machine->conf);
    g_autofree char *prefix_word = escape_shell(target->machine->prefix);
    g_autofree char *folder_word = escape_shell(folder);
    g_string_append(script, "ln -s \"$nginx\" nginx.bin || exit 2\n");
    if (!target->embedded)
        g_string_append_printf(script,
                               "# Relative paths still find what they read.\n"
                               "touch upstream.conf \"$conf\"\n"
                               "ln -s %s/* . 2>/dev/null\nln -s %s/* config 2>/dev/null\n",
                               prefix_word, folder_word);
}

static void append_preloads(GString *script, const Target *target, FakedClocks clocks)
{
    const char *const libraries[] = {target->machine->runtime,
                                     g_environ_getenv(target->options->env, "LD_PRELOAD")};
    g_autoptr(GString) list = g_string_new(NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(libraries); i++) {
        g_autofree char *word = libraries[i] ? escape_shell(libraries[i]) : NULL;
        if (word)
            g_string_append_printf(list, ":%s", word);
    }
    if (clocks != FAKED_NONE)
        g_string_append(list, ":\"$faketime/libfaketime.so.1\"");
    if (list->len > 0)
        g_string_append_printf(script, " LD_PRELOAD=%s", list->str + 1);
    if (clocks != FAKED_NONE)
        g_string_append_printf(script,
                               " \\\n        FAKETIME_TIMESTAMP_FILE=\"$dir/work/clock\" "
                               "FAKETIME_NO_CACHE=1 "
                               "FAKETIME_DONT_FAKE_MONOTONIC=%d",
                               clocks == FAKED_WALL);
}

/* To nginx itself, NGINX lists the sockets that a new binary inherits. It hands workers and new
 * binaries only the variables that `env` names. glibc poisons no block that it caches. */
static void append_starter(GString *script, const Target *target, FakedClocks clocks, guint poison)
{
    g_string_append_printf(
        script,
        "# Freed memory is poisoned, or its use could go unseen. POISON=0 leaves it.\n"
        "poison=${POISON:-%u} tunables=glibc.malloc.tcache_count=0\n"
        "[ \"$poison\" != 0 ] || tunables=\n"
        "start() { # CONFIG LOG DIRECTIVES [OPTION]\n"
        "    exec setsid env -u NGINX MALLOC_PERTURB_=\"$poison\" "
        "GLIBC_TUNABLES=\"$tunables\"",
        poison);
    g_autoptr(GString) kept =
        g_string_new("env MALLOC_PERTURB_; env GLIBC_TUNABLES; env LD_PRELOAD;");
    if (target->binary.sanitized) {
        g_string_append(script, " \\\n        ASAN_OPTIONS=detect_leaks=0:detect_odr_violation=0:"
                                "verify_asan_link_order=0");
        g_string_append(kept, " env ASAN_OPTIONS;");
    }
    for (GStrv variable = target->options->env; variable && *variable; variable++) {
        g_autofree char *word = escape_shell(*variable);
        if (!g_str_has_prefix(*variable, "LD_PRELOAD="))
            g_string_append_printf(script, " %s", word);
    }
    append_preloads(script, target, clocks);
    if (clocks != FAKED_NONE)
        g_string_append(kept, " env FAKETIME_TIMESTAMP_FILE; env FAKETIME_NO_CACHE;"
                              " env FAKETIME_DONT_FAKE_MONOTONIC;");
    const bool has_e = binary_is_at_least(&target->binary, 19, 5);
    g_string_append_printf(
        script,
        " \\\n        \"$dir/nginx.bin\" -p \"$dir/\" -c \"$1\"%s ${4:+\"$4\"} \\\n"
        "        -g \"$3 %s user nobody $(id -gn nobody);\" "
        ">>\"$2.stderr\" 2>&1\n}\n",
        has_e ? " -e \"$2\"" : "", kept->str);
}

/* As the script's child the master has an exit status. It then ignores SIGUSR2. */
static void append_boot(GString *code, const Target *target, const Sequence *sequence,
                        bool copies_files)
{
    g_string_append(
        code, "boot() { # CONFIG\n    cat \"$1\" >\"$conf\" && : >logs/error.log || exit 2\n");
    if (copies_files)
        g_string_append(code, "    [ -n \"${again:-}\" ] || copy_files\n");
    if (target->options->upgrade_to)
        g_string_append(code, "    [ -n \"${again:-}\" ] || ln -sf \"$nginx\" nginx.bin\n");
    if (sequence_kinds(sequence) & KIND_BIT(STEP_USR2))
        g_string_append(code,
                        "    (start \"$conf\" logs/error.log '') && "
                        "await 20 has 'start worker process ' && group=$(master) && return\n");
    else
        g_string_append(
            code,
            "    start \"$conf\" logs/error.log 'daemon off;' &\n    child=$! group=$!\n"
            "    await 20 took_effect 'start worker process ' 0 \"$child\" &&\n"
            "        { has 'start worker process ' || { wait \"$child\"; [ $? -gt 128 ]; }; } "
            "&& return\n");
    g_string_append(
        code,
        "    cat -v logs/error.log.stderr; [ -n \"${again:-}\" ] || exit 2\n    child=''\n}\n");
}

static bool ends_quiet(const Sequence *sequence)
{
    State state;
    state_init(&state, sequence);
    for (guint i = 0; i < sequence_length(sequence); i++)
        state_apply(&state, sequence_step(sequence, i));
    return state_is_quiet(&state);
}

/* A leak shows only under repetition. */
static bool is_repeated(const Finding *finding)
{
    return finding->failure.series.length > 0 && sequence_length(finding->shrunk) > 0 &&
           ends_quiet(finding->shrunk);
}

static char *indented(const char *lines)
{
    g_autofree char *trimmed = g_strchomp(g_strdup(lines));
    GString *text = g_string_new(trimmed);
    g_string_replace(text, "\n", "\n    ", 0);
    return g_string_free(text, FALSE);
}

static void append_rounds(GString *code, const Finding *finding, guint boot, const char *commands)
{
    g_autofree char *growth = phrase_growth(&finding->failure.series);
    g_autofree char *body = indented(commands);
    append_comment(code, "A small leak needs many ROUNDS to show. This one is ", growth);
    g_string_append_printf(
        code,
        "rounds=${ROUNDS:-20}\nboot %u.conf\nfor round in $(seq 0 \"$rounds\"); do\n    %s\n"
        "    [ \"$round\" = 0 ] && echo '--- after one round:' && usage | tee work/first\n"
        "done\necho '--- at the end:' && usage | tee work/last\nhalt QUIT\n",
        boot, body);
}

/* After the last step, ngxfuzz lets time pass and makes the requests again. A difference or a crash
 * may have shown only then, so the script does the same. */
static Sequence *steps_to_take(const Finding *finding, const Symptom *symptom)
{
    const guint length = sequence_length(finding->shrunk);
    Sequence *sequence = sequence_copy(finding->shrunk);
    const bool crashed = finding->failure.nature == NATURE_CRASH && sequence_probes(sequence);
    if (!crashed && (!symptom->twin_omits || finding->failure.step < length))
        return sequence;
    g_autoptr(Step) rest = step_new(STEP_WAIT);
    rest->milliseconds = REST_MS;
    if (!crashed)
        sequence_append(sequence, rest);
    for (guint i = 0; i < length; i++)
        if (sequence_step(sequence, i)->kind == STEP_REQUEST)
            sequence_append(sequence, sequence_step(sequence, i));
    return sequence;
}

/* A twin with no reloads boots on the last config, and takes only the steps that ran on it. */
static Twin *twin_for(const Sequence *sequence, const Symptom *symptom)
{
    g_autofree ReadingOutcome *readings = g_new0(ReadingOutcome, sequence_length(sequence));
    guint loaded = 0;
    State state;
    state_init(&state, sequence);
    for (guint i = 0; i < sequence_length(sequence); i++) {
        const char *before = state.master.conf;
        readings[i] =
            state_rejects(&state, sequence_step(sequence, i)) ? READING_REJECTED : READING_NONE;
        state_apply(&state, sequence_step(sequence, i));
        loaded = g_strcmp0(before, state.master.conf) != 0 ? i : loaded;
    }
    const Omission omission = {symptom->twin_omits, state.master.conf,
                               .readings = symptom->only_rejected ? readings : NULL};
    g_autoptr(Sequence) steps = sequence_copy(sequence);
    if (omission_has_no_reloads(&omission))
        sequence_remove(steps, 0, loaded);
    return twin_omitting(steps, omission);
}

/* A twin runs before the steps and one after, so that a reply with the time in it shows as one that
 * varies. For the same reason the second has another date. */
static bool append_comparison(GString *code, const Target *target, const Sequence *sequence,
                              const Symptom *symptom, FakedClocks clocks)
{
    g_autoptr(Twin) twin = twin_for(sequence, symptom);
    g_autofree char *steps = repro_commands(target, sequence, clocks);
    g_autofree char *twin_steps = repro_commands(target, twin->sequence, clocks);
    if (!steps || !twin_steps)
        return false;
    g_autofree char *body = indented(twin_steps);
    g_string_append_printf(
        code,
        "twin() {\n    echo '--- a twin, without the events:'\n    boot %u.conf\n"
        "    %s\n    halt TERM\n    forget \"$1\"\n}\n"
        "twin work/twin\n\necho '--- with the events:'\nboot %u.conf\n%shalt TERM\n"
        "cat logs/error.log* >work/log\nforget work/disturbed\n\n",
        repro_config_number(target, twin->sequence->boot_conf), body,
        repro_config_number(target, sequence->boot_conf), steps);
    if (clocks != FAKED_NONE)
        g_string_append_printf(code, "offset=0 && clock %d\n", DATE_SHIFT_ALL_FIELDS);
    g_string_append(
        code, "twin work/twin2\ntail -n \"$(wc -l <work/twin)\" work/disturbed >work/replies\n"
              "mv work/log logs/error.log\n");
    return true;
}

static bool append_steps(GString *code, const Target *target, const Finding *finding,
                         const Sequence *sequence, const Symptom *symptom, FakedClocks clocks)
{
    if (symptom->twin_omits)
        return append_comparison(code, target, sequence, symptom, clocks);
    g_autofree char *commands = repro_commands(target, sequence, clocks);
    const guint boot = repro_config_number(target, sequence->boot_conf);
    if (commands && is_repeated(finding))
        append_rounds(code, finding, boot, commands);
    else if (commands)
        g_string_append_printf(code, "boot %u.conf\n%shalt QUIT\n", boot, commands);
    return commands != NULL;
}

static void append_verdict(GString *code, const Symptom *symptom)
{
    g_string_append(code, evidence);
    if (symptom->shown)
        g_string_append_printf(code,
                               "if %s; then\n    echo '" REPRO_SHOWN "'\n"
                               "elif %s; then\n    echo '" REPRO_NOT_SHOWN "'\n"
                               "else\n    echo '" REPRO_CANNOT_TELL "'\nfi\n",
                               symptom->shown, symptom->sure);
    else
        g_string_append(code, "echo '" REPRO_CANNOT_TELL "'\n");
}

/* Returns false if a config cannot be part of a script. */
static bool append_files(GString *script, const Target *target, const Sequence *sequence,
                         const char *steps, GHashTable *copies)
{
    if (!append_configs(script, target, steps, copies))
        return false;
    if (g_hash_table_size(copies) > 0)
        changed_files_append(script, target, sequence);
    g_autofree char *configs = g_strdup(script->str);
    stand_ins_append_files(script, target, configs, steps);
    stand_ins_append_hosts(script, target);
    return true;
}

static bool has_requests(const Sequence *sequence)
{
    return sequence_kinds(sequence) & KIND_BIT(STEP_REQUEST);
}

/* What must be set, linked or running before the first boot. */
static void append_setup(GString *code, const Target *target, const Sequence *sequence,
                         const Symptom *symptom, FakedClocks clocks)
{
    g_string_append_printf(code, "\npatience=%d\n",
                           symptom->awaits_hang ? PATIENCE_WITH_HANG : PATIENCE);
    if (symptom->header) {
        g_autofree char *word = escape_shell(symptom->header);
        g_string_append_printf(code, "header=%s\n", word);
    }
    append_links(code, target);
    if (clocks != FAKED_NONE)
        g_string_append(code, "offset=0 && clock 0\n");
    if (has_requests(sequence))
        stand_ins_append_upstreams(code, target);
}

static void append_tool_checks(GString *script, const Sequence *sequence, FakedClocks clocks)
{
    g_string_append_printf(
        script,
        "\nfor tool in setsid pgrep ps awk%s; do\n    command -v $tool >/dev/null "
        "|| { echo \"This script needs $tool.\" >&2; exit 2; }\ndone\n",
        has_requests(sequence) ? " curl" : "");
    if (clocks != FAKED_NONE)
        g_string_append(script, find_faketime);
}

char *repro_script(const Target *target, const Finding *finding, ScriptTraits *traits)
{
    const Sequence *shrunk = finding->shrunk;
    /* What a config with binds names exists only inside the sandbox. */
    if (target->options->rules.binds || !shrunk)
        return NULL;
    g_auto(Symptom) symptom = symptom_of(finding, is_repeated(finding));
    g_autoptr(Sequence) sequence = steps_to_take(finding, &symptom);
    const FakedClocks clocks = repro_clocks(target, sequence);
    if (repro_waits_miss_timers(sequence, clocks))
        symptom.sure = "false";

    g_autoptr(GString) script = g_string_new(NULL);
    g_autoptr(GString) steps = g_string_new(NULL);
    g_autoptr(GHashTable) copies = changed_files(target, sequence);
    append_opening(script, target, finding);
    if (!append_steps(steps, target, finding, sequence, &symptom, clocks) ||
        !append_files(script, target, sequence, steps->str, copies))
        return NULL;
    append_tool_checks(script, sequence, clocks);

    g_autoptr(GString) code = g_string_new(NULL);
    append_starter(code, target, clocks, shrunk->poison ? shrunk->poison : USUAL_POISON);
    append_boot(code, target, shrunk, g_hash_table_size(copies) > 0);
    append_setup(code, target, sequence, &symptom, clocks);
    g_string_append_printf(code, "\n%s", steps->str);
    append_verdict(code, &symptom);
    functions_append(script, code->str);
    g_string_append(script, code->str);

    *traits = (ScriptTraits){symptom.shown != NULL, clocks != FAKED_NONE,
                             repro_sleep_ms(sequence, clocks)};
    return g_string_free(g_steal_pointer(&script), FALSE);
}

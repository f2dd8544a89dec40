/* The named scenarios pass on a healthy nginx, and each turns red under a planted bug. The bugs of
 * the scenarios with work in flight fire only in a worker that is quitting or killed with that work
 * in hand, so red also proves that the event landed on it. */
#include "tests/e2e/planted.h"

#define SERVE_ROOT "--directive 'server:location = / { planted; }'"

typedef struct {
    const char *name;
    const char *conf; /* in targets/, or NULL for the embedded config */
    const char *bug;
    const char *oracle;
    const char *also;
    const char *options;
} Scenario;

static const Scenario scenarios[] = {
    {"reload-cycle", NULL, "cycle_pool_reload", "C3"},
    {"reload-config-version", "version-1.conf", "stale_marker", "C4"},
    /* Its only requests are the background ones, so red proves that some were served. */
    {"reload-soak", NULL, "segv_after_reload", "C2"},
    {"reload-mid-fault", "memcached.conf", "finish_broken_reply_on_exit", "upstream"},
    {"reload-mid-fault", "memcached.conf", "sent_twice", "upstream"},
    {"hup-storm-mid-transfer", "proxy.conf", "cut_download", "traffic", "expect"},
    {"reload-compressing", "proxy.conf", "cut_gzip", "traffic", "expect"},
    {"reload-idle-keepalive", "proxy.conf", "segv_on_idle_close", "C2"},
    {"reload-mid-upload", "proxy.conf", "corrupt_upload", "traffic"},
    {"reload-worker-shutdown-timeout", "shutdown-timeout.conf", "segv_on_forced_close", "C2"},
    {"backend-reload-inflight", "proxy.conf", "cut_proxied", "traffic", "expect"},
    {"worker-death", "proxy.conf", "busy_flag", "expect", "recovery"},
    {"usr2-state-machine", NULL, "pid_file_removed", "upgrade"},
    {"usr2-mid-transfer", "proxy.conf", "corrupt_download", "traffic"},
    {"backend-usr2-keepalive", "proxy.conf", "cut_proxied", "traffic", "expect"},
    {"clock-jump", NULL, "pool_on_clock_step", "O4", "C3"},
    {"locale-switch", NULL, "decimal_comma", "locale", .options = SERVE_ROOT},
    {"syscall-allowlist", NULL, "unlisted_syscall", "syscalls"},
};

static Scratch *scratch_with_seeds(void)
{
    Scratch *scratch = scratch_new();
    scratch_copy(scratch, SOURCE_ROOT "/corpus/seeds", "seeds");
    return scratch;
}

static void test_all_pass(gconstpointer options)
{
    static const char *const oracles[] = {"C4",     "O2",      "traffic",  "upstream", "drain",
                                          "locale", "upgrade", "syscalls", "recovery", "expect"};
    g_autoptr(Scratch) scratch = scratch_with_seeds();
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "replay seeds %s", (const char *)options);
    for (gsize i = 0; i < G_N_ELEMENTS(oracles); i++)
        check_clean(outcome, oracles[i]);
}

static void test_each_has_a_bug(void)
{
    g_autoptr(GDir) seeds = g_dir_open(SOURCE_ROOT "/corpus/seeds", 0, NULL);
    for (const char *file; (file = g_dir_read_name(seeds));) {
        bool covered = !g_str_has_suffix(file, ".seq");
        for (gsize i = 0; i < G_N_ELEMENTS(scenarios) && !covered; i++) {
            g_autofree char *name = g_strconcat(scenarios[i].name, ".seq", NULL);
            covered = g_str_equal(name, file);
        }
        g_assert_cmpstr(covered ? file : "no row in the table", ==, file);
    }
}

static void test_turns_red(gconstpointer data)
{
    const Scenario *scenario = data;
    g_autoptr(Scratch) scratch = scratch_with_seeds();
    if (!provide_module(scratch))
        return;

    g_autoptr(GString) options = g_string_new(scenario->options);
    if (scenario->conf) {
        g_autofree char *conf = g_strconcat("seeds/targets/", scenario->conf, NULL);
        g_autofree char *planted = g_strdup_printf("http { planted_bug %s;", scenario->bug);
        scratch_replace(scratch, conf, "http {", planted);
    } else {
        g_string_append_printf(options, " --directive 'http:planted_bug %s;'", scenario->bug);
    }
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "replay seeds/%s.seq --module planted.so %s",
                                         scenario->name, options->str);
    check_red(outcome, scenario->oracle, scenario->also);
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    g_test_add_data_func("/pass/fast", "", test_all_pass);
    g_test_add_data_func("/pass/real", "--timing real", test_all_pass);
    g_test_add_func("/each-has-a-bug", test_each_has_a_bug);
    for (gsize i = 0; i < G_N_ELEMENTS(scenarios); i++) {
        g_autofree char *path = g_strdup_printf("/red/%s/%s", scenarios[i].name, scenarios[i].bug);
        g_test_add_data_func(path, &scenarios[i], test_turns_red);
    }
    return g_test_run();
}

/* A module that is built with sanitizers: their reports become findings, with their stacks. */
#include "tests/e2e/planted.h"

#define STEPS "request GET / times=3\nhup\nrequest GET / times=3\nclock +3600\nusr2\ncommit\nkill\n"

static const PlantedCase cases[] = {
    {"use_after_free", "C2", STEPS, {"planted_use_after_free", "heap-use-after-free"}},
    {"signed_overflow", "C2", STEPS, {"planted_signed_overflow", "signed-integer-overflow"}},
    {"segv_after_reload", "C2", STEPS, {"planted_segv_after_reload"}},
    {"heap_request", "heap", "request GET / times=4\n", {"planted_heap_request"}},
    {"fd_request", "fds", "request GET / times=4\n", {"planted_fd_request"}},
};

static Outcome *replay(const Scratch *scratch, const char *bug, const char *steps)
{
    if (!plant(scratch, bug))
        return NULL;
    scratch_copy(scratch, BUILD_ROOT "/tests/planted/ngx_planted_sanitized.so", "planted.so");
    scratch_write(scratch, "steps.seq", steps);
    return ngxfuzz(scratch, "replay steps.seq " PLANTED_TARGET);
}

static void test_healthy(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = replay(scratch, "none", STEPS);
    if (!outcome)
        return;
    check_clean(outcome, "O1");
    json_object *why = NULL;
    check(outcome, json_pointer_get(outcome->summary, "/oracles/heap/unavailable", &why) == 0,
          "the heap is not listed as unavailable");
}

static void test_report(gconstpointer data)
{
    const PlantedCase *planted = data;
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = replay(scratch, planted->bug, planted->steps);
    if (!outcome)
        return;
    json_object *finding = check_red(outcome, planted->oracle, NULL);
    for (gsize i = 0; i < G_N_ELEMENTS(planted->mentions) && planted->mentions[i]; i++)
        check_mentions(outcome, finding, planted->mentions[i]);
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    g_test_add_func("/sanitized/healthy", test_healthy);
    for (gsize i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autofree char *path = g_strconcat("/sanitized/", cases[i].bug, NULL);
        g_test_add_data_func(path, &cases[i], test_report);
    }
    return g_test_run();
}

/* The last line of `./build.sh test` hides no crash and, in CI, no skip. */
#include "prober/host/files.h"
#include "prober/host/scratch.h"

#define RECORD(result, output)                                                                     \
    "{\"name\": \"t\", \"result\": \"" result "\", \"stdout\": \"" output "\"}\n"

static void test_counts(void)
{
    static const char *const cases[][3] = {
        {RECORD("OK", "1..2\\nok 1 /a\\nok 2 /b\\n") RECORD("OK", ""), "CI=true",
         "3 passed, 0 failed\n"},
        {RECORD("FAIL", "ok 1 /a\\nnot ok 2 /b\\n"), "CI=", "1 passed, 1 failed\n"},
        {RECORD("TIMEOUT", "ok 1 /a\\n"), "CI=", "1 passed, 1 failed\n"},
        {RECORD("OK", "ok 1 /a\\nok 2 /b # SKIP no strace\\n"), "CI=", "1 passed, 0 failed\n"},
        {RECORD("OK", "ok 1 /a\\nok 2 /b # SKIP no strace\\n"), "CI=true", "1 passed, 1 failed\n"},
        {RECORD("SKIP", "1..0 # SKIP\\n"), "CI=true", "0 passed, 1 failed\n"},
        {"", "CI=", "0 passed, 1 failed\n"},
    };
    g_autofree char *log = g_build_filename(scratch_folder(NULL), "testlog.json", NULL);
    for (gsize index = 0; index < G_N_ELEMENTS(cases); index++) {
        const char *arguments[] = {g_test_get_filename(G_TEST_BUILT, "tally", NULL), log, NULL};
        const char *environment[] = {cases[index][1], NULL};
        g_autofree char *output = NULL;
        int status = -1;
        g_assert_true(file_write(log, cases[index][0], -1, NULL));
        g_assert_true(g_spawn_sync(NULL, (char **)arguments, (char **)environment, 0, NULL, NULL,
                                   &output, NULL, &status, NULL));
        g_assert_true(g_str_has_suffix(output, cases[index][2]));
        g_assert_cmpint(status == 0, ==, g_str_has_suffix(output, " 0 failed\n"));
    }
}

int main(int count, char **arguments)
{
    g_test_init(&count, &arguments, NULL);
    g_test_add_func("/tally/counts", test_counts);
    return g_test_run();
}

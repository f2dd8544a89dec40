/* The tables of a run, at their limits and just past them. */
#include "fuzz/exec/memo.h"
#include "fuzz/exec/run_result.h"
#include "fuzz/exec/shared.h"
#include "prober/agent/protocol.h"
#include "prober/server/logs.h"
#include "prober/target/stage.h"

#include <glib/gstdio.h>
#include <string.h>

static void add_failure(RunResult *result, FailureNature nature, guint number)
{
    g_autofree char *place = g_strdup_printf("%u", number);
    const Verdict verdict = verdict_of_nature(nature, verdict_fail("reason", place, "wrong"));
    run_result_add(result, ORACLE_EXPECT, &verdict, 0);
}

static void test_failures(void)
{
    RunResult *result = shared_new(sizeof(RunResult));
    for (guint number = 0; number < FAILURE_LIMIT; number++)
        add_failure(result, NATURE_WRONG, number);
    add_failure(result, NATURE_WRONG, 0);
    g_assert_cmpstr(result->unjudged, ==, "");
    add_failure(result, NATURE_WRONG, FAILURE_LIMIT);
    g_assert_cmpuint(result->failure_count, ==, FAILURE_LIMIT);
    g_assert_nonnull(strstr(result->unjudged, "\"failures\""));
    add_failure(result, NATURE_CRASH, FAILURE_LIMIT);
    g_assert_cmpint(result->failures[FAILURE_LIMIT].nature, ==, NATURE_CRASH);
    shared_free(result, sizeof(RunResult));
}

static void test_reached(void)
{
    RunResult *result = shared_new(sizeof(RunResult));
    RunResult *copy = shared_new(sizeof(RunResult));
    run_result_count(result, &result->routes, COUNTED_LIMIT - 1, 3);
    for (int route = -1; route < REPLY_COUNT_LIMIT - 1; route++)
        run_result_count_reply(result, 0, route, 200);
    g_assert_cmpuint(run_result_count_reply(result, 0, 7, 200)->count, ==, 2);
    run_result_copy(copy, result);
    g_assert_cmpuint(copy->routes.counts[COUNTED_LIMIT - 1], ==, 3);
    g_assert_cmpstr(copy->unjudged, ==, "");

    g_assert_null(run_result_count_reply(result, 0, 7, 404));
    g_assert_nonnull(strstr(result->unjudged, "\"reached\""));
    run_result_clear(result);
    run_result_copy(copy, result);
    g_assert_cmpuint(copy->routes.counts[COUNTED_LIMIT - 1], ==, 0);
    run_result_count(result, &result->routes, COUNTED_LIMIT, 1);
    g_assert_nonnull(strstr(result->unjudged, "\"reached\""));
    shared_free(result, sizeof(RunResult));
    shared_free(copy, sizeof(RunResult));
}

static void test_logs(void)
{
    enum { LINES = 2000, REPORTS = 65 };
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_autofree char *log = g_build_filename(folder, STAGE_LOG, NULL);
    g_autofree char *reports = g_build_filename(folder, AGENT_REPORT_FOLDER, NULL);
    g_autofree char *report = g_build_filename(reports, "asan.9", NULL);
    Logs *logs = logs_open(folder, NULL);
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint number = 0; number < LINES; number++)
        g_string_append_printf(
            text, "2024/01/02 03:04:05 [crit] 9#9: *1 a\n%u, client: ::1\nstray\n", number);
    g_assert_true(
        g_file_set_contents_full(log, text->str, -1, G_FILE_SET_CONTENTS_NONE, 0600, NULL));
    g_autofree char *blanks = g_strnfill(1 << 20, ' ');
    g_string_printf(text, "%s\n", blanks);
    for (guint number = 0; number < REPORTS; number++)
        g_string_append(text, "==9==ERROR: AddressSanitizer: attempting double-free on 0x60\n"
                              "    #0 0x551 in ngx_example_exit /src/ngx_example.c:212:5\n\n");
    g_assert_true(g_file_set_contents(report, text->str, -1, NULL));

    g_autoptr(GArray) lines = logs_new_lines();
    g_autoptr(GArray) found = g_array_new(false, false, sizeof(Sanitized));
    logs_read(logs, lines, found);
    g_assert_cmpuint(found->len, ==, REPORTS);
    g_assert_cmpuint(lines->len, ==, LINES);
    for (guint number = 0; number < lines->len; number++) {
        g_autofree char *whole = g_strdup_printf("a\\n%u, client: ::1", number);
        g_assert_cmpstr(g_array_index(lines, LogLine, number).text, ==, whole);
    }
    const char *const made[] = {report, reports, log, folder};
    for (gsize index = 0; index < G_N_ELEMENTS(made); index++)
        g_assert_cmpint(g_remove(made[index]), ==, 0);
}

/* These keys are a multiple of the table's size apart, so they all start at one slot. */
static void test_memo_takes_back(void)
{
    const guint64 keys[] = {1, 1 + (G_GUINT64_CONSTANT(1) << 40),
                            1 + (G_GUINT64_CONSTANT(2) << 40)};
    g_autoptr(Memo) memo = memo_new();
    for (gsize index = 0; index < G_N_ELEMENTS(keys); index++)
        memo_add(memo, keys[index]);
    memo_remove(memo, keys[1]);
    g_assert_true(memo_has(memo, keys[0]) && memo_has(memo, keys[2]));
    g_assert_false(memo_has(memo, keys[1]));
    memo_add(memo, keys[1]);
    g_assert_true(memo_has(memo, keys[1]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/failures", test_failures);
    g_test_add_func("/reached", test_reached);
    g_test_add_func("/logs", test_logs);
    g_test_add_func("/memo", test_memo_takes_back);
    return g_test_run();
}

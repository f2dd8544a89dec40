/* Each output format says the verdict, and keeps foreign text as text. */
#include "fuzz/report/escape.h"
#include "fuzz/report/formats.h"
#include "fuzz/report/html/lanes.h"
#include "fuzz/report/json_fields.h"
#include "fuzz/report/phrases.h"
#include "fuzz/report/summary_json.h"
#include "model/weak.h"
#include "tests/report/fixtures.h"

#include <string.h>
#include <unistd.h>

static void assert_inert(const char *text)
{
    g_assert_true(g_utf8_validate(text, -1, NULL));
    g_assert_null(strchr(text, '\033'));
}

static void test_status(void)
{
    g_autoptr(Summary) summary = make_summary();
    g_assert_cmpint(summary_status(summary), ==, EXIT_CLEAN);
    summary->race.present = true;
    g_assert_cmpint(summary_status(summary), ==, EXIT_UNJUDGED);
    summary->race.present = false;
    ReplayedFile *file = replayed_file_add(summary->files, "a.seq");
    g_assert_cmpint(summary_status(summary), ==, EXIT_UNJUDGED);
    file->judged = true;

    Finding *finding = make_finding(ORACLE_C2, "C2:a:b", "kill\n");
    g_ptr_array_add(summary->findings, finding);
    g_assert_cmpint(summary_status(summary), ==, EXIT_FINDING);
    finding->known = true;
    g_assert_cmpint(summary_status(summary), ==, EXIT_CLEAN);
    summary->sequences = 0;
    g_assert_cmpint(summary_status(summary), ==, EXIT_UNJUDGED);
    summary->strict = true;
    g_assert_cmpint(summary_status(summary), ==, EXIT_FINDING);
}

static void test_mostly_errors(void)
{
    static const struct {
        guint errors;
        guint others;
        guint weak_spots;
    } cases[] = {{10, 9, 0}, {89, 11, 0}, {9, 1, 1}, {90, 10, 1}};
    for (guint i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_autoptr(Summary) summary = make_summary();
        Reach *listener = reach_add(summary->listeners, "127.0.0.1:80");
        reach_add_status(listener, 502, cases[i].errors, NULL);
        reach_add_status(listener, 200, cases[i].others, NULL);
        g_autoptr(GPtrArray) weak = summary_weak(summary);
        g_assert_cmpuint(weak->len, ==, cases[i].weak_spots);
    }
}

static void test_one_process(void)
{
    const Series series = {.length = 1, .unit = "processes", .event = "reload", .per_event = 1};
    g_autofree char *growth = phrase_growth(&series);
    g_assert_cmpstr(growth, ==, "1 process for each reload");
}

static void test_text(void)
{
    g_autoptr(Summary) summary = make_full_summary(NASTY);
    g_assert_cmpint(finish("out dir", summary), ==, EXIT_FINDING);
    g_autofree char *text = read_file("printed");
    assert_inert(text);
    g_assert_true(g_str_has_prefix(text, "FAIL C2  a respawned worker died"));
    assert_contains(text, "  reproduced 10 of 10 times; shrunk from 4 steps to 2:\n"
                          "      hup broken\n      kill\n  ngxfuzz replay 'out dir/findings/C2-");
    assert_contains(text, "KNOWN heap");
    assert_contains(text, "1 of 2 locations");
    assert_contains(text, "FAIL: 1 new finding, and 1 known (seed 7)");
}

static void test_json(void)
{
    g_autoptr(Summary) summary = make_full_summary(NASTY);
    g_autofree char *text = summary_to_json(summary);
    assert_inert(text);
    g_autoptr(json_object) root = json_tokener_parse(text);
    g_assert_cmpstr(get_text(root, "verdict"), ==, "fail");
    g_assert_cmpfloat(get_real(root, "seconds"), ==, 10.2);
    g_assert_cmpint(json_object_object_length(json_object_object_get(root, "steps")), ==, 2);
    g_assert_cmpint(json_object_object_length(json_object_object_get(root, "oracles")), ==,
                    ORACLE_COUNT);
    json_object *leak = json_object_object_get(get_item(root, "findings", 0), "leak");
    g_assert_cmpfloat(get_real(leak, "per_event"), ==, 72);
    g_assert_nonnull(get_item(json_object_object_get(root, "never_reached"), "locations", 0));
}

static Summary *make_replay(void)
{
    Summary *summary = make_full_summary(NASTY);
    replayed_file_add(summary->files, "clean.seq")->judged = true;
    for (guint i = 0; i < summary->findings->len; i++) {
        ReplayedFile *file = replayed_file_add(summary->files, NASTY);
        const Finding *finding = summary->findings->pdata[i];
        file->judged = true;
        g_ptr_array_add(file->signatures, g_strdup(finding->failure.signature));
    }
    replayed_file_add(summary->files, "stuck.seq")->note = g_strdup(NASTY);
    return summary;
}

static void assert_proves(Summary *made, const char *expected)
{
    g_autoptr(Summary) summary = made;
    g_autofree char *tap = format_tap(summary, "out");
    assert_inert(tap);
    write_file("out.tap", tap);
    g_auto(Ran) ran = shell("prove --exec cat out.tap");
    assert_contains(ran.out, expected);
    g_assert_null(strstr(ran.out, "Parse errors"));
    g_assert_cmpint(ran.status != 0, ==, summary_status(summary) != EXIT_CLEAN);
}

static void test_tap(void)
{
    if (!have_program("prove"))
        return;
    assert_proves(make_summary(), "All tests successful");
    assert_proves(make_full_summary(NASTY), "Failed test:  2\n");
    assert_proves(make_replay(), "Failed tests:  3-4\n");
    assert_proves(summary_new("run"), "Failed: 1)");
}

static void note_element(G_GNUC_UNUSED GMarkupParseContext *context, const char *name,
                         G_GNUC_UNUSED const char **keys, G_GNUC_UNUSED const char **values,
                         gpointer names, G_GNUC_UNUSED GError **error)
{
    g_string_append_printf(names, "%s ", name);
}

static void test_junit(void)
{
    g_autoptr(Summary) summary = make_replay();
    g_autofree char *xml = format_junit(summary, "out");
    assert_inert(xml);
    g_assert_null(strstr(xml, "&#x1b;"));
    assert_contains(xml, "tests=\"4\" failures=\"1\" errors=\"1\"");

    static const GMarkupParser parser = {.start_element = note_element};
    g_autoptr(GString) names = g_string_new(NULL);
    g_autoptr(GMarkupParseContext) context = g_markup_parse_context_new(&parser, 0, names, NULL);
    g_assert_true(g_markup_parse_context_parse(context, xml, -1, NULL));
    g_assert_true(g_markup_parse_context_end_parse(context, NULL));
    g_assert_cmpstr(names->str, ==,
                    "testsuites testsuite testcase testcase system-out testcase failure "
                    "testcase error ");
}

static void test_shell_words(void)
{
    static const char *const words[] = {"", "a b", "it's", "-\033%s\\n", "größe", NASTY};
    for (guint i = 0; i < G_N_ELEMENTS(words); i++) {
        g_autofree char *word = escape_shell(words[i]);
        assert_inert(word);
        g_auto(Ran) ran = shell("printf %%s %s", word);
        g_assert_cmpstr(ran.out, ==, words[i]);
    }
}

static void test_crash_loop_is_cut(void)
{
    g_autoptr(GArray) moments = g_array_new(FALSE, FALSE, sizeof(Moment));
    g_array_append_vals(moments, &(Moment){MOMENT_FORK, ROLE_MASTER, .pid = 1}, 1);
    for (int pid = 2; pid < 5000; pid++) {
        const Moment life[] = {{MOMENT_FORK, ROLE_WORKER, false, pid, 1, pid, ""},
                               {MOMENT_EXIT, ROLE_WORKER, pid >= 100, pid, 1, pid, "gone"}};
        g_array_append_vals(moments, life, G_N_ELEMENTS(life));
    }
    g_autoptr(Lanes) lanes = lanes_lay_out(moments);
    g_assert_cmpuint(lanes->lanes->len, <, 30);
    g_assert_cmpint(((Lane *)lanes->lanes->pdata[0])->role, ==, ROLE_MASTER);
    g_assert_cmpuint(lanes->marks->len + lanes->left_out, ==, moments->len);
    g_assert_true(g_array_index(lanes->marks, Mark, lanes->marks->len - 1).moment.bad);
}

static void test_browser(void)
{
    if (!have_program("chromium"))
        return;
    g_autoptr(Summary) summary = make_replay();
    summary->race = (RaceTotals){true, 9, 5, 1, g_strdup("<svg><script>1</script></svg>")};
    finish("out", summary);
    g_autofree char *source = read_file("out/report.html");
    assert_inert(source);
    g_auto(Ran) ran =
        shell("HOME=$PWD timeout 100 chromium --headless --disable-gpu --disable-quic "
              "--no-first-run --disable-background-networking --disable-sync "
              "--disable-component-update --user-data-dir=profile %s "
              "--dump-dom \"file://$PWD/out/report.html\"",
              geteuid() == 0 ? "--no-sandbox" : "");
    assert_contains(ran.out, "<h1><b>Fail:</b> 1 new finding, and 1 known</h1>");
    assert_contains(ran.out, "<li class=\"blamed\">kill</li>");
    assert_contains(ran.out, ">worker 5</text>");
    assert_contains(ran.out, "72 bytes for each reload");
    assert_contains(ran.out, "SIGSEGV in &lt;b id=\"injected\"&gt;");
    static const char *const forbidden[] = {"<b id=", "<script", "href=\"javascript", "src=\"http"};
    for (guint i = 0; i < G_N_ELEMENTS(forbidden); i++)
        g_assert_null(strstr(ran.out, forbidden[i]));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    add_test("/formats/status", test_status);
    add_test("/formats/mostly-errors", test_mostly_errors);
    add_test("/formats/one-process", test_one_process);
    add_test("/formats/text", test_text);
    add_test("/formats/json", test_json);
    add_test("/formats/tap", test_tap);
    add_test("/formats/junit", test_junit);
    add_test("/formats/shell-words", test_shell_words);
    add_test("/formats/crash-loop-is-cut", test_crash_loop_is_cut);
    add_test("/formats/browser", test_browser);
    return g_test_run();
}

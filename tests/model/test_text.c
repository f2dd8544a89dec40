/* The text format: what is read, what is refused and why, and that printing loses nothing. */
#include "model/error.h"
#include "model/kinds.h"
#include "model/random.h"
#include "tests/model/fixtures.h"

#include <string.h>

static void test_fields(void)
{
    g_autoptr(Sequence) sequence = sequence_of(
        "# a comment;hold 7 upload POST /a host=h listen=[::1]:80 header=\"X-Id:  1\" body=9 "
        "malformed=bad-chunk proto=h2 expect=400;;hup broken=zone conf=b.conf times=3 nowait;"
        "clock -5;wait 1.25;send 7 \"\\x00\\r\";upstream drip after=0;traffic on");
    const Step *hold = sequence_step(sequence, 0);
    const Step *hup = sequence_step(sequence, 1);

    g_assert_true(hold->line == 2 && hold->connection == 7 && hold->phase == PHASE_UPLOAD);
    g_assert_cmpstr(hold->request->listen, ==, "[::1]:80");
    g_assert_cmpstr(request_header(hold->request, "x-ID"), ==, "1");
    g_assert_null(request_header(hold->request, "X"));
    g_assert_true(hold->request->body == 9 && hold->request->expect == 400);
    g_assert_true(hold->request->malformed == MALFORMED_BAD_CHUNK);
    g_assert_true(hold->request->proto == PROTO_H2);
    g_assert_true(hup->line == 4 && hup->broken == BROKEN_ZONE && hup->times == 3 && hup->nowait);
    g_assert_cmpint(sequence_step(sequence, 2)->seconds, ==, -5);
    g_assert_cmpint(sequence_step(sequence, 3)->milliseconds, ==, 1250);
    GBytes *bytes = sequence_step(sequence, 4)->bytes;
    g_assert_cmpmem(g_bytes_get_data(bytes, NULL), g_bytes_get_size(bytes), "\0\r", 2);
    g_assert_true(sequence_step(sequence, 5)->fault == FAULT_DRIP);
    g_assert_cmpint(sequence_step(sequence, 5)->after, ==, 0);
    g_assert_true(sequence_step(sequence, 6)->on);
}

static void test_canonical(void)
{
    static const char *const cases[][2] = {
        {"", ""},
        {"\xef\xbb\xbfngxfuzz 1\r\n\r\n\tHUP\tBroken  NoWait \r\nKill",
         "hup broken nowait\nkill\n"},
        {"send\xc2\xa0 1\xc2\xa0\"\xc2\xa0\"", "send 1 \"\\xc2\\xa0\"\n"},
        {"hup\rkill\r", "hup\nkill\n"},
        {"hup\n\xef\xbb\xbfNGXFUZZ 1 # joined\nkill", "hup\nkill\n"},
        {"hup times=1 broken=SYNTAX # why", "hup broken\n"},
        {"kill worker=0 at=f.part.0+0x1F", "kill at=f.part.0+0x1F\n"},
        {"request GET /a#b data=#c #d", "request GET /a#b data=\"#c\"\n"},
        {"request GET \"/a # b\" PROTO=HTTP/1.0", "request GET \"/a # b\" proto=http/1.0\n"},
        {"request get /caf\xc3\xa9?a=\"b\"", "request get \"/caf\\xc3\\xa9?a=\\\"b\\\"\"\n"},
        {"request OPTIONS * data=\"\"# none", "request OPTIONS * data=\"\"\n"},
        {"request GET / times=2 body=0 header=A:1 header=A:2",
         "request GET / header=\"A:1\" header=\"A:2\" body=0 times=2\n"},
        {"wait .5\nwait 2.\nwait 0.0001\nwait 010.100",
         "wait 0.5\nwait 2\nwait 0.001\nwait 10.1\n"},
        {"clock 5\nclock -0\ntraffic OFF", "clock +5\nclock +0\ntraffic off\n"},
        {"hup\ntarget my site/\xc3\xa9#1.json  # c", "target \"my site/\\xc3\\xa9#1.json\"\nhup\n"},
        {"TARGET \"a.json\"\r\ntarget a.json", "target a.json\n"},
    };

    for (guint index = 0; index < G_N_ELEMENTS(cases); index++) {
        g_autoptr(Sequence) sequence = sequence_of(cases[index][0]);
        g_autofree char *text = sequence_print(sequence);
        g_autofree char *expected = g_strconcat("ngxfuzz 1\n", cases[index][1], NULL);
        g_assert_cmpstr(text, ==, expected);
        assert_reads_back(sequence);
    }
}

static void assert_refused(const char *text, gsize length, const char *pattern)
{
    g_autoptr(GError) error = NULL;

    g_assert_null(sequence_parse(text, length, "a.seq", &error));
    g_assert_error(error, NGXFUZZ_ERROR, ERROR_INPUT);
    if (!g_pattern_match_simple(pattern, error->message))
        g_assert_cmpstr(error->message, ==, pattern);
}

static void test_refusals(void)
{
    static const char *const cases[][2] = {
        {"hupp", "unknown step \"hupp\"; did you mean \"hup\"?"},
        {"\x1b[2J", "unknown step \"\\x1b[2J\""},
        {"hup time=2", "hup takes no \"time\"; did you mean \"times\"?"},
        {"commit now", "commit takes no \"now\""},
        {"hold 1 idle GET / times=2", "hold takes no \"times\"*"},
        {"hup times=abc", "times must be a whole number from 1 to 100000, not \"abc\""},
        {"hup times=0", "times must be*"},
        {"hup times=100001", "times must be*"},
        {"hup times=18446744073709551617", "times must be*"},
        {"hup times = 2", "times needs a value*"},
        {"hup times=2 times=2", "times is given twice"},
        {"hup nowait=1", "nowait takes no value"},
        {"hup broken=zones", "*did you mean \"zone\"?"},
        {"hup broken=none", "unknown value \"none\" for broken*"},
        {"upstream explode", "*expected one of: refuse, reset*"},
        {"request GET", "request lacks its path; write: request METHOD PATH*"},
        {"request / expect=200", "method must be*"},
        {"request GET expect=200", "path must be*"},
        {"request GET \"/\\x00\"", "path cannot hold \\x00"},
        {"request GET / header=X", "header must be*"},
        {"request GET / body=1 data=a", "give either body*"},
        {"request GET / body=67108865", "body must be*"},
        {"request GET / expect=99", "expect must be*"},
        {"finish 1024", "connection must be a whole number from 0 to 1023*"},
        {"send 1 \"abc", "*no closing quote"},
        {"send 1 \"abc\\", "unknown escape*"},
        {"send 1 \"\\x4\"", "unknown escape*"},
        {"send 1 \"a\"b", "text follows*"},
        {"wait 1,5", "seconds must be a number from 0 to 31622400*"},
        {"wait -1", "seconds must be*"},
        {"wait .", "seconds must be*"},
        {"wait 99999999999999999999999", "seconds must be*"},
        {"clock +1.5", "seconds must be*"},
        {"clock -316224001", "seconds must be*"},
        {"failalloc 0", "allocation must be*"},
        {"locale ../x", "locale must be*"},
        {"locale a/b", "locale must be*"},
        {"kill at=f+12", "at must be*"},
        {"kill at=f:return", "at must be*"},
        {"ngxfuzz 2", "the file is in format 2*"},
        {"ngxfuzz one", "expected a format number*"},
        {"target", "target needs*"},
    };

    for (guint index = 0; index < G_N_ELEMENTS(cases); index++) {
        g_autofree char *text = g_strconcat("hup\r\n\n", cases[index][0], "\nkill", NULL);
        g_autofree char *pattern = g_strconcat("a.seq:3: ", cases[index][1], NULL);
        g_autoptr(Sequence) lenient = sequence_parse_lenient(text, strlen(text));
        g_autofree char *kept = steps_of(lenient);
        assert_refused(text, strlen(text), pattern);
        g_assert_cmpstr(kept, ==, "hup; kill");
    }
    assert_refused("\xff\xfeh\0u\0p\0", 8, "a.seq:1: *UTF-16");
    assert_refused("target a\ntarget b", 17, "a.seq:2: a second target*");
}

static void test_limits(void)
{
    g_autoptr(GString) text = g_string_new("request GET /");
    g_autofree char *huge = g_malloc0(SEQUENCE_BYTE_LIMIT + 1);

    assert_refused(huge, SEQUENCE_BYTE_LIMIT + 1, "*limit of 64 MB");
    while (text->len < SEQUENCE_LINE_LIMIT)
        g_string_append_c(text, 'a');
    g_autoptr(Sequence) longest = sequence_of(text->str);
    assert_reads_back(longest);
    text->str[20] = '\xe9';
    assert_refused(text->str, text->len, "a.seq:1: with its escapes*");
    g_string_append_c(text, 'a');
    assert_refused(text->str, text->len, "a.seq:1: the line is over the limit of 64 kB");

    g_string_assign(text, "ngxfuzz 1\n");
    for (guint step = 0; step <= SEQUENCE_STEP_LIMIT; step++)
        g_string_append(text, "hup\n");
    assert_refused(text->str, text->len, "a.seq:1000002: *1,000,000 steps");
    g_autoptr(Sequence) most = sequence_parse(text->str, text->len - 4, "a.seq", NULL);
    g_assert_cmpuint(sequence_length(most), ==, SEQUENCE_STEP_LIMIT);
}

static void test_damaged_text_reads_back(void)
{
    g_autoptr(Surface) surface = site_surface(0);
    guint kept = 0;

    surface->kinds = EVERY_KIND;
    for (guint seed = 0; seed < 500; seed++) {
        Random random = random_new(seed);
        g_autoptr(Sequence) sequence = generated(surface, seed, 20);
        g_autofree char *text = sequence_print(sequence);
        const guint length = (guint)strlen(text);
        for (guint damage = 0; damage < 12; damage++) {
            const guint at = random_below(&random, length);
            text[at] = (char)(damage % 2 ? (int)random_below(&random, 256)
                                         : RANDOM_ITEM(&random, "\"\\ #=\r0-."));
        }
        g_autoptr(Sequence) read = sequence_parse_lenient(text, length);
        assert_reads_back(read);
        kept += sequence_length(read);
    }
    g_assert_cmpuint(kept, >, 500 * 8);
}

static void test_kind_sets(void)
{
    g_autoptr(GError) error = NULL;
    KindSet set = 0;

    g_assert_true(kind_set_parse("Kill, crashpoints,", &set, NULL));
    g_assert_cmphex(set, ==, KIND_BIT(STEP_KILL) | KIND_CRASHPOINTS);
    g_assert_false(kind_set_parse("", &set, NULL));
    g_assert_false(kind_set_parse("hup,crashpoint", &set, &error));
    g_assert_nonnull(strstr(error->message, "did you mean \"crashpoints\"?"));
}

static void test_help(void)
{
    g_autofree char *help = step_kinds_help();

    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++)
        g_assert_nonnull(strstr(help, kind_row(kind)->meaning));
    g_assert_nonnull(strstr(help, "hup [broken[=HOW]] [conf=NAME] [times=N] [nowait] [at=POINT]"));
    g_assert_nonnull(strstr(help, malformed_name(MALFORMED_BAD_CHUNK)));
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/text/fields", test_fields);
    g_test_add_func("/text/canonical", test_canonical);
    g_test_add_func("/text/refusals", test_refusals);
    g_test_add_func("/text/limits", test_limits);
    g_test_add_func("/text/damaged-text-reads-back", test_damaged_text_reads_back);
    g_test_add_func("/text/kind-sets", test_kind_sets);
    g_test_add_func("/text/help", test_help);
    return g_test_run();
}

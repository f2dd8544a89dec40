/* Each oracle of replies, upstreams, twin runs and syscalls goes red on its own planted bug. */
#include "tests/e2e/planted.h"

#define GET "request GET /\n"
#define POST "request POST / body=10\n"
#define ACROSS_RELOAD(hold) "hold 1 " hold "\nhup\nfinish 1\n"
#define DOWNLOAD ACROSS_RELOAD("download GET /proxy/1048576")
#define UPLOAD ACROSS_RELOAD("upload POST /proxy/100 body=65536")

static const PlantedCase cases[] = {
    {"cut_download", "traffic", DOWNLOAD},
    {"corrupt_download", "traffic", DOWNLOAD},
    {"cut_gzip", "traffic",
     ACROSS_RELOAD("download GET /gzip/1048576 header=\"Accept-Encoding: gzip\"")},
    {"cut_proxied", "traffic", ACROSS_RELOAD("upstream GET /proxy/4096")},
    {"cut_upload", "traffic", UPLOAD},
    {"corrupt_upload", "traffic", UPLOAD},
    {"spin_for_ever", "traffic", POST},
    {"reply_malformed", "traffic", POST},
    {"lock_stuck", "traffic", "kill at=planted_unlock\n" GET GET, .options = "--workers 1"},

    {"finish_broken_reply", "upstream", "upstream truncate after=2048\nrequest GET /proxy/8192\n"},
    {"sent_twice", "upstream", "request GET /proxy/100\n"},

    {"busy_flag", "recovery", "hold 1 upload POST / body=4096\nkill\nabort 1\n" GET,
     .options = "--workers 1"},
    {"wall_clock_deadline", "recovery", GET "clock -3600\n" GET},

    {"decimal_comma", "locale", "locale de_DE.UTF-8\n" GET},
    {"turkish_header", "locale", "locale tr_TR.UTF-8\nrequest GET / header=\"X-Client-Id: 7\"\n"},
};

typedef struct {
    const char *bug;
    const char *syscall;
} SyscallCase;

static const SyscallCase syscall_cases[] = {{"unlisted_syscall", "getpriority"},
                                            {"many_opens", "open"}};

static void test_syscalls(gconstpointer data)
{
    static const char replay[] = "replay steps.seq --syscalls baseline.txt " PLANTED_TARGET;
    const SyscallCase *planted = data;
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "none"))
        return;
    scratch_write(scratch, "steps.seq", "trace 20 GET /\n");
    g_autoptr(Outcome) recording = ngxfuzz(scratch, "syscalls -o baseline.txt " PLANTED_TARGET);
    check_status(recording, STATUS_CLEAN);
    g_autoptr(Outcome) control = ngxfuzz(scratch, replay);
    check_clean(control, "syscalls");

    plant(scratch, planted->bug);
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, replay);
    check_mentions(outcome, check_red(outcome, "syscalls", NULL), planted->syscall);
}

/* Without its server the request fails, and nginx asks for its thread's id to log that. */
static void test_syscalls_under_an_edit(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    scratch_write(scratch, "steps.seq",
                  "request GET /scgi\nedit remove \"server localhost 80\" in=http\nhup\n"
                  "trace 1 GET /scgi\n");
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "replay steps.seq");
    check_status(outcome, STATUS_CLEAN);
    check(outcome, outcome_number(outcome, "/oracles/syscalls/inconclusive") == 1,
          "the trace was judged");
}

/* A long poll and an event stream look the same, so these end in a verdict but no finding. */
static void test_reply_without_end(gconstpointer bug)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, bug))
        return;
    scratch_write(scratch, "steps.seq", POST);
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "replay steps.seq " PLANTED_TARGET);
    check(outcome,
          outcome_number(outcome, "/oracles/traffic/inconclusive") == 1 &&
              outcome_number(outcome, "/oracles/traffic/passed") == 0,
          "traffic is not inconclusive");

    scratch_write(scratch, "steps.seq", "request POST / body=10 expect=200\n");
    g_autoptr(Outcome) expecting = ngxfuzz(scratch, "replay steps.seq " PLANTED_TARGET);
    /* An endless body ends at a limit of ngxfuzz's own, which is not nginx's fault. */
    if (g_str_equal(bug, "reply_endless"))
        check_status(expecting, STATUS_UNJUDGED);
    else
        check_red(expecting, "expect", NULL);
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    add_planted_cases("planted", cases, G_N_ELEMENTS(cases));
    g_test_add_data_func("/planted/syscalls/unlisted_syscall", &syscall_cases[0], test_syscalls);
    g_test_add_data_func("/planted/syscalls/many_opens", &syscall_cases[1], test_syscalls);
    g_test_add_data_func("/planted/traffic/reply_never", "reply_never", test_reply_without_end);
    g_test_add_data_func("/planted/traffic/reply_endless", "reply_endless", test_reply_without_end);
    g_test_add_func("/syscalls/under-an-edit", test_syscalls_under_an_edit);
    return g_test_run();
}

/* The doctor says what works, goes on after a failure, and gives each trouble its remedy. */
#include "tests/e2e/planted.h"

#include <string.h>

/* The first check of this name that mentions `text`, or NULL. */
static json_object *find_check(json_object *root, const char *name, const char *text)
{
    json_object *item = NULL;
    for (int index = 0; json_pointer_getf(root, &item, "/checks/%d", index) == 0; index++) {
        if (g_str_equal(finding_text(item, "name"), name) &&
            strstr(finding_text(item, "found"), text))
            return item;
    }
    return NULL;
}

static void check_says(Outcome *outcome, const char *name, const char *status, const char *text)
{
    json_object *root = json_tokener_parse(outcome->out);
    json_object *item = find_check(root, name, text);
    check(outcome, g_str_equal(finding_text(item, "status"), status), "%s is not %s with \"%s\"",
          name, status, text);
    const bool troubled = g_str_equal(status, "failed") || g_str_equal(status, "limited");
    check(outcome, troubled == (finding_text(item, "remedy")[0] != '\0'),
          "%s must have a remedy if and only if it has a trouble", name);
    json_object_put(root);
}

static void test_healthy(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "none"))
        return;
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "doctor --format json " PLANTED_TARGET);
    check_status(outcome, STATUS_CLEAN);
    check_says(outcome, "config", "ok", "nginx.conf");
    check_says(outcome, "agent", "ok", "counts its heap");
    check_says(outcome, "libfaketime", "ok", "Date header");
    check_says(outcome, "locales", "ok", "tr_TR.UTF-8 takes effect");
    check_says(outcome, "symbols", "ok", "planted.so has function names and lines");
}

static void test_limits_are_no_failure(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "date_from_uptime"))
        return;
    scratch_command(scratch, (const char *[]){"strip", "--strip-debug", "planted.so", NULL});
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "doctor --format json " PLANTED_TARGET);
    check_status(outcome, STATUS_CLEAN);
    check_says(outcome, "libfaketime", "limited", "does not show");
    check_says(outcome, "symbols", "limited", "planted.so has function names but no lines");
}

static void test_bad_config(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    scratch_write(scratch, "nginx.conf", "events {}\nno_such_directive on;\n");
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "doctor --format json -c nginx.conf");
    check_status(outcome, STATUS_USAGE);
    check_says(outcome, "nginx", "ok", "");
    check_says(outcome, "config", "failed", "no_such_directive");
    check_says(outcome, "agent", "ok", "");
}

/* The machine's own nginx must not stand in for the image's. */
static void test_no_image(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "doctor --format json --root missing");
    check_status(outcome, STATUS_USAGE);
    check_says(outcome, "nginx", "failed", "is not a folder");
    check_says(outcome, "agent", "untried", "");
}

static void test_no_nginx(void)
{
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "doctor --format json --nginx /bin/true");
    check_status(outcome, STATUS_USAGE);
    check_says(outcome, "nginx", "failed", "true");
    check_says(outcome, "agent", "untried", "");
    check_says(outcome, "locales", "ok", "de_DE.UTF-8 is built");

    static const char *const formats[][2] = {
        {"text", "remedy: install nginx"}, {"tap", "not ok 1 - nginx"}, {"junit", "<failure "}};
    for (gsize index = 0; index < G_N_ELEMENTS(formats); index++) {
        g_autoptr(Outcome) other =
            ngxfuzz(scratch, "doctor --format %s --nginx /bin/true", formats[index][0]);
        check(other, strstr(other->out, formats[index][1]), "no \"%s\"", formats[index][1]);
    }
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    g_test_add_func("/doctor/healthy", test_healthy);
    g_test_add_func("/doctor/limits-are-no-failure", test_limits_are_no_failure);
    g_test_add_func("/doctor/bad-config", test_bad_config);
    g_test_add_func("/doctor/no-nginx", test_no_nginx);
    g_test_add_func("/doctor/no-image", test_no_image);
    return g_test_run();
}

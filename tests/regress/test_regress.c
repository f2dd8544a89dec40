/* Each sequence in corpus/regress still shows the signature that its header names. */
#include "tests/e2e/outcome.h"

#include <string.h>

#define CORPUS SOURCE_ROOT "/corpus/regress"
#define MODULES "/usr/lib/nginx/modules/"

/* The files that are replayed, by name: those whose packages `build.sh test` installs.
 * ModSecurity's leak takes long to prove, and the end-to-end cases already do that. */
typedef struct {
    const char *pattern;
    const char *needs;
    const char *package;
} Family;

static const Family families[] = {
    {"nginx-*"},
    {"drain-*"},
    {"nchan-*", MODULES "ngx_nchan_module.so", "libnginx-mod-nchan"},
    {"lua-cjson-*", "/usr/share/doc/lua-cjson", "lua-cjson and libnginx-mod-http-lua"},
    {"lua-*", MODULES "ngx_http_lua_module.so", "libnginx-mod-http-lua"},
    {"modsecurity-*-locale.seq", "/usr/share/modsecurity-crs/rules",
     "modsecurity-crs and libnginx-mod-http-modsecurity"},
};

static const Family *family_of(const char *name)
{
    for (gsize index = 0; index < G_N_ELEMENTS(families); index++) {
        if (g_pattern_match_simple(families[index].pattern, name))
            return &families[index];
    }
    return NULL;
}

/* The rest of the line that starts with `start`, or NULL. */
static char *line_after(const char *name, const char *start)
{
    g_autofree char *path = g_build_filename(CORPUS, name, NULL);
    g_autofree char *text = NULL;
    g_assert_true(g_file_get_contents(path, &text, NULL, NULL));
    g_auto(GStrv) lines = g_strsplit(text ? text : "", "\n", -1);
    for (GStrv line = lines; *line; line++) {
        if (g_str_has_prefix(*line, start))
            return g_strdup(*line + strlen(start));
    }
    return NULL;
}

static bool shows(const Outcome *outcome, const char *pattern)
{
    json_object *findings = json_object_object_get(outcome->summary, "findings");
    for (gsize index = 0; findings && index < json_object_array_length(findings); index++) {
        json_object *finding = json_object_array_get_idx(findings, index);
        if (g_pattern_match_simple(pattern, finding_text(finding, "signature")))
            return true;
    }
    return false;
}

static void test_shows(gconstpointer name)
{
    const Family *family = family_of(name);
    if (family->needs && !needs_file(family->needs, family->package))
        return;
    g_autofree char *signature = line_after(name, "# signature: ");
    g_autofree char *path = g_build_filename(CORPUS, name, NULL);
    g_autofree char *quoted = g_shell_quote(path);
    g_autoptr(Scratch) scratch = scratch_new();
    g_autoptr(Outcome) outcome = ngxfuzz(scratch, "replay %s", quoted);
    /* What needs no module is nginx's own defect, and so on the known list. */
    check_status(outcome, family->needs ? STATUS_FINDING : STATUS_CLEAN);
    check(outcome, signature && shows(outcome, signature), "its signature does not show");
}

static void test_is_complete(gconstpointer name)
{
    g_autofree char *signature = line_after(name, "# signature: ");
    g_assert_nonnull(signature);
    g_autofree char *target = line_after(name, "target ");
    g_autofree char *path = g_build_filename(CORPUS, target, NULL);
    g_assert_true(!target || g_file_test(path, G_FILE_TEST_IS_REGULAR));

    g_autofree char *page = NULL;
    g_autofree char *link = g_strconcat("regress/", name, ")", NULL);
    g_assert_true(g_file_get_contents(SOURCE_ROOT "/docs/findings.md", &page, NULL, NULL));
    g_assert_true(page && strstr(page, link));
}

static void add_test(const char *group, const char *name, GTestDataFunc test)
{
    g_autofree char *path = g_strdup_printf("/%s/%s", group, name);
    g_test_add_data_func_full(path, g_strdup(name), test, g_free);
}

int main(int argc, char **argv)
{
    e2e_init(&argc, &argv);
    g_autoptr(GDir) corpus = g_dir_open(CORPUS, 0, NULL);
    if (!corpus)
        g_error("cannot read %s", CORPUS);
    for (const char *name; (name = g_dir_read_name(corpus));) {
        if (!g_str_has_suffix(name, ".seq"))
            continue;
        add_test("complete", name, test_is_complete);
        if (family_of(name))
            add_test("shows", name, test_shows);
    }
    return g_test_run();
}

/* Prints the doctor's checks. */
#include "fuzz/report/checkup.h"

#include "fuzz/report/escape.h"
#include "fuzz/report/json_fields.h"
#include "fuzz/report/terminal.h"

enum { TEXT_INDENT = 21 };

static const char *const health_names[] = {[HEALTH_OK] = "ok",
                                           [HEALTH_LIMITED] = "limited",
                                           [HEALTH_FAILED] = "failed",
                                           [HEALTH_UNTRIED] = "untried"};

static void check_clear(gpointer data)
{
    Check *check = data;
    g_free(check->found);
    g_free(check->remedy);
}

GArray *checks_new(void)
{
    GArray *checks = g_array_new(false, false, sizeof(Check));
    g_array_set_clear_func(checks, check_clear);
    return checks;
}

const Check *checks_first_failure(const GArray *checks)
{
    for (guint index = 0; index < checks->len; index++) {
        if (g_array_index(checks, Check, index).health == HEALTH_FAILED)
            return &g_array_index(checks, Check, index);
    }
    return NULL;
}

static char *one_line(const Check *check)
{
    g_autofree char *text = g_strjoin("; remedy: ", check->found, check->remedy, NULL);
    return escape_line(text);
}

static void append_wrapped(GString *text, const char *words)
{
    g_autofree char *shown = escape_lines(words);
    terminal_wrap(text, g_strdelimit(shown, "\n\t", ' '), TEXT_INDENT);
}

static void print_text(GString *text, const GArray *checks)
{
    const Palette *palette = terminal_palette(stdout);
    const char *const colours[] = {[HEALTH_OK] = palette->green,
                                   [HEALTH_LIMITED] = palette->yellow,
                                   [HEALTH_FAILED] = palette->red,
                                   [HEALTH_UNTRIED] = palette->dim};
    for (guint index = 0; index < checks->len; index++) {
        const Check *check = &g_array_index(checks, Check, index);
        g_string_append_printf(text, "%s%-8s%s %-12s", colours[check->health],
                               health_names[check->health], palette->plain, check->name);
        append_wrapped(text, check->found);
        if (check->remedy) {
            g_string_append_printf(text, "%*s", TEXT_INDENT, "remedy: ");
            append_wrapped(text, check->remedy);
        }
    }
    if (!checks_first_failure(checks))
        g_string_append(text, "\nngxfuzz can fuzz this target.\n");
}

static void print_json(GString *text, const GArray *checks)
{
    g_autoptr(json_object) root = json_object_new_object();
    put_count(root, "format", 1);
    put_flag(root, "can_fuzz", !checks_first_failure(checks));
    json_object *array = put_array(root, "checks");
    for (guint index = 0; index < checks->len; index++) {
        const Check *check = &g_array_index(checks, Check, index);
        json_object *item = push_object(array);
        put_text(item, "name", check->name);
        put_text(item, "status", health_names[check->health]);
        put_text(item, "found", check->found);
        put_text(item, "remedy", check->remedy);
    }
    g_autofree char *printed = json_print(root);
    g_string_append(text, printed);
}

static void print_tap(GString *text, const GArray *checks)
{
    g_string_append_printf(text, "TAP version 13\n1..%u\n", checks->len);
    for (guint index = 0; index < checks->len; index++) {
        const Check *check = &g_array_index(checks, Check, index);
        const bool failed = check->health == HEALTH_FAILED;
        g_autofree char *line = one_line(check);
        g_string_append_printf(text, "%s %u - %s%s%s\n", failed ? "not ok" : "ok", index + 1,
                               check->name,
                               failed || check->health == HEALTH_OK ? "\n# " : " # SKIP ", line);
    }
}

static void print_junit(GString *text, const GArray *checks)
{
    append_markup(text,
                  "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  "<testsuite name=\"ngxfuzz doctor\" tests=\"%u\">\n",
                  checks->len);
    for (guint index = 0; index < checks->len; index++) {
        const Check *check = &g_array_index(checks, Check, index);
        g_autofree char *line = one_line(check);
        append_markup(text, "  <testcase classname=\"doctor\" name=\"%s\">", check->name);
        if (check->health == HEALTH_OK)
            append_markup(text, "<system-out>%s</system-out>", line);
        else
            append_markup(text, "<%s message=\"%s\"/>",
                          check->health == HEALTH_FAILED ? "failure" : "skipped", line);
        g_string_append(text, "</testcase>\n");
    }
    g_string_append(text, "</testsuite>\n");
}

char *checks_print(const GArray *checks, Format format)
{
    static void (*const printers[])(GString *, const GArray *) = {[FORMAT_TEXT] = print_text,
                                                                  [FORMAT_JSON] = print_json,
                                                                  [FORMAT_TAP] = print_tap,
                                                                  [FORMAT_JUNIT] = print_junit};
    GString *text = g_string_new(NULL);
    printers[format](text, checks);
    return g_string_free(text, false);
}

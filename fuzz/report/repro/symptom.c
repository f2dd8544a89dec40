/* One symptom for each nature of failure. */
#include "fuzz/report/repro/symptom.h"

#include "oracles/table.h"

#include <string.h>

enum {
    PATTERN_WORDS = 12,
    /* malloc takes memory from the system in steps of half this. */
    VISIBLE_HEAP_BYTES = 256 << 10,
};

#define ALWAYS "true"
#define NEVER "false"

#define MASTER_DIED "[ -n \"$died\" ] || has 'new binary process [0-9]+ exited on signal'"
#define CHILD_DIED                                                                                 \
    "has 'process [0-9]+ exited (on signal ([1-8]|[1-9][0-9])|with (fatal )?code [1-9])'"
#define SANITIZER_SPOKE "has 'ERROR: [A-Za-z]+Sanitizer|:[0-9]+: runtime error: '"

static Symptom symptom_of_crash(const Finding *finding)
{
    bool master = false;
    bool child = false;
    for (guint i = 0; i < finding->timeline->len; i++) {
        const Moment *moment = &g_array_index(finding->timeline, Moment, i);
        if (moment->kind == MOMENT_EXIT && moment->bad)
            *(moment->role == ROLE_MASTER ? &master : &child) = true;
    }
    const bool either = master == child;
    /* A master that upgrades has to be a daemon, and nobody learns how a daemon's exit went. */
    const bool upgrades = sequence_kinds(finding->shrunk) & KIND_BIT(STEP_USR2);
    return (Symptom){g_strconcat(master || either ? MASTER_DIED " ||\n    " : "",
                                 child || either ? CHILD_DIED " ||\n    " : "", SANITIZER_SPOKE,
                                 NULL),
                     .sure = master && upgrades ? NEVER : ALWAYS};
}

static Symptom symptom_of_leak(const Failure *failure)
{
    const Series *series = &failure->series;
    const bool descriptors = g_str_equal(series->unit, "descriptors");
    const bool mapped = failure->oracle == ORACLE_MAPS ||
                        (failure->oracle != ORACLE_SLAB && series->per_event >= VISIBLE_HEAP_BYTES);
    if (!descriptors && !mapped)
        return (Symptom){0};
    const guint64 each = (guint64)(series->per_event / (descriptors ? 1 : 1024));
    return (Symptom){g_strdup_printf("grew %s %" G_GUINT64_FORMAT,
                                     descriptors ? "descriptors" : "mapped", MAX(each, 1)),
                     .sure = each > 0 ? ALWAYS : NEVER};
}

static Symptom symptom_of_difference(const Finding *finding)
{
    const Oracle *oracle = oracle_row(finding->failure.oracle);
    Symptom symptom = {.sure = "cmp -s work/twin work/twin2"};
    for (guint i = 0; i < TWIN_RULE_LIMIT; i++) {
        symptom.twin_omits |= twin_rule_omits(&oracle->twins[i]);
        symptom.only_rejected |= oracle->twins[i].only_rejected;
    }
    if (g_str_equal(finding->failure.reason, aspect_name(DIFFERS_HEADER)))
        symptom.header = finding->failure.place;
    /* The script does not see what its upstreams receive. */
    if (g_str_equal(finding->failure.reason, aspect_name(DIFFERS_UPSTREAM)))
        symptom.sure = NEVER;
    symptom.shown = symptom.twin_omits ? g_strdup("differs_from_twins") : NULL;
    return symptom;
}

/* Matches a line's first words, less what varies: numbers, files, quoted text and the request. */
static char *pattern_of_line(const char *text)
{
    g_autoptr(GRegex) varying = g_regex_new(
        ", client: .*|\"[^\"]*\"|\\S*[/.]\\w\\S*|\\w*\\d\\w*|[^A-Za-z_]", G_REGEX_RAW, 0, NULL);
    g_autofree char *spaced = g_regex_replace_literal(varying, text, -1, 0, " ", 0, NULL);
    g_auto(GStrv) words = g_strsplit(spaced, " ", -1);
    GString *pattern = g_string_new(NULL);
    for (guint i = 0, taken = 0; words[i] && taken < PATTERN_WORDS; i++)
        if (*words[i])
            g_string_append_printf(pattern, "%s%s", taken++ ? ".*" : "", words[i]);
    return g_string_free(pattern, FALSE);
}

/* Looks for the severe line of the finding's log that its message quotes. */
static char *logged_again(const Finding *finding)
{
    g_autoptr(GRegex) severe = g_regex_new("^[\\d/: ]+\\[(?:emerg|alert|crit)\\] \\d+#\\d+: (.*)",
                                           G_REGEX_RAW | G_REGEX_MULTILINE, 0, NULL);
    g_autofree char *longest = g_strdup("");
    g_autoptr(GMatchInfo) match = NULL;
    g_regex_match(severe, finding->log ? finding->log : "", 0, &match);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL)) {
        g_autofree char *text = g_match_info_fetch(match, 1);
        g_autofree char *pattern = pattern_of_line(text);
        if (strlen(pattern) > strlen(longest) &&
            g_regex_match_simple(pattern, finding->failure.message, G_REGEX_RAW, 0)) {
            g_free(longest);
            longest = g_steal_pointer(&pattern);
        }
    }
    return *longest ? g_strdup_printf("has '(emerg|alert|crit).*%s'", longest) : NULL;
}

static Symptom symptom_of_wrong(const Finding *finding)
{
    const Failure *failure = &finding->failure;
    if (g_regex_match_simple("^got-\\d+\\z", failure->reason, G_REGEX_RAW, 0) &&
        sequence_has_expect(finding->shrunk))
        return (Symptom){g_strdup_printf("grep -qsx %s work/unexpected", failure->reason),
                         .sure = ALWAYS};
    char *line = logged_again(finding);
    if (line)
        return (Symptom){line, .sure = ALWAYS};
    /* curl forgives much that ngxfuzz does not. Its 7 says only that it could not connect. */
    if (oracle_row(failure->oracle)->exchange &&
        (sequence_kinds(finding->shrunk) & KIND_BIT(STEP_REQUEST)))
        return (Symptom){g_strdup("grep -qsEv '^[0-9]+/[07] ' work/replies"), .sure = NEVER};
    return (Symptom){0};
}

Symptom symptom_of(const Finding *finding, bool repeated)
{
    const Failure *failure = &finding->failure;
    /* A worker that a timer holds does not stop either. */
    if (failure->nature == NATURE_HANG ||
        (failure->oracle == ORACLE_DRAIN && g_str_equal(failure->reason, "timer")))
        return (Symptom){g_strdup("[ -n \"$stuck\" ]"), ALWAYS, .awaits_hang = true};
    if (failure->oracle == ORACLE_STOP && g_str_equal(failure->reason, "process"))
        return (Symptom){g_strdup("[ -f work/left ]"), .sure = NEVER};
    switch (failure->nature) {
    case NATURE_CRASH:
        return symptom_of_crash(finding);
    case NATURE_LEAK:
        return repeated ? symptom_of_leak(failure) : (Symptom){0};
    case NATURE_DIFFERENCE:
        return symptom_of_difference(finding);
    default:
        return symptom_of_wrong(finding);
    }
}

void symptom_clear(Symptom *symptom)
{
    g_clear_pointer(&symptom->shown, g_free);
}

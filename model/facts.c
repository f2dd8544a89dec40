/* Reads a sequence file's header, and works out what its rate asks for. */
#include "model/facts.h"

#include <math.h>
#include <stdbool.h>
#include <string.h>

#define ASSUMED_RATE 0.1

static GMatchInfo *search(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(
        pattern, G_REGEX_RAW | G_REGEX_CASELESS | G_REGEX_MULTILINE | G_REGEX_NEWLINE_ANYCRLF, 0,
        NULL);
    GMatchInfo *match = NULL;
    g_regex_match(regex, text, 0, &match);
    return match;
}

#define FACT(key, value) "^[ \t]*#[ \t]*" key ":[ \t]*" value

static char *first_value(const char *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = search(pattern, text);
    return g_match_info_matches(match) ? g_match_info_fetch(match, 1) : NULL;
}

static void add_needs(Facts *facts, const char *pattern, const char *text)
{
    g_autoptr(GMatchInfo) match = search(pattern, text);
    for (; g_match_info_matches(match); g_match_info_next(match, NULL))
        g_ptr_array_add(facts->needs, g_match_info_fetch(match, 1));
}

Facts *facts_parse(const char *text)
{
    Facts *facts = g_new0(Facts, 1);
    facts->needs = g_ptr_array_new_with_free_func(g_free);
    facts->signature = first_value(FACT("signature", "(\\S+)"), text);
    facts->options = first_value(FACT("options", "({.*)"), text);
    g_autofree char *rate = first_value(FACT("reproduced", "(\\d{1,9} +of +\\d{1,9})"), text);
    if (rate) {
        char *rest = NULL;
        const guint reproduced = (guint)g_ascii_strtoull(rate, &rest, 10);
        facts->attempts = (guint)g_ascii_strtoull(rest + strspn(rest, " ofOF"), NULL, 10);
        facts->reproduced = MIN(reproduced, facts->attempts);
    }
    add_needs(facts, FACT("needs", "(.*\\S)"), text);
    /* A file with no options tells of its modules only in the line that is meant for people. */
    g_autofree char *target =
        facts->options || !facts->signature ? NULL : first_value(FACT("target", "(.*)"), text);
    if (target && facts->needs->len == 0)
        add_needs(facts, ", --(module [^,]*[^,\\s])", target);
    return facts;
}

char *facts_print(const Facts *facts)
{
    GString *text = g_string_new(NULL);
    if (facts->attempts > 0)
        g_string_append_printf(text, "# reproduced: %u of %u\n", facts->reproduced,
                               facts->attempts);
    for (guint index = 0; facts->needs && index < facts->needs->len; index++)
        g_string_append_printf(text, "# needs: %s\n", (const char *)facts->needs->pdata[index]);
    if (facts->options)
        g_string_append_printf(text, "# options: %s\n", facts->options);
    return g_string_free(text, false);
}

void facts_free(Facts *facts)
{
    g_free(facts->signature);
    g_free(facts->options);
    g_ptr_array_unref(facts->needs);
    g_free(facts);
}

double miss_chance(guint reproduced, guint attempts, guint runs)
{
    if (attempts == 0)
        return pow(1 - ASSUMED_RATE, runs);
    const double shown = MAX(reproduced, 1);
    const double earlier = attempts + (reproduced == 0);
    double chance = 1;
    for (guint run = 1; run <= runs; run++)
        chance *= 1 - shown / (earlier + run);
    return chance;
}

guint runs_to_see(guint reproduced, guint attempts)
{
    guint runs = 1;
    while (runs < REPEAT_LIMIT && miss_chance(reproduced, attempts, runs) >= REPLAY_MISS_CHANCE)
        runs++;
    return runs;
}

/* Bash completion, from the tables of commands and flags. Whatever it has no words for falls back
 * to file names. */
#include "fuzz/cli/help.h"
#include "fuzz/cli/values.h"
#include "fuzz/report/terminal.h"

#include <string.h>

static const char opening[] =
    "# bash completion for ngxfuzz\n"
    "_ngxfuzz() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} flag=${COMP_WORDS[COMP_CWORD - 1]} words lead\n"
    "    # Bash splits --flag=value into three words.\n"
    "    [[ $word == = ]] && word=\n"
    "    [[ $flag == = ]] && flag=${COMP_WORDS[COMP_CWORD - 2]}\n"
    "    case \"${COMP_WORDS[*]:1:COMP_CWORD-1} \" in\n";

static const char closing[] =
    "    esac\n"
    "    mapfile -t COMPREPLY < <(compgen -P \"$lead\" -W \"$words\" -- \"${word#\"$lead\"}\")\n"
    "}\n"
    "complete -o default -F _ngxfuzz ngxfuzz\n";

/* The words that can follow `lead`, which is empty or the first word of a two-word command. */
static char *next_words(const char *lead)
{
    GString *words = g_string_new(NULL);
    for (const Command *command = command_table; command->name; command++) {
        if (!g_str_has_prefix(command->name, lead))
            continue;
        const char *rest = command->name + strlen(lead);
        g_autofree char *word = g_strdup_printf(" %.*s", (int)strcspn(rest, " "), rest);
        if (!g_str_has_suffix(words->str, word))
            g_string_append(words, word);
    }
    return g_strchug(g_string_free(words, FALSE));
}

static void append_commands(GString *script)
{
    g_autofree char *names = next_words("");
    g_string_append_printf(script, "    ' ' | 'help ') words='%s --help --version' ;;\n", names);
    for (const Command *command = command_table; command->name; command++) {
        g_autofree char *lead = g_strndup(command->name, strcspn(command->name, " ") + 1);
        g_autofree char *seconds = next_words(lead);
        g_autofree char *line =
            g_strdup_printf("    '%s' | 'help %s') words='%s' ;;\n", lead, lead, seconds);
        if (strchr(command->name, ' ') && !strstr(script->str, line))
            g_string_append(script, line);
    }
    g_string_append(script, "    *' -- '*) ;;\n");
    for (const Command *command = command_table; command->name; command++) {
        g_string_append_printf(script, "    '%s '*) [[ $word == -* ]] && words='--help",
                               command->name);
        for (const Flag *flag = flag_table; flag->name; flag++)
            if (flag->group & command->flags)
                g_string_append_printf(script, " --%s", flag->name);
        g_string_append(script, "' ;;\n");
    }
}

static void append_values(GString *script, const Flag *flag)
{
    if (flag->store == add_kinds) {
        g_string_append_printf(script, "    --%s) lead=${word%%\"${word##*,}\"} words='",
                               flag->name);
        for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++)
            g_string_append_printf(script, "%s ", step_kind_name(kind));
        g_string_append(script, "crashpoints' ;;\n");
    } else if (flag->value && strchr(flag->value, '|')) {
        g_autofree char *choices = g_strdelimit(g_strdup(flag->value), "|", ' ');
        g_string_append_printf(script, "    --%s) words='%s' ;;\n", flag->name, choices);
    }
}

ExitStatus print_bash_completion(G_GNUC_UNUSED const Options *options, GError **error)
{
    g_autoptr(GString) script = g_string_new(opening);
    append_commands(script);
    g_string_append(script, "    esac\n    case $flag in\n");
    for (const Flag *flag = flag_table; flag->name; flag++)
        append_values(script, flag);
    g_string_append(script, closing);
    return terminal_print(script->str, error) ? EXIT_CLEAN : EXIT_USAGE;
}

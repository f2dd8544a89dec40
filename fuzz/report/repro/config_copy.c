/* The edits that a staged config needs for repro.sh. */
#include "fuzz/report/repro/config_copy.h"

#include "fuzz/report/repro/stand_ins.h"
#include "prober/target/plans.h"

#include <string.h>

enum { BYTE_LIMIT = 256 << 10, SHORT_FILE_BYTES = 600 };

/* What the copy has in place of a path that nginx writes to. */
static char *private_path(const char *path)
{
    g_autofree char *base = g_path_get_basename(path);
    g_strcanon(base, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS ".-", '_');
    return g_strdup_printf("logs/%04x-%.40s", g_str_hash(path) & 0xffff, base);
}

char *config_copy_address(const Address *address, const char *name)
{
    if (address->storage.ss_family == AF_UNIX)
        return private_path(name + strlen("unix:"));
    return address_text(&address->storage);
}

bool config_copy_writes_to(const Directive *directive)
{
    const char *name = directive->name;
    return (directive_is(directive, "access_log") || g_str_has_suffix(name, "_temp_path") ||
            g_str_has_suffix(name, "_cache_path") || g_str_has_suffix(name, "_client_path")) &&
           !g_str_equal(directive_argument(directive, 0), "off");
}

static bool stores_files(const Directive *directive)
{
    return (directive_is(directive, "dav_methods") ||
            g_str_has_suffix(directive->name, "_store")) &&
           !g_str_equal(directive_argument(directive, 0), "off");
}

static void edit_for_script(Edits *edits, const Directive *directive)
{
    static const char *const set_by_script[] = {"pid",       "daemon",    "master_process",
                                                "user",      "lock_file", "working_directory",
                                                "error_log", NULL};
    const char *first = directive_argument(directive, 0);
    const bool is_hook = directive_is(directive, "include") && g_str_has_prefix(first, PRIVATE);
    if (is_hook || g_strv_contains(set_by_script, directive->name)) {
        edits_remove(edits, directive);
    } else if (config_copy_writes_to(directive)) {
        g_autofree char *path = g_str_has_prefix(first, PRIVATE "/out/") && !strchr(first, '$')
                                    ? g_strconcat("logs", strrchr(first, '/'), NULL)
                                    : private_path(first);
        g_strcanon(path, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/.-", '_');
        edits_set_argument(edits, directive, 0, path);
    }
}

/* A long file that needs no change, such as mime.types, stays an include, unless a reader should
 * see what is in it. */
static GHashTable *files_to_keep(const ConfigTree *tree)
{
    static const char *const shown[] = {"include", "listen", "load_module", NULL};
    GHashTable *kept = g_hash_table_new(NULL, NULL);
    for (guint i = 1; i < tree->files->len; i++) {
        ConfigFile *file = tree->files->pdata[i];
        gsize size = 0;
        const char *text = g_bytes_get_data(file->content, &size);
        if (!file->edited && size > SHORT_FILE_BYTES && !strpbrk(file->path, "*?[") &&
            !memmem(text, size, "unix:", strlen("unix:")))
            g_hash_table_add(kept, file);
    }
    for (guint i = 0; i < tree->directives->len; i++) {
        const Directive *directive = tree->directives->pdata[i];
        if (g_strv_contains(shown, directive->name) || stores_files(directive))
            g_hash_table_remove(kept, directive->file);
    }
    return kept;
}

static gboolean move_socket(const GMatchInfo *match, GString *text, G_GNUC_UNUSED gpointer data)
{
    g_autofree char *original = g_match_info_fetch(match, 0);
    g_autofree char *path = private_path(original);
    g_string_append(text, path);
    return false;
}

/* A network namespace does not keep nginx from the host's unix sockets. */
static char *move_sockets(const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(
        "(?<=\"unix:)[^\":\\n]+|(?<='unix:)[^':\\n]+|(?<=unix:)[^\\s;:\"']+", G_REGEX_RAW, 0, NULL);
    return g_regex_replace_eval(regex, text, -1, 0, 0, move_socket, NULL, NULL);
}

/* The config's edits belong to the run, so they are only borrowed, and laid under those for the
 * copies. */
static ConfigTree *staged_with_copies(const ConfigText *text, GHashTable *copies)
{
    g_autoptr(Edits) edits = edits_new(text->tree);
    g_autoptr(GHashTable) places = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < text->tree->directives->len; i++) {
        const Directive *directive = text->tree->directives->pdata[i];
        const char *copy = g_hash_table_lookup(copies, directive_argument(directive, 0));
        if (copy)
            edits_set_argument(edits, directive, 0, copy);
    }
    GHashTableIter each;
    gpointer key = NULL;
    gpointer value = NULL;
    for (g_hash_table_iter_init(&each, text->edits->places);
         g_hash_table_iter_next(&each, &key, &value);)
        g_hash_table_insert(places, key, value);
    for (g_hash_table_iter_init(&each, edits->places); g_hash_table_iter_next(&each, &key, &value);)
        g_hash_table_insert(places, key, value);
    for (g_hash_table_iter_init(&each, text->edits->files);
         g_hash_table_iter_next(&each, &key, NULL);)
        g_hash_table_add(edits->files, key);
    return config_edited(&(Edits){text->tree, places, edits->files}, NULL, NULL);
}

char *config_copy(const Target *target, const Config *config, GHashTable *copies)
{
    g_autoptr(ConfigTree) staged = staged_with_copies(config->text, copies);
    if (!staged)
        return NULL;
    g_autoptr(Edits) edits = edits_new(staged);
    edits_add_first(edits, staged->root, "pid logs/nginx.pid; error_log logs/error.log notice;");
    for (guint i = 0; i < staged->directives->len; i++)
        edit_for_script(edits, staged->directives->pdata[i]);
    g_autoptr(ConfigTree) copy = config_edited(edits, NULL, NULL);
    g_autoptr(GHashTable) kept = copy ? files_to_keep(copy) : NULL;
    g_autofree char *flat = copy ? config_print_flat(copy->root, kept) : NULL;
    if (!flat || strlen(flat) > BYTE_LIMIT)
        return NULL;
    /* The config's own addresses go where the stage would put those of a run. */
    g_autoptr(GString) text =
        fill_tokens(flat, strlen(flat), STAND_IN_FOLDER, target->machine->slots);
    return move_sockets(text->str);
}

bool config_copy_stores_files(const Config *config)
{
    const GPtrArray *directives = config->text->tree->directives;
    for (guint i = 0; i < directives->len; i++)
        if (stores_files(directives->pdata[i]))
            return true;
    return false;
}

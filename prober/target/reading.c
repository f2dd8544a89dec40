/* Reads a config from the host: finds its includes, and wraps it if it is a fragment. */
#include "prober/target/preparation.h"

#include <glob.h>
#include <string.h>
#include <sys/stat.h>

enum { FILE_LIMIT = 256 << 20, PARENTS_SEARCHED = 2 };

typedef struct {
    ConfigSource source;
    Preparation *preparation;
    const ConfigText *text;
} HostSource;

static GStrv expand_pattern(G_GNUC_UNUSED const ConfigSource *source, const char *pattern)
{
    glob_t found = {0};
    GStrv paths =
        glob(pattern, 0, NULL, &found) == 0 ? g_strdupv(found.gl_pathv) : g_new0(char *, 1);
    globfree(&found);
    return paths;
}

static bool names_something(const char *pattern)
{
    g_auto(GStrv) paths = expand_pattern(NULL, pattern);
    return paths[0] != NULL;
}

static GBytes *read_file(G_GNUC_UNUSED const ConfigSource *source, const char *path, GError **error)
{
    struct stat status;
    char *content = NULL;
    gsize length = 0;
    if (strcmp(path, "/dev/null") == 0)
        return g_bytes_new_static("", 0);
    if (g_file_test(path, G_FILE_TEST_IS_DIR))
        fail(error, ERROR_INPUT, "cannot read %s: it is a folder; name a file in it", path);
    else if (stat(path, &status) == 0 && (!S_ISREG(status.st_mode) || status.st_size > FILE_LIMIT))
        fail(error, ERROR_INPUT, "cannot read %s: not a plain file of at most 256 MB", path);
    else if (!g_file_get_contents(path, &content, &length, NULL))
        fail(error, ERROR_INPUT, "cannot read %s: %s", path, g_strerror(errno));
    return content ? g_bytes_new_take(content, length) : NULL;
}

/* Looks in the config's folder and, for a fragment, which may lie deeper, in those above it. */
static char *find_nearby(const ConfigText *text, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(text->path);
    for (guint up = 0; up <= (text->fragment ? PARENTS_SEARCHED : 0) && strrchr(folder, '/');
         up++) {
        g_autofree char *path = g_strconcat(folder, "/", name, NULL);
        if (names_something(path))
            return g_steal_pointer(&path);
        *strrchr(folder, '/') = '\0';
    }
    return NULL;
}

/* A checkout names its own files by where they will be installed. */
static char *find_in_checkout(Preparation *preparation, const ConfigText *text, const char *path)
{
    const char *const homes[] = {"/etc/nginx",
                                 "/usr/local/nginx/conf",
                                 "/usr/local/etc/nginx",
                                 "/usr/local/openresty/nginx/conf",
                                 preparation->usual_folder,
                                 NULL};
    for (const char *const *home = homes; *home; home++) {
        if (!path_is_below(path, *home) || path_is_below(text->path, *home) || !path[strlen(*home)])
            continue;
        const char *name = path + strlen(*home) + 1;
        char *found = find_nearby(text, name);
        if (!found)
            continue;
        const gsize rest = strlen(name + strcspn(name, "/"));
        g_autofree char *source = g_strndup(found, strlen(found) - rest);
        g_autofree char *place = g_strndup(path, strlen(path) - rest);
        if (path_exists(source) && g_hash_table_add(preparation->done, g_strdup(place)))
            sandbox_plan_add_bind(preparation->target->plan, source, place);
        note_stand_in(preparation, "checkout: %s is shown at %s", source, place);
        return found;
    }
    return NULL;
}

char *text_locate(Preparation *preparation, const ConfigText *text, const char *name)
{
    g_autofree char *folder = g_path_get_dirname(text->path);
    g_autofree char *plain = *name == '/' ? g_strdup(name) : g_strconcat(folder, "/", name, NULL);
    g_autofree char *bound = path_on_host(preparation, plain);
    if (strcmp(bound, plain) != 0)
        return g_steal_pointer(&bound);
    char *found =
        *name == '/' ? find_in_checkout(preparation, text, name) : find_nearby(text, name);
    if (found)
        return found;
    /* Such files as mime.types and fastcgi_params come with nginx, not with the application. */
    if (!strpbrk(name, "*?[") && !path_exists(plain)) {
        const char *last = strrchr(plain, '/') + 1;
        const bool standard = g_str_has_suffix(last, "_params") || strcmp(last, "mime.types") == 0;
        g_autofree char *usual =
            g_build_filename(preparation->usual_folder, standard ? last : name, NULL);
        if (path_exists(usual)) {
            note_stand_in(preparation, "file %s: nginx's own %s", name, usual);
            return g_steal_pointer(&usual);
        }
    }
    return g_steal_pointer(&plain);
}

static char *locate_include(const ConfigSource *source, const char *argument)
{
    const HostSource *host = (const HostSource *)source;
    return text_locate(host->preparation, host->text, argument);
}

static GStrv expand_nothing(G_GNUC_UNUSED const ConfigSource *source,
                            G_GNUC_UNUSED const char *pattern)
{
    return g_new0(char *, 1);
}

static char *locate_nothing(G_GNUC_UNUSED const ConfigSource *source,
                            G_GNUC_UNUSED const char *argument)
{
    return g_strdup("*");
}

/* The blocks that are missing around the top-level directives, or NULL. */
static const char *missing_blocks(const Directive *root, guint *depth)
{
    const Directive *server = block_find(root, "server");
    const bool has_section = block_find(root, "http") || block_find(root, "stream");
    *depth = 0;
    if (block_find(root, "events") || (!has_section && !server && !block_find(root, "location")))
        return NULL;
    if (has_section)
        return "events {} ";
    *depth = server ? 1 : 2;
    if (!server)
        return "events {} http { server { listen 80; ";
    return block_find(server, "proxy_pass") ? "events {} stream { " : "events {} http { ";
}

/* A bare name with no port can only be an upstream block, which the main config would declare. */
static void declare_upstreams(Preparation *preparation, const ConfigTree *tree, GString *opening)
{
    static const char *const passes[] = {"fastcgi_pass", "uwsgi_pass", "scgi_pass", NULL};
    const char *http = strstr(opening->str, "http { ");
    if (!http || block_find(tree->root, "include") || block_find(tree->root, "upstream"))
        return;
    const gssize inside = http - opening->str + (gssize)strlen("http { ");
    for (guint i = 0; i < tree->directives->len; i++) {
        const Directive *pass = tree->directives->pdata[i];
        const char *name = directive_argument(pass, 0);
        if (!g_strv_contains(passes, pass->name) || !g_ascii_islower(*name) ||
            name[strspn(name, G_CSET_a_2_z G_CSET_DIGITS "_-")])
            continue;
        g_autofree char *block = g_strdup_printf("upstream %s { server %s:9000; } ", name, name);
        if (!strstr(opening->str, block))
            g_string_insert(opening, inside, block);
        note_stand_in(preparation, "upstream %s: declared", name);
    }
}

static GBytes *wrap(Preparation *preparation, ConfigText *text, GBytes *content)
{
    static const ConfigSource alone = {locate_nothing, expand_nothing, read_file};
    static const char *const outer[] = {"load_module", "user",   "worker_processes",
                                        "pid",         "daemon", NULL};
    g_autoptr(ConfigTree) tree = config_parse(text->path, content, &alone, NULL);
    guint depth = 0;
    const char *opening = tree ? missing_blocks(tree->root, &depth) : NULL;
    if (!opening)
        return g_bytes_ref(content);
    const Directive *const *first = (const Directive *const *)tree->root->children->pdata;
    while (g_strv_contains(outer, (*first)->name))
        first++;
    GString *whole =
        g_string_new_len(g_bytes_get_data(content, NULL), (gssize)g_bytes_get_size(content));
    g_autoptr(GString) added = g_string_new(opening);
    declare_upstreams(preparation, tree, added);
    g_string_insert(whole, (gssize)(*first)->start, added->str);
    g_string_append_printf(whole, "\n%.*s", (int)depth, "}}");
    text->fragment = true;
    note_stand_in(preparation, "fragment %s: wrapped in %s...%.*s", text->path, opening,
                  (int)depth * 2, " } }");
    return g_string_free_to_bytes(whole);
}

/* nginx completes a relative name from the main config's folder. */
static void redirect_includes(Preparation *preparation, ConfigText *text)
{
    g_autofree char *folder = g_path_get_dirname(preparation->supplies->conf);
    const GPtrArray *includes = config_named(text->tree, "include");
    for (guint i = 0; i < includes->len; i++) {
        const Directive *include = includes->pdata[i];
        const char *name = directive_argument(include, 0);
        g_autofree char *own = *name == '/' ? g_strdup(name) : g_strconcat(folder, "/", name, NULL);
        if (include->located && strcmp(own, include->located) != 0)
            edits_set_argument(text->edits, include, 0, include->located);
    }
    for (guint i = 0; i < text->tree->files->len; i++) {
        const ConfigFile *file = text->tree->files->pdata[i];
        g_autofree char *real = realpath(file->path, NULL);
        g_autofree char *parent = g_canonicalize_filename("..", file->path);
        g_autofree char *real_parent = g_canonicalize_filename("..", real ? real : file->path);
        show_path(preparation, parent, false);
        show_path(preparation, real_parent, false);
    }
}

static GBytes *read_amended(const ConfigSource *source, const char *path, GError **error)
{
    GBytes *content = g_hash_table_lookup(((const HostSource *)source)->text->amended, path);
    return content ? g_bytes_ref(content) : read_file(source, path, error);
}

/* With --directive the config is read twice, so that the added lines are treated like its own. */
static ConfigTree *parse_amended(Preparation *preparation, ConfigText *text, GBytes *content,
                                 GError **error)
{
    const HostSource host = {{locate_include, expand_pattern, read_amended}, preparation, text};
    char *const *directives = preparation->target->options->directives;
    g_autoptr(ConfigTree) tree = config_parse(text->path, content, &host.source, error);
    if (!tree || tree->problem || !directives || !*directives || preparation->target->embedded)
        return g_steal_pointer(&tree);
    if (!directives_amend(preparation, tree, text->amended, error))
        return NULL;
    return config_parse(text->path, g_hash_table_lookup(text->amended, text->path), &host.source,
                        error);
}

ConfigText *text_read(Preparation *preparation, const char *path, GBytes *content, GError **error)
{
    g_autoptr(GBytes) given = content ? g_bytes_ref(content) : read_file(NULL, path, error);
    if (!given)
        return NULL;
    ConfigText *text = g_new0(ConfigText, 1);
    text->path = g_strdup(path);
    text->edits = edits_new();
    text->amended =
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_bytes_unref);
    text->staged = g_ptr_array_new_with_free_func((GDestroyNotify)private_file_free);
    g_autoptr(GBytes) whole = wrap(preparation, text, given);
    text->tree = parse_amended(preparation, text, whole, error);
    if (!text->tree) {
        text_free(text);
        return NULL;
    }
    text->variables = variables_new(text->tree);
    text->site = site_read(text->tree, program_has(preparation->nginx, "http2"));
    redirect_includes(preparation, text);
    return text;
}

void text_render(const Preparation *preparation, ConfigText *text)
{
    g_ptr_array_set_size(text->staged, 0);
    for (guint i = 0; i < text->tree->files->len; i++) {
        const ConfigFile *file = text->tree->files->pdata[i];
        GBytes *content = edits_render(text->edits, file);
        if (!content && i > 0 && !g_hash_table_contains(text->amended, file->path))
            continue;
        PrivateFile *staged = g_new0(PrivateFile, 1);
        staged->name = g_strdup(i == 0 ? preparation->supplies->conf : file->path);
        staged->content = content ? content : g_bytes_ref(file->content);
        g_ptr_array_add(text->staged, staged);
    }
}

void text_free(ConfigText *text)
{
    g_free(text->path);
    site_free(text->site);
    variables_free(text->variables);
    config_tree_free(text->tree);
    edits_free(text->edits);
    g_hash_table_unref(text->amended);
    g_ptr_array_unref(text->staged);
    g_free(text);
}

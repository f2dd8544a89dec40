/* Certificates, documents, host names and upstreams for repro.sh. */
#include "fuzz/report/repro/stand_ins.h"

#include "fuzz/report/escape.h"
#include "fuzz/report/repro/config_copy.h"
#include "fuzz/report/repro/script.h"
#include "prober/target/plans.h"
#include "prober/target/samples.h"

#include <string.h>

static gsize document_size(const MachinePlan *machine, const PrivateFile *file)
{
    for (guint i = 0; file->link && i < machine->files->len; i++) {
        const PrivateFile *original = machine->files->pdata[i];
        if (original->content && g_str_equal(original->name, file->link))
            return g_bytes_get_size(original->content);
    }
    return file->content ? g_bytes_get_size(file->content) : 0;
}

static char *command_writing(GBytes *content)
{
    gsize size = 0;
    const char *data = g_bytes_get_data(content, &size);
    if (size > 0 && memchr(data, '\0', size)) {
        g_autofree char *encoded = g_base64_encode((const guchar *)data, size);
        return g_strconcat("echo ", encoded, " | base64 -d >", NULL);
    }
    g_autofree char *text = g_strndup(size > 0 ? data : "", size);
    g_autofree char *word = g_shell_quote(text);
    return g_strconcat("printf %s ", word, " >", NULL);
}

/* Returns the command that makes the file, but for its place; or NULL if nothing needs it. */
static char *command_making(const MachinePlan *machine, const PrivateFile *file,
                            const char *configs, const char *steps)
{
    g_autofree char *base = g_path_get_basename(file->name);
    if (file->link && *file->link == '/') {
        g_autofree char *original = escape_shell(file->link);
        return g_strconcat("ln -s ", original, " ", NULL);
    }
    if (g_str_has_prefix(file->name, SAMPLE_DOCUMENTS) && file->content)
        return strstr(steps, "/files/") ? command_writing(file->content) : NULL;
    if (g_str_has_prefix(file->name, "site/")) {
        const bool wanted =
            strstr(steps, "request ") && (strstr(steps, base) || g_str_has_prefix(base, "index."));
        return wanted ? g_strdup_printf("seq 999999 | head -c %zu >", document_size(machine, file))
                      : NULL;
    }
    /* A config may name the sample folder alone. */
    g_autofree char *folder = g_path_get_dirname(file->name);
    const bool named = strstr(configs, file->name) ||
                       (g_str_has_prefix(folder, PRIVATE_SAMPLES) && strstr(configs, folder));
    return file->content && named ? command_writing(file->content) : NULL;
}

void stand_ins_append_files(GString *script, const Target *target, const char *configs,
                            const char *steps)
{
    if (!strstr(configs, STAND_IN_FOLDER))
        return;
    g_string_append(script,
                    "\n# Stand-ins. A key here was made for this run alone.\n"
                    "mkdir -p " STAND_IN_FOLDER "/site && ln -s ../" STAND_IN_FOLDER " config\n");
    for (guint i = 0; i < target->machine->files->len; i++) {
        const PrivateFile *file = target->machine->files->pdata[i];
        g_autofree char *command = file->content || file->link
                                       ? command_making(target->machine, file, configs, steps)
                                       : NULL;
        if (!command)
            continue;
        g_autofree char *path = g_build_filename(STAND_IN_FOLDER, file->name, NULL);
        g_autofree char *folder = g_path_get_dirname(path);
        g_autofree char *path_word = escape_shell(path);
        g_autofree char *folder_word = escape_shell(folder);
        if (strchr(file->name, '/') && !g_str_equal(folder, STAND_IN_FOLDER "/site"))
            g_string_append_printf(script, "mkdir -p %s && ", folder_word);
        g_string_append_printf(script, "%s%s\n", command, path_word);
    }
}

/* localhost is always among them. */
bool stand_ins_need_hosts(const Target *target)
{
    return g_hash_table_size(target->machine->hosts) > 1;
}

void stand_ins_append_hosts(GString *script, const Target *target)
{
    if (!stand_ins_need_hosts(target))
        return;
    g_autofree char *text = hosts_text(target->machine);
    g_autofree char *word = g_shell_quote(text);
    g_string_append_printf(script,
                           "printf %%s %s >hosts\n[ \"${1:-}\" = " REPRO_SANDBOXED
                           " ] || mount --bind hosts /etc/hosts || exit 2\n",
                           word);
}

static void append_listen(GString *script, const Upstream *upstream)
{
    g_autofree char *place = config_copy_address(&upstream->address, upstream->name);
    if (place && upstream->plain_http)
        g_string_append_printf(script, "        listen %s%s;\n",
                               upstream->address.storage.ss_family == AF_UNIX ? "unix:" : "",
                               place);
}

void stand_ins_append_upstreams(GString *script, const Target *target)
{
    g_autoptr(GString) listens = g_string_new(NULL);
    for (guint i = 0; i < target->upstreams->len; i++)
        append_listen(listens, target->upstreams->pdata[i]);
    if (listens->len == 0 || !program_has(target->machine->nginx, "rewrite"))
        return;
    g_string_append(script,
                    "# A second nginx acts as the upstreams.\ncat >upstream.conf <<'CONFIG'\n"
                    "pid logs/upstream.pid;\nerror_log logs/upstream.log;\nevents {}\nhttp "
                    "{\n    access_log off;\n");
    /* Left to their defaults, these would be the folders of the installed nginx. */
    for (const char *const *name = temp_paths; *name; name++)
        if (program_has(target->machine->nginx, *name))
            g_string_append_printf(script, "    %s logs/%s;\n", *name, *name);
    g_string_append_printf(
        script,
        "    server {\n%s        client_max_body_size 0;\n        return 200 \"upstream\\n\";\n"
        "    }\n}\nCONFIG\n(start \"$dir/upstream.conf\" logs/upstream.log '') ||\n"
        "    { cat -v logs/upstream.log.stderr; exit 2; }\n",
        listens->str);
}

static bool names_http_upstream(const Directive *block)
{
    const Directive *pass = block_find(block, "proxy_pass");
    return pass && g_str_has_prefix(directive_argument(pass, 0), "http://") &&
           !strchr(directive_argument(pass, 0), '$');
}

bool stand_ins_lack_upstream(const Target *target, const Config *config, const Request *request)
{
    /* Any location may have a module that needs one. */
    if (target->options->helpers->len > 0)
        return true;
    const int index = config_route(target, config, request);
    if (index < 0 || !surface_route(target->surface, (guint)index)->proxied)
        return false;
    const Port *port = site_port_for(config->text->site, request);
    const Location *location = port_location(port, request->host, request->path);
    return !program_has(target->machine->nginx, "rewrite") ||
           !(names_http_upstream(location->block) ||
             names_http_upstream(location_fallback(location)->block));
}

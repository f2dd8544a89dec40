/* Reads and writes a campaign's sequences. */
#include "fuzz/search/guided/corpus.h"

#include "fuzz/search/guided/fields.h"
#include "fuzz/search/script_queue.h"
#include "model/draw.h"
#include "model/error.h"
#include "model/kinds.h"
#include "model/shrink.h"
#include "prober/embed.h"
#include "prober/host/files.h"

#include "fuzz/search/guided/seeds-stamp.h"

#include <string.h>
#include <sys/stat.h>

enum {
    STEP_LIMIT = 128,
    EVENT_REPEATS = 8,
    REQUEST_REPEATS = 128,
    DEPTH_LIMIT = 8,
    NAME_LENGTH = 16,
};

/* The files of corpus/seeds, one after another. */
EMBED_FILE(shipped_seeds, "fuzz/search/guided/seeds.txt")

static bool suits(const Target *target, const Step *step)
{
    const Surface *surface = target->surface;
    return (surface->kinds & KIND_BIT(step->kind)) &&
           (!step->at || (surface->kinds & KIND_CRASHPOINTS)) &&
           (!step->conf || target_config(target, step->conf)) &&
           (!step->locale || g_str_equal(step->locale, "C") ||
            g_ptr_array_find_with_equal_func(surface->locales, step->locale, g_str_equal, NULL));
}

Sequence *corpus_fit(const Target *target, const char *text, gsize length)
{
    g_autoptr(Sequence) read = sequence_parse_lenient(text, MIN(length, INPUT_BYTE_LIMIT));
    Sequence *fitted = sequence_new();
    for (guint index = 0; index < MIN(sequence_length(read), STEP_LIMIT); index++) {
        if (!suits(target, sequence_step(read, index)))
            continue;
        g_autoptr(Step) step = step_copy(sequence_step(read, index));
        step->times = MIN(step->times, step->request ? REQUEST_REPEATS : EVENT_REPEATS);
        if (kind_takes(step->kind, ARG_REQUESTS))
            step->count = MIN(step->count, REQUEST_REPEATS);
        if (step->request)
            step->request->expect = 0;
        sequence_append(fitted, step);
    }
    return fitted;
}

/* A request with a traceable text wherever a module may look for one. The lengths differ, so that
 * a length can be traced too. */
static Sequence *probe_of(const Route *route, bool with_body, Random *random)
{
    g_autofree char *traceable = draw_traceable(random, 62);
    g_autofree char *argument = g_strdup_printf("%.5s=%.12s", traceable, traceable + 5);
    g_autofree char *header = g_strdup_printf("X%.6s: %.13s", traceable + 17, traceable + 23);
    g_autoptr(Step) step = step_new(STEP_REQUEST);
    step->request = plain_request(route);
    if (route_has_status(route)) {
        request_add_argument(step->request, argument);
        request_add_header(step->request, header);
    }
    if (with_body) {
        g_free(step->request->method);
        step->request->method = g_strdup("POST");
        g_clear_pointer(&step->request->data, g_bytes_unref);
        step->request->data = g_bytes_new(traceable + 36, 26);
        step->request->body = -1;
    }
    Sequence *probe = sequence_new();
    sequence_append(probe, step);
    return probe;
}

static void add_fitted(GPtrArray *sequences, const Target *target, const char *text, gsize length)
{
    g_autoptr(Sequence) sequence = corpus_fit(target, text, length);
    if (sequence_length(sequence) > 0)
        g_ptr_array_add(sequences, g_steal_pointer(&sequence));
}

GPtrArray *corpus_starters(const Target *target)
{
    const Surface *surface = target->surface;
    GPtrArray *starters = g_ptr_array_new_with_free_func((GDestroyNotify)sequence_free);
    Random random = random_new(0);
    for (int with_body = 0; with_body < 2; with_body++) {
        for (guint index = 0; index < surface->routes->len; index++) {
            const Route *route = g_ptr_array_index(surface->routes, index);
            if (route->from_module || route->hinted)
                g_ptr_array_add(starters, probe_of(route, with_body, &random));
        }
    }
    g_autoptr(ScriptQueue) scripts = script_queue_new(surface);
    for (Sequence *sequence; (sequence = script_queue_next(scripts, &(ScriptAccount){0}));)
        g_ptr_array_add(starters, sequence);
    g_autoptr(GBytes) seeds = shipped_seeds();
    g_auto(GStrv) texts =
        g_regex_split_simple("^ngxfuzz 1$", g_bytes_get_data(seeds, NULL), G_REGEX_MULTILINE, 0);
    for (GStrv text = texts; *text; text++)
        add_fitted(starters, target, *text, strlen(*text));
    return starters;
}

#define LOCATION_COMMENT "# location: "
#define NO_LOCATION "none"

/* Names a location by its pattern alone, so that its server may change its name or its port. */
static char *location_of(const Target *target, int route)
{
    const char *name = route >= 0 ? surface_route(target->surface, (guint)route)->name : NULL;
    const char *pattern = name ? strstr(name, " location ") : NULL;
    return g_strchomp(g_strescape(pattern ? pattern + strlen(" location ") : NO_LOCATION, "\\\""));
}

typedef struct {
    const Target *target;
    GHashTable *locations; /* the config's, as a set */
    GPtrArray *files;
} CorpusReader;

/* Says which locations in the file's comments the config lacks, or returns NULL. If the file has no
 * such comments, all that can be told is that a request fits no location. */
static char *locations_gone(const CorpusReader *reader, const char *text, const Sequence *sequence)
{
    g_autoptr(GString) gone = g_string_new(NULL);
    for (const char *line = text; (line = strstr(line, "\n" LOCATION_COMMENT));) {
        line += strlen("\n" LOCATION_COMMENT);
        g_autofree char *name = g_strndup(line, strcspn(line, "\r\n"));
        if (!g_hash_table_contains(reader->locations, name))
            g_string_append_printf(gone, "%slocation %s", gone->len ? ", " : "", name);
    }
    if (strstr(text, "\n" LOCATION_COMMENT))
        return gone->len ? g_strconcat("the config no longer has ", gone->str, NULL) : NULL;
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Request *request = sequence_step(sequence, index)->request;
        const int route = request ? target_route(reader->target, request) : -1;
        g_autofree char *name = location_of(reader->target, route);
        const bool http =
            route < 0 || route_has_status(surface_route(reader->target->surface, (guint)route));
        if (request && http && g_str_equal(name, NO_LOCATION) &&
            g_hash_table_size(reader->locations) > 1)
            return g_strdup_printf("the config has no location for %s", request->path);
    }
    return NULL;
}

static void corpus_file_free(gpointer data)
{
    CorpusFile *file = data;
    sequence_free(file->sequence);
    g_free(file->path);
    g_free(file->gone);
    g_free(file);
}

static void add_file(const CorpusReader *reader, const char *path, const char *text, gsize length)
{
    g_autoptr(Sequence) sequence = corpus_fit(reader->target, text, length);
    if (sequence_length(sequence) == 0)
        return;
    CorpusFile *file = g_new(CorpusFile, 1);
    file->path = g_strdup(path);
    file->gone = locations_gone(reader, text, sequence);
    file->sequence = g_steal_pointer(&sequence);
    g_ptr_array_add(reader->files, file);
}

static bool read_into(const CorpusReader *reader, const char *path, int depth, GError **error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return depth > 0 || fail_errno(error, "cannot read %s", path);
    if (S_ISREG(status.st_mode) && status.st_size <= INPUT_BYTE_LIMIT) {
        g_autofree char *text = NULL;
        gsize length = 0;
        /* Another campaign's temporary file may be gone by now. */
        if (!g_file_get_contents(path, &text, &length, depth > 0 ? NULL : error))
            return depth > 0;
        add_file(reader, path, text, length);
    }
    if (!S_ISDIR(status.st_mode) || depth == DEPTH_LIMIT)
        return true;
    g_autoptr(GDir) folder = g_dir_open(path, 0, error);
    for (const char *name; folder && (name = g_dir_read_name(folder));) {
        g_autofree char *entry = g_build_filename(path, name, NULL);
        if (name[0] != '.' && !read_into(reader, entry, depth + 1, error))
            return false;
    }
    return folder != NULL;
}

static int by_simplicity(gconstpointer first, gconstpointer second)
{
    return sequence_compare((*(CorpusFile *const *)first)->sequence,
                            (*(CorpusFile *const *)second)->sequence);
}

GPtrArray *corpus_read(const Target *target, const char *path, GError **error)
{
    g_autoptr(GPtrArray) files = g_ptr_array_new_with_free_func(corpus_file_free);
    g_autoptr(GHashTable) locations = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int route = -1; route < (int)surface_route_count(target->surface); route++)
        g_hash_table_add(locations, location_of(target, route));
    if (!read_into(&(CorpusReader){target, locations, files}, path, 0, error))
        return NULL;
    g_ptr_array_sort(files, by_simplicity);
    return g_steal_pointer(&files);
}

bool corpus_save(const Target *target, const char *folder, const Sequence *sequence, GError **error)
{
    g_autofree char *steps = sequence_print(sequence);
    g_autofree char *hash = g_compute_checksum_for_string(G_CHECKSUM_SHA256, steps, -1);
    g_autofree char *path = g_strdup_printf("%s/%.*s.seq", folder, NAME_LENGTH, hash);
    g_autoptr(GString) text = g_string_new(steps);
    for (guint index = 0; index < sequence_length(sequence); index++) {
        const Request *request = sequence_step(sequence, index)->request;
        g_autofree char *name = request ? location_of(target, target_route(target, request)) : NULL;
        g_autofree char *line = g_strconcat(LOCATION_COMMENT, name, "\n", NULL);
        if (name && !strstr(text->str + strlen(steps), line))
            g_string_append(text, line);
    }
    return g_file_test(path, G_FILE_TEST_EXISTS) || file_write(path, text->str, -1, error);
}

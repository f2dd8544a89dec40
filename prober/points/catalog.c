/* Looks points up by name, and proposes some. */
#include "prober/points/catalog.h"

#include "model/error.h"
#include "model/suggest.h"

#include <string.h>

enum { NEAREST_COUNT = 3, OFFERED_LIMIT = 2048 };

#define STOCK_MODULE                                                                               \
    "^/ngx_(stream(_geoip)?|mail|http_(geoip|perl|(image|xslt)_filter))_module[.]so$"

struct Catalog {
    GPtrArray *files; /* of CodeFile: the modules that are not nginx's own, then the rest */
    guint module_count;
    AgentFiles listed;
    bool links_modules; /* the binary has modules built in that are not nginx's own */
};

static void add_file(Catalog *catalog, const char *path)
{
    CodeFile *file = path ? code_file_open(path) : NULL;
    for (guint index = 0; file && index < catalog->files->len; index++) {
        if (((const CodeFile *)catalog->files->pdata[index])->fingerprint == file->fingerprint)
            g_clear_pointer(&file, code_file_free);
    }
    if (file)
        g_ptr_array_add(catalog->files, file);
}

static void add_modules(Catalog *catalog, const GPtrArray *paths, bool stock)
{
    for (guint index = 0; index < paths->len; index++) {
        const char *name = strrchr(paths->pdata[index], '/');
        if (g_regex_match_simple(STOCK_MODULE, name, G_REGEX_RAW, 0) == stock)
            add_file(catalog, paths->pdata[index]);
    }
}

Catalog *catalog_new(const Target *target)
{
    Catalog *catalog = g_new0(Catalog, 1);
    catalog->files = g_ptr_array_new_with_free_func((GDestroyNotify)code_file_free);
    add_modules(catalog, target->modules, false);
    catalog->module_count = catalog->files->len;
    add_file(catalog, target->binary.path);
    add_file(catalog, target->options->upgrade_to);
    add_modules(catalog, target->modules, true);

    const char *configured = target->binary.configure_arguments;
    catalog->links_modules = configured && strstr(configured, "--add-module=");
    AgentFiles *listed = &catalog->listed;
    listed->count = MIN(catalog->files->len, AGENT_FILES);
    listed->modules = MIN(catalog->module_count, listed->count);
    for (guint index = 0; index < listed->count; index++)
        listed->fingerprints[index] = ((const CodeFile *)catalog->files->pdata[index])->fingerprint;
    return catalog;
}

const AgentFiles *catalog_files(const Catalog *catalog)
{
    return &catalog->listed;
}

Origin catalog_farthest(const Catalog *catalog)
{
    if (catalog->files->len == 0)
        return ORIGIN_LIBRARY;
    return catalog->module_count > 0 && !catalog->links_modules ? ORIGIN_BELOW_MODULE
                                                                : ORIGIN_NGINX;
}

void catalog_free(Catalog *catalog)
{
    g_ptr_array_unref(catalog->files);
    g_free(catalog);
}

/* ---- By name ---- */

typedef struct {
    const char *name;
    guint distance;
} Neighbour;

static int by_distance(gconstpointer first, gconstpointer second)
{
    const Neighbour *one = first;
    const Neighbour *other = second;
    return one->distance != other->distance ? (int)one->distance - (int)other->distance
                                            : strcmp(one->name, other->name);
}

static bool fail_unknown(const Catalog *catalog, const char *name, GError **error)
{
    g_autoptr(GArray) all = g_array_new(false, false, sizeof(Neighbour));
    for (guint file = 0; file < catalog->files->len; file++) {
        const GArray *functions = ((const CodeFile *)catalog->files->pdata[file])->functions;
        for (guint index = 0; index < functions->len; index++) {
            const char *other = g_array_index(functions, Function, index).name;
            /* What lacks only a prefix, or an optimizer's suffix, is nearer than its edits say. */
            const guint edits = edit_distance(name, other);
            const Neighbour neighbour = {other, strstr(other, name) ? edits / 4 : edits};
            g_array_append_val(all, neighbour);
        }
    }
    if (all->len == 0)
        return fail(error, ERROR_INPUT,
                    "cannot look for \"%s\": points need an x86-64 nginx that exports its symbols",
                    name);
    g_array_sort(all, by_distance);
    g_autoptr(GString) nearest = g_string_new(NULL);
    for (guint index = 0, shown = 0; index < all->len && shown < NEAREST_COUNT; index++) {
        const Neighbour *neighbour = &g_array_index(all, Neighbour, index);
        if (index == 0 || by_distance(neighbour, neighbour - 1) != 0)
            g_string_append_printf(nearest, "%s%s", shown++ ? ", " : "", neighbour->name);
    }
    return fail(error, ERROR_INPUT,
                "unknown symbol \"%s\"; the nearest are %s (a stripped file names only the "
                "functions that it exports)",
                name, nearest->str);
}

/* Decodes from `start`, which is known to be an instruction. Offsets count from `base`. */
static bool check_offset(const CodeFile *file, const char *name, guint64 base, guint64 start,
                         guint64 offset, GError **error)
{
    const guint64 end = code_file_next_start(file, start) - base;
    if (offset >= end)
        return fail(error, ERROR_INPUT,
                    "%s+0x%" G_GINT64_MODIFIER "x is past its end, at +0x%" G_GINT64_MODIFIER "x",
                    name, offset, end);
    g_autoptr(GArray) instructions = code_file_instructions(file, start, base + offset + 1);
    if (instructions->len == 0)
        return fail(error, ERROR_INPUT, "there is no code at %s+0x%" G_GINT64_MODIFIER "x", name,
                    offset);
    const guint64 last = g_array_index(instructions, Instruction, instructions->len - 1).address;
    return last - base == offset || fail(error, ERROR_INPUT,
                                         "no instruction starts at %s+0x%" G_GINT64_MODIFIER
                                         "x; the one before it is at +0x%" G_GINT64_MODIFIER "x",
                                         name, offset, last - base);
}

/* A file's own name stands for its load address, as in the stacks of a stripped file. */
static bool check_file_offset(const CodeFile *file, guint64 offset, GError **error)
{
    const Function *below = code_file_function_below(file, offset);
    return check_offset(file, file->name, 0, below ? below->start : file->text_start, offset,
                        error);
}

/* OWNER/AFTER is each such site, and OWNER/AFTER/N the Nth of them in a file. */
static GArray *resolve_sites(const Catalog *catalog, const char *point, GError **error)
{
    g_auto(GStrv) parts = g_strsplit(point, "/", 3);
    guint64 wanted = 0;
    if (parts[2] && !g_ascii_string_to_unsigned(parts[2], 10, 1, G_MAXUINT, &wanted, NULL)) {
        fail(error, ERROR_INPUT, "\"%s\" is not function/callee or function/callee/N", point);
        return NULL;
    }
    g_autoptr(GArray) places = g_array_new(false, false, sizeof(TrapPlace));
    bool owned = false;
    for (guint number = 0; number < catalog->files->len; number++) {
        const CodeFile *file = g_ptr_array_index(catalog->files, number);
        const GArray *sites = code_file_sites(file, parts[0]);
        owned |= sites->len > 0;
        for (guint index = 0, count = 0; index < sites->len; index++) {
            const CodeSite *site = &g_array_index(sites, CodeSite, index);
            if (g_str_equal(site->after, parts[1]) && (++count == wanted || wanted == 0))
                g_array_append_val(places, ((TrapPlace){file->fingerprint, site->address, false}));
        }
    }
    if (places->len > 0)
        return g_steal_pointer(&places);
    if (owned)
        fail(error, ERROR_INPUT, "%s has no \"%s\" in this build", parts[0],
             strchr(point, '/') + 1);
    else if (error)
        fail_unknown(catalog, parts[0], error);
    return NULL;
}

GArray *catalog_resolve(const Catalog *catalog, const char *point, GError **error)
{
    if (strchr(point, '/'))
        return resolve_sites(catalog, point, error);
    g_autofree char *name = g_strndup(point, strspn(point, NAME_CHARACTERS));
    const char *rest = point + strlen(name);
    const bool on_return = g_str_equal(rest, ":ret");
    guint64 offset = 0;
    if (!name[0] || (rest[0] && !on_return &&
                     !(g_str_has_prefix(rest, "+0x") &&
                       g_ascii_string_to_unsigned(rest + 3, 16, 0, G_MAXUINT64, &offset, NULL)))) {
        fail(error, ERROR_INPUT,
             "\"%s\" is not symbol, symbol:ret, symbol/callee or symbol+0xOFFSET", point);
        return NULL;
    }

    g_autoptr(GArray) places = g_array_new(false, false, sizeof(TrapPlace));
    g_autoptr(GError) misfit = NULL;
    for (guint number = 0; number < catalog->files->len; number++) {
        const CodeFile *file = g_ptr_array_index(catalog->files, number);
        if (offset > 0 && g_str_equal(file->name, name) &&
            check_file_offset(file, offset, misfit ? NULL : &misfit))
            g_array_append_val(places, ((TrapPlace){file->fingerprint, offset, false}));
        for (guint index = 0; index < file->functions->len; index++) {
            const Function *function = &g_array_index(file->functions, Function, index);
            const TrapPlace place = {file->fingerprint, function->start + offset, on_return};
            if (g_str_equal(function->name, name) &&
                (offset == 0 || check_offset(file, name, function->start, function->start, offset,
                                             misfit ? NULL : &misfit)))
                g_array_append_val(places, place);
        }
    }
    if (places->len > 0)
        return g_steal_pointer(&places);
    if (misfit)
        g_propagate_error(error, g_steal_pointer(&misfit));
    else if (error)
        fail_unknown(catalog, name, error);
    return NULL;
}

/* ---- Allocations ---- */

static guint file_number(const Catalog *catalog, const TrapPlace *place)
{
    guint number = 0;
    while (((const CodeFile *)catalog->files->pdata[number])->fingerprint != place->object)
        number++;
    return number;
}

GArray *catalog_callers(const Catalog *catalog, const char *site, GError **error)
{
    g_autoptr(GArray) places = resolve_sites(catalog, site, error);
    if (!places)
        return NULL;
    if (places->len > AGENT_CALLERS) {
        fail(error, ERROR_INPUT, "%s is at more than %d places", site, AGENT_CALLERS);
        return NULL;
    }
    GArray *callers = g_array_new(false, false, sizeof(AgentCaller));
    for (guint index = 0; index < places->len; index++) {
        const TrapPlace *place = &g_array_index(places, TrapPlace, index);
        g_array_append_val(callers,
                           ((AgentCaller){file_number(catalog, place), (guint32)place->offset}));
    }
    return callers;
}

static bool can_be_spelt(const char *name)
{
    return name[0] && !g_ascii_isdigit(name[0]) && !name[strspn(name, NAME_CHARACTERS)];
}

char *catalog_name_caller(const Catalog *catalog, AgentCaller caller)
{
    if (caller.offset == 0 || caller.file >= catalog->files->len)
        return NULL;
    const CodeFile *file = g_ptr_array_index(catalog->files, caller.file);
    const char *owner = code_file_owner(file, caller.offset);
    /* All the unnamed code of nginx is too much to decode in a run, and too wide to be a place. */
    if (!can_be_spelt(owner) ||
        (caller.file >= catalog->module_count && g_str_equal(owner, file->name)))
        return NULL;
    const GArray *sites = code_file_sites(file, owner);
    for (guint index = 0; index < sites->len; index++) {
        const CodeSite *site = &g_array_index(sites, CodeSite, index);
        if (site->address == caller.offset && can_be_spelt(site->after))
            return g_strconcat(owner, "/", site->after, NULL);
    }
    return NULL;
}

/* ---- Worth trying ---- */

static void candidate_clear(gpointer candidate)
{
    g_free(((Candidate *)candidate)->point);
}

static GArray *candidates_new(void)
{
    GArray *candidates = g_array_new(false, false, sizeof(Candidate));
    g_array_set_clear_func(candidates, candidate_clear);
    return candidates;
}

static void add_sites(GArray *candidates, const CodeFile *file, const char *owner, Landmark last)
{
    const GArray *sites = code_file_sites(file, owner);
    g_autoptr(GHashTable) counts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint index = 0; can_be_spelt(owner) && index < sites->len; index++) {
        const CodeSite *site = &g_array_index(sites, CodeSite, index);
        const guint count = GPOINTER_TO_UINT(g_hash_table_lookup(counts, site->after)) + 1;
        g_hash_table_insert(counts, (gpointer)site->after, GUINT_TO_POINTER(count));
        if (site->landmark > last || !can_be_spelt(site->after))
            continue;
        const Candidate candidate = {g_strdup_printf("%s/%s/%u", owner, site->after, count),
                                     {file->fingerprint, site->address, false},
                                     site->landmark};
        g_array_append_val(candidates, candidate);
    }
}

GArray *catalog_neighbours(const Catalog *catalog, const char *point)
{
    GArray *neighbours = candidates_new();
    g_autoptr(GArray) places = catalog_resolve(catalog, point, NULL);
    if (!places || !strpbrk(point, "/+"))
        return neighbours;
    const TrapPlace *place = &g_array_index(places, TrapPlace, 0);
    const CodeFile *file = g_ptr_array_index(catalog->files, file_number(catalog, place));
    g_autoptr(GArray) all = candidates_new();
    add_sites(all, file, code_file_owner(file, place->offset), LANDMARK_AFTER_BRANCH);
    const char *slash = strrchr(point, '/');
    for (guint index = 0; index < all->len; index++) {
        Candidate *other = &g_array_index(all, Candidate, index);
        if (slash && strncmp(other->point, point, (gsize)(slash - point) + 1) != 0)
            continue;
        g_array_append_val(neighbours, *other);
        other->point = NULL;
    }
    return neighbours;
}

static void add_landmarks(GArray *candidates, const CodeFile *file, Landmark last)
{
    g_autoptr(GHashTable) owners = g_hash_table_new(NULL, NULL);
    add_sites(candidates, file, file->name, last);
    for (guint index = 0; index < file->functions->len; index++) {
        const Function *function = &g_array_index(file->functions, Function, index);
        /* That leaves out aliases, and the C runtime's functions, which have no size. */
        if (function != code_file_function_below(file, function->start) || function->size == 0)
            continue;
        if (last >= LANDMARK_FUNCTION && can_be_spelt(function->name)) {
            const Candidate candidate = {g_strdup(function->name),
                                         {file->fingerprint, function->start, false},
                                         LANDMARK_FUNCTION};
            g_array_append_val(candidates, candidate);
        }
        const char *owner = code_file_owner(file, function->start);
        if (g_hash_table_add(owners, (gpointer)owner))
            add_sites(candidates, file, owner, last);
    }
}

static int by_promise(gconstpointer first, gconstpointer second)
{
    return (int)((const Candidate *)first)->landmark - (int)((const Candidate *)second)->landmark;
}

GArray *catalog_candidates(const Catalog *catalog, Landmark last, guint most)
{
    /* nginx never takes back a dead worker's ngx_rwlock, so a kill inside one would only show that,
     * at every upstream with a zone. A module's own use of one is met after its call. */
    static const char *const locks[] = {"ngx_shmtx_lock:ret", "ngx_shmtx_trylock:ret",
                                        "ngx_shmtx_unlock"};
    GArray *candidates = candidates_new();
    for (guint index = 0; index < catalog->module_count; index++)
        add_landmarks(candidates, g_ptr_array_index(catalog->files, index), last);
    g_array_sort(candidates, by_promise);
    g_array_set_size(candidates, MIN(candidates->len, most - (guint)G_N_ELEMENTS(locks)));

    for (gsize index = 0; index < G_N_ELEMENTS(locks); index++) {
        g_autoptr(GArray) places = catalog_resolve(catalog, locks[index], NULL);
        if (!places)
            continue;
        const Candidate candidate = {g_strdup(locks[index]), g_array_index(places, TrapPlace, 0),
                                     LANDMARK_AFTER_ATOMIC};
        g_array_append_val(candidates, candidate);
    }
    return candidates;
}

void catalog_offer(const Catalog *catalog, Surface *surface)
{
    if (!(surface->kinds & (KIND_CRASHPOINTS | KIND_BIT(STEP_FAILALLOC))))
        return;
    /* This also decodes the modules once for all runs, which name the allocations that they fail.
     */
    g_autoptr(GArray) candidates = catalog_candidates(catalog, LANDMARK_FUNCTION, OFFERED_LIMIT);
    for (guint index = 0; (surface->kinds & KIND_CRASHPOINTS) && index < candidates->len; index++)
        g_ptr_array_add(surface->points,
                        g_strdup(g_array_index(candidates, Candidate, index).point));
}

/* Chooses the modules and their marks, and keeps count. */
#include "fuzz/exec/module_study.h"

#include "fuzz/exec/shared.h"
#include "prober/config/stock.h"
#include "prober/target/plans.h"

#include <string.h>

static bool is_under_test(const Target *target, const char *path)
{
    const char *const *given = (const char *const *)target->options->modules;
    const Program *program = g_hash_table_lookup(target->machine->programs, path);
    g_autoptr(GList) names = g_hash_table_get_keys(program->directives);
    guint stock = 0;
    for (const GList *name = names; name; name = name->next)
        stock += is_stock_directive(name->data);
    return (given && g_strv_contains(given, path)) ||
           2 * stock <= g_hash_table_size(program->directives);
}

static bool has_foreign_directive(const Program *program)
{
    g_autoptr(GList) names = g_hash_table_get_keys(program->directives);
    for (const GList *name = names; name; name = name->next)
        if (!is_stock_directive(name->data))
            return true;
    return false;
}

static void add_file(ModuleStudy *study, const char *path, bool binary)
{
    Image *image = image_open(path);
    if (!image)
        return;
    const guint before = study->modules->len;
    ModuleCode *module = binary ? NULL : module_read_file(image);
    if (module)
        g_ptr_array_add(study->modules, module);
    if (binary)
        module_read_built_in(image, study->modules);
    if (study->modules->len > before)
        g_ptr_array_add(study->images, image);
    else
        image_free(image);
}

static void list_commands(ModuleStudy *study)
{
    for (guint index = 0; index < study->modules->len; index++) {
        ModuleFacts *facts = ((const ModuleCode *)study->modules->pdata[index])->facts;
        g_ptr_array_add(study->facts, facts);
        g_ptr_array_extend(study->commands, facts->commands, NULL, NULL);
    }
    for (guint index = 0; index < study->commands->len; index++) {
        const char *name = ((const ModuleCommand *)study->commands->pdata[index])->name;
        if (!g_hash_table_contains(study->by_name, name))
            g_hash_table_insert(study->by_name, (gpointer)name,
                                g_array_new(false, false, sizeof(guint)));
        g_array_append_val(g_hash_table_lookup(study->by_name, name), index);
    }
    study->used = shared_new(study->commands->len + 1);
}

static int by_offset(const void *first, const void *second)
{
    return (*(const guint32 *)first > *(const guint32 *)second) -
           (*(const guint32 *)first < *(const guint32 *)second);
}

/* Every function gets a mark, and its blocks do while there is room to spare. */
static void mark_image(ModuleStudy *study, const Image *image, guint *spare)
{
    AgentMarks *marks = study->marks;
    const guint first = marks->count;
    for (guint index = 0; index < image->functions->len; index++) {
        const ImageFunction *function = &g_array_index(image->functions, ImageFunction, index);
        if (!function->decoded)
            continue;
        if (marks->count == AGENT_MARKS || marks->file_count == AGENT_MARKED_FILES) {
            study->unmarked++;
            continue;
        }
        marks->offsets[marks->count++] = (guint32)function->start;
        for (guint block = 0; block<function->blocks->len && * spare> 0; block++, --*spare)
            marks->offsets[marks->count++] =
                (guint32)g_array_index(function->blocks, guint64, block);
    }
    if (marks->count == first)
        return;
    marks->files[marks->file_count].fingerprint = image->code->fingerprint;
    marks->files[marks->file_count].first = first;
    marks->files[marks->file_count++].count = marks->count - first;
}

static void choose_marks(ModuleStudy *study)
{
    guint functions = 0;
    for (guint index = 0; index < study->images->len; index++) {
        const GArray *all = ((const Image *)study->images->pdata[index])->functions;
        for (guint next = 0; next < all->len; next++)
            functions += g_array_index(all, ImageFunction, next).decoded;
    }
    guint spare = AGENT_MARKS - MIN(functions, AGENT_MARKS);
    study->marks = shared_new(sizeof(AgentMarks));
    for (guint index = 0; index < study->images->len; index++)
        mark_image(study, study->images->pdata[index], &spare);
}

ModuleStudy *module_study_new(const Target *target)
{
    ModuleStudy *study = g_new(ModuleStudy, 1);
    *study = (ModuleStudy){g_ptr_array_new_with_free_func((GDestroyNotify)image_free),
                           g_ptr_array_new_with_free_func((GDestroyNotify)module_code_free),
                           g_ptr_array_new(), g_ptr_array_new(),
                           .by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL,
                                                            (GDestroyNotify)g_array_unref)};
    /* One that builds on another comes after it, and is the one that the user cares about. */
    for (guint index = target->modules->len; index-- > 0;)
        if (is_under_test(target, target->modules->pdata[index]))
            add_file(study, target->modules->pdata[index], false);
    if (has_foreign_directive(target->machine->nginx))
        add_file(study, target->binary.path, true);
    list_commands(study);
    choose_marks(study);
    if (study->modules->len == 0)
        g_clear_pointer(&study, module_study_free);
    return study;
}

void module_study_free(ModuleStudy *study)
{
    shared_free(study->marks, sizeof(AgentMarks));
    shared_free(study->used, study->commands->len + 1);
    g_hash_table_unref(study->by_name);
    g_ptr_array_unref(study->commands);
    g_ptr_array_unref(study->facts);
    g_ptr_array_unref(study->modules);
    g_ptr_array_unref(study->images);
    g_free(study);
}

/* `listen` in an rtmp block is not the `listen` of http. */
static bool is_in_its_section(const ModuleCommand *command, const Directive *directive)
{
    if (command->family == FAMILY_CORE)
        return true;
    if (command->family == FAMILY_HTTP || command->family == FAMILY_STREAM)
        return directive->section ==
               (command->family == FAMILY_HTTP ? SECTION_HTTP : SECTION_STREAM);
    return directive->section != SECTION_HTTP && directive->section != SECTION_STREAM;
}

void module_study_note_config(const ModuleStudy *study, const Config *config)
{
    GHashTableIter each;
    const char *name = NULL;
    const GArray *indices = NULL;
    g_hash_table_iter_init(&each, study->by_name);
    while (g_hash_table_iter_next(&each, (gpointer *)&name, (gpointer *)&indices)) {
        const GPtrArray *found = config_named(config->text->tree, name);
        for (guint next = 0; next < indices->len; next++) {
            const guint index = g_array_index(indices, guint, next);
            for (guint use = 0; use < found->len && !study->used[index]; use++)
                if (is_in_its_section(study->commands->pdata[index], found->pdata[use]))
                    study->used[index] = true;
        }
    }
}

guint module_study_note_marks(const ModuleStudy *study, const AgentMarks *marks)
{
    guint fresh = 0;
    for (guint index = 0; marks->hits > 0 && index < study->marks->count; index++)
        fresh += marks->reached[index] && !atomic_exchange(&study->marks->reached[index], true);
    return fresh;
}

/* NULL if the function has no mark. */
static const guint32 *mark_of(const AgentMarks *marks, const Image *image, guint32 offset)
{
    for (guint file = 0; file < marks->file_count; file++)
        if (marks->files[file].fingerprint == image->code->fingerprint)
            return bsearch(&offset, marks->offsets + marks->files[file].first,
                           marks->files[file].count, sizeof offset, by_offset);
    return NULL;
}

/* In a stripped file, a message that a function logs tells its author which it is. NULL for a part
 * that the compiler has split off. */
static char *name_of(const Image *image, const ImageFunction *function)
{
    const Function *symbol = code_file_function_below(image->code, function->start);
    if (symbol && symbol->start == function->start)
        return strstr(symbol->name, ".cold") ? NULL : g_strdup(symbol->name);
    if (function->message)
        return g_strdup_printf("0x%" G_GINT64_MODIFIER "x (\"%.48s\")", function->start,
                               function->message);
    return g_strdup_printf("0x%" G_GINT64_MODIFIER "x", function->start);
}

static void count_functions(const ModuleStudy *study, const ModuleCode *module, ModuleShare *share)
{
    for (guint index = 0; index < module->functions->len; index++) {
        const ImageFunction *function = module->functions->pdata[index];
        const guint32 *mark = mark_of(study->marks, module->image, (guint32)function->start);
        g_autofree char *name = mark ? name_of(module->image, function) : NULL;
        share->total += name != NULL;
        if (name && !study->marks->reached[mark - study->marks->offsets])
            g_ptr_array_add(share->missed, g_steal_pointer(&name));
    }
}

void module_study_summarize(const ModuleStudy *study, GPtrArray *summaries)
{
    for (guint index = 0, command = 0; index < study->modules->len; index++) {
        const ModuleCode *module = study->modules->pdata[index];
        const GPtrArray *commands = module->facts->commands;
        g_autoptr(ModuleSummary) summary = module_summary_new(module->facts->name);
        summary->directives.total = commands->len;
        for (guint next = 0; next < commands->len; next++)
            if (!study->used[command++])
                g_ptr_array_add(summary->directives.missed,
                                g_strdup(((const ModuleCommand *)commands->pdata[next])->name));
        count_functions(study, module, &summary->functions);
        module_summaries_add(summaries, summary);
    }
}

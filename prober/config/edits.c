/* Line-preserving edits of config files. */
#include "prober/config/edits.h"

#include <string.h>

/* What happens at one offset: text goes in, and then the directive that starts there changes. */
typedef struct {
    GPtrArray *added; /* of char * */
    const Directive *changed;
    GPtrArray *arguments; /* of char *, with NULL for those dropped */
    bool removed;
} Edit;

struct Edits {
    GHashTable *files; /* ConfigFile -> GTree of offset -> Edit */
};

typedef struct {
    GString *output;
    const char *text;
    gsize done;
} Rendering;

static void edit_free(Edit *edit)
{
    g_ptr_array_unref(edit->added);
    g_ptr_array_unref(edit->arguments);
    g_free(edit);
}

Edits *edits_new(void)
{
    Edits *edits = g_new0(Edits, 1);
    edits->files = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_tree_unref);
    return edits;
}

void edits_free(Edits *edits)
{
    if (!edits)
        return;
    g_hash_table_unref(edits->files);
    g_free(edits);
}

static int compare_offsets(gconstpointer first, gconstpointer second, G_GNUC_UNUSED gpointer data)
{
    const gsize left = GPOINTER_TO_SIZE(first);
    const gsize right = GPOINTER_TO_SIZE(second);
    return (left > right) - (left < right);
}

static Edit *edit_at(Edits *edits, const ConfigFile *file, gsize offset)
{
    GTree *places = g_hash_table_lookup(edits->files, file);
    if (!places) {
        places = g_tree_new_full(compare_offsets, NULL, NULL, (GDestroyNotify)edit_free);
        g_hash_table_insert(edits->files, (gpointer)file, places);
    }
    Edit *edit = g_tree_lookup(places, GSIZE_TO_POINTER(offset));
    if (!edit) {
        edit = g_new0(Edit, 1);
        edit->added = g_ptr_array_new_with_free_func(g_free);
        edit->arguments = g_ptr_array_new_with_free_func(g_free);
        g_tree_insert(places, GSIZE_TO_POINTER(offset), edit);
    }
    return edit;
}

static Edit *change(Edits *edits, const Directive *directive)
{
    Edit *edit = edit_at(edits, directive->file, directive->start);
    for (guint i = 0; !edit->changed && i <= directive->count; i++)
        g_ptr_array_add(edit->arguments, g_strdup(directive->arguments[i]));
    edit->changed = directive;
    return edit;
}

void edits_set_argument(Edits *edits, const Directive *directive, guint index, const char *value)
{
    g_return_if_fail(index <= directive->count);
    GPtrArray *arguments = change(edits, directive)->arguments;
    g_free(arguments->pdata[index]);
    arguments->pdata[index] = g_strdup(value);
}

void edits_remove(Edits *edits, const Directive *directive)
{
    change(edits, directive)->removed = true;
}

static void add(Edits *edits, const ConfigFile *file, gsize offset, const char *text)
{
    GPtrArray *added = edit_at(edits, file, offset)->added;
    if (!g_ptr_array_find_with_equal_func(added, text, g_str_equal, NULL))
        g_ptr_array_add(added, g_strdup(text));
}

void edits_add_after(Edits *edits, const Directive *directive, const char *text)
{
    add(edits, directive->file, directive->end, text);
}

void edits_add_first(Edits *edits, const Directive *block, const char *text)
{
    add(edits, block->file, block->end, text);
}

void edits_add_last(Edits *edits, const Directive *block, const char *text)
{
    /* The main file may end in a comment with no newline. */
    if (!block->parent)
        add(edits, block->file, block->close, "\n");
    add(edits, block->file, block->close, text);
}

static void append_quoted(GString *output, const char *value)
{
    static const char meant[] = "\"\\\r\n";
    static const char written[] = "\"\\rn";
    g_string_append(output, " \"");
    for (; *value; value++) {
        const char *special = strchr(meant, *value);
        if (special)
            g_string_append_c(output, '\\');
        g_string_append_c(output, special ? written[special - meant] : *value);
    }
    g_string_append_c(output, '"');
}

char *directive_text(const char *name, const char *value)
{
    GString *text = g_string_new(name);
    append_quoted(text, value);
    return g_string_free(g_string_append_c(text, ';'), false);
}

/* nginx reports the line on which a directive ends, so its newlines go in front. */
static void render_directive(Rendering *rendering, const Edit *edit)
{
    const Directive *directive = edit->changed;
    for (gsize i = directive->start; i < directive->end; i++)
        if (rendering->text[i] == '\n')
            g_string_append_c(rendering->output, '\n');
    rendering->done = directive->end;
    if (edit->removed)
        return;
    g_string_append(rendering->output, directive->name);
    for (guint i = 0; i < edit->arguments->len; i++)
        if (edit->arguments->pdata[i])
            append_quoted(rendering->output, edit->arguments->pdata[i]);
    g_string_append_c(rendering->output, rendering->text[directive->end - 1]);
}

static void copy_until(Rendering *rendering, gsize offset)
{
    if (offset <= rendering->done)
        return;
    g_string_append_len(rendering->output, rendering->text + rendering->done,
                        (gssize)(offset - rendering->done));
    rendering->done = offset;
}

GBytes *edits_render(const Edits *edits, const ConfigFile *file)
{
    GTree *places = g_hash_table_lookup(edits->files, file);
    if (!places)
        return NULL;
    gsize length = 0;
    Rendering rendering = {g_string_new(NULL), g_bytes_get_data(file->content, &length), 0};
    for (GTreeNode *node = g_tree_node_first(places); node; node = g_tree_node_next(node)) {
        const Edit *edit = g_tree_node_value(node);
        copy_until(&rendering, GPOINTER_TO_SIZE(g_tree_node_key(node)));
        for (guint i = 0; i < edit->added->len; i++)
            g_string_append_printf(rendering.output, " %s ", (const char *)edit->added->pdata[i]);
        if (edit->changed)
            render_directive(&rendering, edit);
    }
    copy_until(&rendering, length);
    return g_string_free_to_bytes(rendering.output);
}

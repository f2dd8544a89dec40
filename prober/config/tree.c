/* Looking things up in a parsed config. */
#include "prober/config/tree.h"

#include <string.h>

void config_tree_free(ConfigTree *tree)
{
    if (!tree)
        return;
    g_ptr_array_unref(tree->files);
    g_ptr_array_unref(tree->directives);
    g_hash_table_unref(tree->by_name);
    g_ptr_array_unref(tree->nodes);
    g_string_chunk_free(tree->strings);
    g_free(tree->problem);
    g_free(tree);
}

const GPtrArray *config_named(const ConfigTree *tree, const char *name)
{
    static const GPtrArray none;
    const GPtrArray *found = g_hash_table_lookup(tree->by_name, name);
    return found ? found : &none;
}

bool directive_is(const Directive *directive, const char *name)
{
    return strcmp(directive->name, name) == 0;
}

const char *directive_argument(const Directive *directive, guint index)
{
    return index < directive->count ? directive->arguments[index] : "";
}

bool directive_has_argument(const Directive *directive, const char *argument)
{
    return g_strv_contains(directive->arguments, argument);
}

const char *directive_option(const Directive *directive, const char *prefix)
{
    for (guint i = 0; i < directive->count; i++)
        if (g_str_has_prefix(directive->arguments[i], prefix))
            return directive->arguments[i] + strlen(prefix);
    return NULL;
}

const Directive *block_find(const Directive *block, const char *name)
{
    if (block->index)
        return g_hash_table_lookup(block->index, name);
    for (guint i = 0; block->children && i < block->children->len; i++)
        if (directive_is(block->children->pdata[i], name))
            return block->children->pdata[i];
    return NULL;
}

const Directive *block_inherit(const Directive *block, const char *name)
{
    for (; block; block = block->parent) {
        const Directive *found = block_find(block, name);
        if (found)
            return found;
    }
    return NULL;
}

bool block_enables(const Directive *block, const char *name)
{
    const Directive *flag = block_inherit(block, name);
    return flag && g_ascii_strcasecmp(directive_argument(flag, 0), "on") == 0;
}

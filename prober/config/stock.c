/* The names of nginx's own directives. */
#include "prober/config/stock.h"

#include "prober/config/stock-stamp.h"
#include "prober/embed.h"

EMBED_FILE(stock_names, "prober/config/stock.txt")

bool is_stock_directive(const char *name)
{
    static GHashTable *names;
    if (!names) {
        g_autoptr(GBytes) text = stock_names();
        g_auto(GStrv) lines = g_strsplit(g_bytes_get_data(text, NULL), "\n", -1);
        names = g_hash_table_new(g_str_hash, g_str_equal);
        for (char **line = lines; *line; line++) {
            g_autofree char **words = **line == '#' ? NULL : g_strsplit(*line, " ", -1);
            for (char **word = words; word && *word; word++)
                g_hash_table_add(names, *word);
        }
    }
    return g_hash_table_contains(names, name);
}

bool config_uses_modules(const ConfigTree *tree)
{
    for (guint i = 0; i < tree->directives->len; i++) {
        const Directive *directive = tree->directives->pdata[i];
        if (!is_stock_directive(directive->name))
            return true;
    }
    return false;
}

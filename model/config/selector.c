/* Writes and follows selectors. Their words are quoted as a config's are. */
#include "model/config/selector.h"

#include "model/config/lexer.h"
#include "model/config/print.h"

#include <string.h>

/* A selector as words: the name, the labels, and which of the matches is meant. */
typedef struct {
    GPtrArray *words;
    guint ordinal;
} Selector;

static void selector_clear(Selector *selector)
{
    g_clear_pointer(&selector->words, g_ptr_array_unref);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Selector, selector_clear)

static char *digest(const Directive *directive, guint count)
{
    guint32 hash = 0;
    for (guint i = 0; i < MIN(count, directive->count); i++)
        hash = (hash + g_str_hash(directive->arguments[i])) * 2654435761U;
    return g_strdup_printf("%%%04x", hash >> 16);
}

static bool is_server_block(const Directive *directive)
{
    return directive->children && directive_is(directive, "server");
}

static bool server_has(const Directive *server, const char *label)
{
    for (guint i = 0; i < server->children->len; i++) {
        const Directive *child = server->children->pdata[i];
        if (directive_is(child, "server_name")
                ? directive_has_argument(child, label)
                : directive_is(child, "listen") && g_str_equal(directive_argument(child, 0), label))
            return true;
    }
    return false;
}

/* A module goes by its file's name, since machines keep modules in different folders. */
static const char *label_at(const Directive *directive, guint index)
{
    const char *argument = directive_argument(directive, index);
    const bool module = directive_is(directive, "load_module");
    const char *slash = module ? strrchr(argument, '/') : NULL;
    return slash ? slash + 1 : argument;
}

static bool has_label(const Directive *directive, guint index, const char *label)
{
    if (is_server_block(directive))
        return server_has(directive, label);
    if (g_str_equal(label, directive_argument(directive, index)) ||
        (directive->section == SECTION_MAIN && g_str_equal(label, label_at(directive, index))))
        return true;
    g_autofree char *of_first = *label == '%' ? digest(directive, 1) : NULL;
    g_autofree char *of_all = *label == '%' ? digest(directive, G_MAXUINT) : NULL;
    return of_first && (g_str_equal(label, of_first) || g_str_equal(label, of_all));
}

/* Neighbours differ most often in their last label. */
static bool matches(const Selector *selector, const Directive *directive)
{
    if (!directive_is(directive, selector->words->pdata[0]))
        return false;
    for (guint i = selector->words->len; i-- > 1;)
        if (!has_label(directive, i - 1, selector->words->pdata[i]))
            return false;
    return true;
}

/* Children among which are all that match. A block may have tens of thousands of locations. */
static const GPtrArray *candidates(const Directive *block, const Selector *selector)
{
    const GPtrArray *words = selector->words;
    const char *last = words->len > 1 ? words->pdata[words->len - 1] : "";
    const bool indexed =
        block->locations && *last && *last != '%' && g_str_equal(words->pdata[0], "location");
    const GPtrArray *same = indexed ? g_hash_table_lookup(block->locations, last) : NULL;
    return same ? same : block->children;
}

static const Directive *find(const Directive *block, const Selector *selector)
{
    const GPtrArray *children = candidates(block, selector);
    guint left = selector->ordinal;
    for (guint i = 0; children && selector->words->len && i < children->len; i++)
        if (matches(selector, children->pdata[i]) && --left == 0)
            return children->pdata[i];
    return NULL;
}

/* Sets the ordinal that leads to the directive. Returns whether nothing else matches. */
static bool count_matches(Selector *selector, const Directive *directive)
{
    const GPtrArray *siblings = candidates(directive->parent, selector);
    guint count = 0;
    for (guint i = 0; i < siblings->len; i++) {
        count += matches(selector, siblings->pdata[i]);
        if (siblings->pdata[i] == directive)
            selector->ordinal = count;
    }
    return count == 1;
}

static void label_server(Selector *selector, const Directive *server)
{
    static const char *const telling[] = {"server_name", "listen"};
    for (gsize i = 0; i < G_N_ELEMENTS(telling); i++) {
        const Directive *child = block_find(server, telling[i]);
        if (!child || !*directive_argument(child, 0))
            continue;
        g_ptr_array_add(selector->words, g_strdup(child->arguments[0]));
        if (count_matches(selector, server))
            return;
    }
}

static void label_by_digest(Selector *selector, const Directive *directive)
{
    if (directive->count == 0 || count_matches(selector, directive))
        return;
    g_ptr_array_add(selector->words, digest(directive, 1));
    if (count_matches(selector, directive))
        return;
    g_free(selector->words->pdata[1]);
    selector->words->pdata[1] = digest(directive, G_MAXUINT);
}

/* How many arguments are the directive's name in a report, and so are no secret. */
static guint naming_arguments(const Directive *directive)
{
    static const char *const named[] = {"upstream", "listen", "load_module", NULL};
    if (directive_is(directive, "location"))
        return directive->count;
    return g_strv_contains(named, directive->name) ? 1 : 0;
}

char *selector_of(const Directive *directive)
{
    g_auto(Selector) selector = {g_ptr_array_new_with_free_func(g_free), 1};
    g_ptr_array_add(selector.words, g_strdup(directive->name));
    for (guint i = 0; i < naming_arguments(directive); i++)
        g_ptr_array_add(selector.words, g_strdup(label_at(directive, i)));
    if (is_server_block(directive))
        label_server(&selector, directive);
    else if (selector.words->len == 1)
        label_by_digest(&selector, directive);

    GString *text = g_string_new(NULL);
    for (guint i = 0; i < selector.words->len; i++)
        config_append_word(g_string_append(text, i ? " " : ""), selector.words->pdata[i]);
    if (!count_matches(&selector, directive) || text->str[text->len - 1] == ']')
        g_string_append_printf(text, " [%u]", selector.ordinal);
    return g_string_free(text, false);
}

char *selector_path_of(const Directive *block)
{
    if (!block->parent)
        return NULL;
    g_autofree char *outer = selector_path_of(block->parent);
    g_autofree char *own = selector_of(block);
    return outer ? g_strconcat(outer, " > ", own, NULL) : g_steal_pointer(&own);
}

static void take_ordinal(Selector *selector)
{
    const guint count = selector->words->len;
    const char *last = count > 1 ? selector->words->pdata[count - 1] : "";
    char *end = NULL;
    const guint64 number = *last == '[' ? g_ascii_strtoull(last + 1, &end, 10) : 0;
    if (number == 0 || number > G_MAXUINT || !g_str_equal(end, "]"))
        return;
    selector->ordinal = (guint)number;
    g_ptr_array_set_size(selector->words, (gint)count - 1);
}

/* Follows selectors from a block inwards. The lexer ends a word only at a blank, so one is added.
 */
static const Directive *follow(const Directive *found, const char *path)
{
    g_autofree char *text = g_strconcat(path, " ", NULL);
    g_autoptr(GString) word = g_string_new(NULL);
    Lexer lexer = {.text = text, .length = strlen(text)};
    for (Token token = TOKEN_WORD; found && token == TOKEN_WORD;) {
        g_auto(Selector) selector = {g_ptr_array_new_with_free_func(g_free), 1};
        while ((token = lexer_next(&lexer, word)) == TOKEN_WORD && !g_str_equal(word->str, ">"))
            g_ptr_array_add(selector.words, g_strdup(word->str));
        take_ordinal(&selector);
        found = token == TOKEN_WORD || token == TOKEN_END ? find(found, &selector) : NULL;
    }
    return found;
}

const Directive *selector_find(const Directive *block, const char *selector)
{
    return follow(block, selector);
}

const Directive *selector_find_block(const ConfigTree *tree, const char *path)
{
    const Directive *block = path ? follow(tree->root, path) : tree->root;
    return block && block->children ? block : NULL;
}

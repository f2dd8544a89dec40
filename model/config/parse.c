/* Builds the tree of directives from a config and the files that it includes. */
#include "model/config/lexer.h"
#include "model/config/print.h"
#include "model/error.h"

#include <string.h>

enum { DEPTH_LIMIT = 100, DIRECTIVE_LIMIT = 2000000, INDEX_FROM = 16 };

typedef struct {
    ConfigTree *tree;
    const ConfigSource *source;
    const Edits *edits; /* of the tree that this one is made from, or NULL */
    GString *word;
    guint depth;
    guint count;
    GError **error;
} ConfigParser;

/* One reading of one file. */
typedef struct Cursor Cursor;
struct Cursor {
    const ConfigFile *file;
    Lexer lexer;
    const Directive *block; /* that it is read into, on its first reading */
    const Cursor *includer;
};

static bool parse_block(ConfigParser *parser, Cursor *cursor, Directive *block, Token last);

static void file_free(ConfigFile *file)
{
    g_free(file->path);
    g_bytes_unref(file->content);
    g_ptr_array_unref(file->outermost);
    g_free(file);
}

static void directive_free(Directive *directive)
{
    g_free((gpointer)directive->arguments);
    g_clear_pointer(&directive->children, g_ptr_array_unref);
    g_clear_pointer(&directive->index, g_hash_table_unref);
    g_clear_pointer(&directive->locations, g_hash_table_unref);
    g_free(directive);
}

void config_tree_free(ConfigTree *tree)
{
    directive_free(tree->root);
    g_ptr_array_unref(tree->files);
    g_ptr_array_unref(tree->directives);
    g_hash_table_unref(tree->by_name);
    g_hash_table_unref(tree->by_path);
    g_hash_table_unref(tree->includes);
    g_string_chunk_free(tree->strings);
    g_free(tree->problem);
    g_free(tree);
}

/* A file that the old tree has is printed with its edits. Any other has `content`. */
static ConfigFile *add_file(ConfigParser *parser, const char *path, GBytes *content)
{
    const Edits *edits = parser->edits;
    const ConfigFile *old = edits ? g_hash_table_lookup(edits->tree->by_path, path) : NULL;
    if (!old && !content)
        return NULL;
    ConfigFile *file = g_new(ConfigFile, 1);
    *file = (ConfigFile){g_strdup(path), old ? config_print_file(edits, old) : g_bytes_ref(content),
                         g_ptr_array_new(),
                         old && (old->edited || g_hash_table_contains(edits->files, old))};
    g_ptr_array_add(parser->tree->files, file);
    g_hash_table_insert(parser->tree->by_path, file->path, file);
    return file;
}

static bool stop(ConfigParser *parser, const Cursor *cursor, const char *problem)
{
    parser->tree->problem =
        g_strdup_printf("%s in %s:%u", problem, cursor->file->path, cursor->lexer.line);
    return false;
}

static bool stop_at_token(ConfigParser *parser, const Cursor *cursor, Token token,
                          bool in_directive)
{
    if (token == TOKEN_END && !in_directive)
        return stop(parser, cursor, "unexpected end of file, expecting \"}\"");
    if (token == TOKEN_END || token == TOKEN_CUT)
        return stop(parser, cursor, "unexpected end of file, expecting \";\" or \"}\"");
    g_autofree char *problem =
        g_strdup_printf("unexpected \"%c\"", cursor->lexer.text[cursor->lexer.token_start]);
    return stop(parser, cursor, problem);
}

/* Top-level blocks of other modules, such as rtmp, hold servers. Deeper ones may hold anything. */
static bool holds_entries(const Directive *block)
{
    static const char *const structural[] = {"server",   "location",     "if",
                                             "upstream", "limit_except", NULL};
    return block->entry ||
           (block->section != SECTION_MAIN && !g_strv_contains(structural, block->name));
}

static Section section_inside(const Directive *block)
{
    if (!block->parent || block->parent->parent)
        return block->section;
    if (directive_is(block, "http"))
        return SECTION_HTTP;
    return directive_is(block, "stream") ? SECTION_STREAM : SECTION_OTHER;
}

static void index_location(Directive *block, Directive *location)
{
    for (guint i = 0; i < location->count; i++) {
        GPtrArray *same = g_hash_table_lookup(block->locations, location->arguments[i]);
        if (!same)
            g_hash_table_insert(block->locations, (gpointer)location->arguments[i],
                                same = g_ptr_array_sized_new(1));
        if (same->len == 0 || same->pdata[same->len - 1] != location)
            g_ptr_array_add(same, location);
    }
}

static void index_children(Directive *block)
{
    if (block->children->len < INDEX_FROM)
        return;
    block->index = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = block->children->len; i-- > 0;) {
        Directive *child = block->children->pdata[i];
        g_hash_table_insert(block->index, (gpointer)child->name, child);
    }
    block->locations =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    for (guint i = 0; i < block->children->len; i++) {
        if (directive_is(block->children->pdata[i], "location"))
            index_location(block, block->children->pdata[i]);
    }
}

static Directive *attach(ConfigTree *tree, Directive *block, const Directive *parsed)
{
    Directive *directive = g_memdup2(parsed, sizeof *parsed);
    directive->parent = block;
    directive->section = section_inside(block);
    directive->entry = holds_entries(block) && !directive_is(directive, "include");
    g_ptr_array_add(block->children, directive);
    if (directive->entry)
        return directive;
    g_ptr_array_add(tree->directives, directive);
    GPtrArray *same = g_hash_table_lookup(tree->by_name, directive->name);
    if (!same) {
        same = g_ptr_array_new();
        g_hash_table_insert(tree->by_name, (gpointer)directive->name, same);
    }
    g_ptr_array_add(same, directive);
    return directive;
}

static bool parse_file(ConfigParser *parser, const Cursor *includer, const ConfigFile *file,
                       Directive *block)
{
    Cursor cursor = {file, {.line = 1}, file->outermost->len ? NULL : block, includer};
    cursor.lexer.text = g_bytes_get_data(file->content, &cursor.lexer.length);
    return parse_block(parser, &cursor, block, TOKEN_END);
}

static bool include_file(ConfigParser *parser, const Cursor *cursor, Directive *block,
                         const char *path)
{
    ConfigFile *file = g_hash_table_lookup(parser->tree->by_path, path);
    const Cursor *open = cursor;
    while (open->file != file && open->includer)
        open = open->includer;
    if (open->file == file)
        return fail(parser->error, ERROR_INPUT, "%s:%u: include loop: %s is already being read",
                    cursor->file->path, cursor->lexer.line, path);
    file = file ? file : add_file(parser, path, NULL);
    if (!file && parser->source) {
        g_autoptr(GError) cause = NULL;
        g_autoptr(GBytes) content = parser->source->read(parser->source, path, &cause);
        if (!content)
            return stop(parser, cursor, cause->message);
        file = add_file(parser, path, content);
    }
    return !file || parse_file(parser, cursor, file, block);
}

/* The answer also holds for an edit that writes the located path in place of the argument. */
static void ask_source(const ConfigSource *source, const char *argument, GHashTable *includes)
{
    g_autofree char *located = source->locate(source, argument);
    const bool is_pattern = strpbrk(located, "*?[") != NULL;
    g_auto(GStrv) paths =
        is_pattern ? source->expand(source, located) : g_strdupv((char *[]){located, NULL});
    g_autoptr(GStrvBuilder) builder = g_strv_builder_new();
    g_strv_builder_add(builder, located);
    for (char **path = paths; *path; path++)
        g_strv_builder_add(builder, *path);
    GStrv answer = g_strv_builder_end(builder);
    g_hash_table_insert(includes, g_strdup(argument), answer);
    if (!g_hash_table_contains(includes, located))
        g_hash_table_insert(includes, g_strdup(located), g_strdupv(answer));
}

static bool follow_include(ConfigParser *parser, const Cursor *cursor, Directive *include)
{
    GHashTable *includes = parser->tree->includes;
    if (parser->source && !g_hash_table_contains(includes, include->arguments[0]))
        ask_source(parser->source, include->arguments[0], includes);
    char *const *found = g_hash_table_lookup(includes, include->arguments[0]);
    include->located = found ? *found : NULL;
    while (found && *++found)
        if (!include_file(parser, cursor, include->parent, *found))
            return false;
    return true;
}

static bool parse_body(ConfigParser *parser, Cursor *cursor, Directive *directive)
{
    Lexer *lexer = &cursor->lexer;
    bool whole = false;
    if (g_str_has_suffix(directive->name, "_lua_block")) {
        whole = lexer_skip_lua(lexer) ||
                stop(parser, cursor, "unexpected end of file, expecting the end of the Lua code");
        if (whole)
            directive->script =
                g_string_chunk_insert_len(parser->tree->strings, lexer->text + directive->end,
                                          (gssize)(lexer->position - 1 - directive->end));
    } else {
        directive->children = g_ptr_array_new_with_free_func((GDestroyNotify)directive_free);
        whole = parse_block(parser, cursor, directive, TOKEN_CLOSE);
        index_children(directive);
    }
    if (whole)
        directive->close = lexer->position - 1;
    return whole;
}

/* The directive's name has just been read. */
static bool parse_directive(ConfigParser *parser, Cursor *cursor, Directive *block)
{
    Lexer *lexer = &cursor->lexer;
    GStringChunk *strings = parser->tree->strings;
    Directive parsed = {.name = g_string_chunk_insert_const(strings, parser->word->str),
                        .file = cursor->file,
                        .line = lexer->line,
                        .start = lexer->token_start};
    g_autoptr(GPtrArray) arguments = g_ptr_array_new();
    Token token;
    while ((token = lexer_next(lexer, parser->word)) == TOKEN_WORD)
        g_ptr_array_add(arguments, g_string_chunk_insert_const(strings, parser->word->str));
    if (token != TOKEN_SEMICOLON && token != TOKEN_OPEN)
        return stop_at_token(parser, cursor, token, true);
    if (++parser->count > DIRECTIVE_LIMIT)
        return fail(parser->error, ERROR_INPUT, "%s:%u: the config has over %d directives",
                    cursor->file->path, parsed.line, DIRECTIVE_LIMIT);
    parsed.end = lexer->position;
    parsed.close = parsed.end - 1;
    parsed.count = arguments->len;
    g_ptr_array_add(arguments, NULL);
    parsed.arguments = (const char **)g_ptr_array_steal(arguments, NULL);

    Directive *directive = attach(parser->tree, block, &parsed);
    if (block == cursor->block)
        g_ptr_array_add(cursor->file->outermost, directive);
    if (token == TOKEN_OPEN)
        return parse_body(parser, cursor, directive);
    if (directive_is(directive, "include") && directive->count == 1)
        return follow_include(parser, cursor, directive);
    return true;
}

static bool parse_block(ConfigParser *parser, Cursor *cursor, Directive *block, Token last)
{
    if (++parser->depth > DEPTH_LIMIT)
        return fail(parser->error, ERROR_INPUT, "%s:%u: blocks and includes nest over %d deep",
                    cursor->file->path, cursor->lexer.line, DEPTH_LIMIT);
    Token token;
    while ((token = lexer_next(&cursor->lexer, parser->word)) == TOKEN_WORD)
        if (!parse_directive(parser, cursor, block))
            return false;
    parser->depth--;
    return token == last || stop_at_token(parser, cursor, token, false);
}

static ConfigTree *parse(ConfigParser parser, const char *path, GBytes *content)
{
    g_autoptr(ConfigTree) tree = g_new0(ConfigTree, 1);
    g_autoptr(GString) word = g_string_new(NULL);
    parser.tree = tree;
    parser.word = word;
    tree->files = g_ptr_array_new_with_free_func((GDestroyNotify)file_free);
    tree->directives = g_ptr_array_new();
    tree->by_name =
        g_hash_table_new_full(g_str_hash, g_str_equal, NULL, (GDestroyNotify)g_ptr_array_unref);
    tree->by_path = g_hash_table_new(g_str_hash, g_str_equal);
    tree->includes = parser.edits ? g_hash_table_ref(parser.edits->tree->includes)
                                  : g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
                                                          (GDestroyNotify)g_strfreev);
    tree->strings = g_string_chunk_new(4096);
    ConfigFile *file = add_file(&parser, path, content);
    tree->root = g_new(Directive, 1);
    *tree->root =
        (Directive){.name = "",
                    .arguments = g_new0(const char *, 1),
                    .file = file,
                    .close = g_bytes_get_size(file->content),
                    .children = g_ptr_array_new_with_free_func((GDestroyNotify)directive_free)};
    g_ptr_array_add(file->outermost, tree->root);
    if (!parse_file(&parser, NULL, file, tree->root) && !tree->problem)
        return NULL;
    index_children(tree->root);
    return g_steal_pointer(&tree);
}

ConfigTree *config_parse(const char *path, GBytes *content, const ConfigSource *source,
                         GError **error)
{
    return parse((ConfigParser){.source = source, .error = error}, path, content);
}

ConfigTree *config_edited(const Edits *edits, const ConfigSource *source, GError **error)
{
    return parse((ConfigParser){.source = source, .edits = edits, .error = error},
                 edits->tree->root->file->path, NULL);
}

/* An nginx config as a tree of directives, with includes followed and positions kept. */
#pragma once

#include <glib.h>
#include <stdbool.h>

typedef struct {
    char *path; /* spelled as nginx will open it */
    GBytes *content;
    GPtrArray *outermost; /* its directives that are in no block of its own; or the root */
    bool edited;          /* it is not as its source gave it */
} ConfigFile;

/* The top-level block that a directive is in. */
typedef enum { SECTION_MAIN, SECTION_HTTP, SECTION_STREAM, SECTION_OTHER } Section;

typedef struct Directive Directive;
struct Directive {
    const char *name;
    const char **arguments; /* unquoted; NULL-terminated */
    guint count;
    const ConfigFile *file;
    guint line;
    gsize start; /* offset of the name */
    gsize end;   /* one past the `;` or `{` */
    gsize close; /* offset of a block's `}`, or else of the `;` */
    Section section;
    bool entry;          /* a row of a block such as `map` or `types`: data, not a directive */
    const char *script;  /* the body of a *_by_lua_block */
    const char *located; /* of an include: the path or pattern that was followed */
    Directive *parent;
    GPtrArray *children;   /* NULL unless it is a block; included directives follow their include */
    GHashTable *index;     /* name -> first child, in large blocks only */
    GHashTable *locations; /* likewise: argument -> GPtrArray of the locations with it, in order */
};

typedef struct {
    Directive *root;
    GPtrArray *files;      /* of ConfigFile; the main one is first */
    GPtrArray *directives; /* in the order in which nginx meets them; no entries but includes */
    /* Why reading stopped early, in nginx's words, or NULL. The tree holds what came before. */
    char *problem;
    GHashTable *by_name;
    GHashTable *by_path;  /* -> ConfigFile */
    GHashTable *includes; /* argument -> GStrv: what it stands for, then the files that match */
    GStringChunk *strings;
} ConfigTree;

/* Where included files come from. The caller of each function frees what it returns. */
typedef struct ConfigSource ConfigSource;
struct ConfigSource {
    /* The absolute path or pattern that an include's argument stands for. */
    char *(*locate)(const ConfigSource *source, const char *argument);
    GStrv (*expand)(const ConfigSource *source, const char *pattern);
    GBytes *(*read)(const ConfigSource *source, const char *path, GError **error);
};

/* Fails only on an include loop or a size beyond the limits; see `problem` for the rest. With no
 * source, includes are not followed. */
ConfigTree *config_parse(const char *path, GBytes *content, const ConfigSource *source,
                         GError **error);
void config_tree_free(ConfigTree *tree);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(ConfigTree, config_tree_free)

/* Every directive with this name, in order. Never NULL. */
const GPtrArray *config_named(const ConfigTree *tree, const char *name);

/* Whether they are one and the same text, as when a file is included twice. */
gboolean directive_same_place(const Directive *first, const Directive *second);
bool directive_is(const Directive *directive, const char *name);
/* Whether their names have the same first word, as those of one module mostly do. */
bool directive_same_family(const Directive *first, const Directive *second);
/* The argument, or "" if there are too few. */
const char *directive_argument(const Directive *directive, guint index);
bool directive_has_argument(const Directive *directive, const char *argument);
/* What follows `prefix` in the first argument that starts with it, or NULL. */
const char *directive_option(const Directive *directive, const char *prefix);
/* The block's first directive with this name, or NULL. */
const Directive *block_find(const Directive *block, const char *name);
/* The same, looking outwards through the enclosing blocks. */
const Directive *block_inherit(const Directive *block, const char *name);
/* The `server` that the directive is in, or else the root. */
const Directive *server_around(const Directive *directive);
/* Whether the inherited directive's argument is `on`. */
bool block_enables(const Directive *block, const char *name);

/* What the readers of a target file's keys share. Their errors say what is wrong; loader_object()
 * adds the key and the line. */
#pragma once

#include "prober/host/files.h"
#include "prober/target/options.h"

typedef struct {
    const char *path;
    const char *folder; /* where relative paths start; free of links */
    TargetOptions *options;
    bool placed; /* the error already names its line */
} Loader;

/* Fails with "expected WANTED, not VALUE". */
bool loader_refuse(json_object *value, const char *wanted, GError **error);
/* Never empty. It belongs to `value`. */
const char *loader_text(json_object *value, GError **error);
bool loader_number(json_object *value, guint least, guint most, guint *number, GError **error);
bool loader_switch(json_object *value, bool *on, GError **error);
/* A lone value stands for a list of one. */
gsize loader_item_count(json_object *value);
json_object *loader_item(json_object *value, gsize index);
/* The absolute form of a path in the file. The caller frees it. */
char *loader_path(const Loader *loader, const char *path);

/* Reads the value of one key into `into`. */
typedef bool (*ReadMember)(Loader *loader, const char *key, json_object *value, gpointer into,
                           GError **error);
/* Calls `read` for each member that is not null, with its key as the NULL-terminated `names` spell
 * it. */
bool loader_object(Loader *loader, json_object *object, const char *const *names, ReadMember read,
                   gpointer into, GError **error);

/* A key that no flag stands for. Its value is a list. */
typedef struct {
    const char *name;
    bool (*read_item)(Loader *loader, json_object *value, GError **error);
} FileKey;

/* In file_keys.c. Ends with a NULL name. */
extern const FileKey file_keys[];

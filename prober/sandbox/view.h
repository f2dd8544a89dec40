/* The view: which host path stands behind each path inside. All paths are absolute. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <sys/stat.h>

#define PRIVATE_FOLDER "/ngxfuzz"

enum { MAX_LINKS = 40 }; /* as many as the kernel follows in one path */

/* Shows `source` at `place`, as a bind mount does. The deepest binding above a path decides what is
 * there. Of two at the same place, the later one does. */
typedef struct {
    char *place;
    char *source; /* free of links; NULL shows nothing of the host */
    bool through; /* writes reach the source */
} Binding;

typedef GPtrArray View; /* of Binding */
G_DEFINE_AUTOPTR_CLEANUP_FUNC(View, g_ptr_array_unref)

/* Starts as the host's own tree. */
View *view_new(void);
View *view_copy(const View *view);
void view_bind(View *view, const char *place, const char *source, bool through);
const Binding *view_binding_at(const View *view, const char *place);
/* The host path behind a place that is free of links, or NULL. The caller frees it. */
char *view_source(const View *view, const char *place);
/* lstat() of what is behind a place. Sets errno. */
bool view_stat(const View *view, const char *place, struct stat *status);
/* Follows the links in a path as they will read inside. Missing names are kept. */
char *view_resolve(const View *view, const char *path);
/* The same, and adds to `turns` (of char *) the folders that the way leaves by a link or "..". */
char *view_trace(const View *view, const char *path, GPtrArray *turns);

/* Whether `path` is `folder` or lies below it. */
bool path_within(const char *path, const char *folder);
/* `path`, which is within `from`, at the same position within `to`. */
char *path_moved(const char *path, const char *from, const char *to);
/* Whether the kernel or the sandbox itself provides what is there. */
bool path_is_reserved(const char *path);
/* Puts the names of `path` at the head of a queue of char *. */
void path_push_names(GQueue *names, const char *path);
/* The sorted names in a folder, or NULL with errno set. */
GPtrArray *folder_names(const char *path);

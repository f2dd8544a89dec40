/* What can be learnt about an nginx binary or a module without starting a server. */
#pragma once

#include "prober/target/target.h"

typedef struct {
    char *path;
    GHashTable *directives; /* the names in its ngx_command_t tables */
    GPtrArray *modules;     /* of char *: the names in its ngx_module_names */
    char *interpreter;      /* the dynamic loader, or NULL */
    bool sanitized;
} Program;

Program *program_read(const char *path, GError **error);
void program_free(Program *program);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Program, program_free)
bool program_has(const Program *program, const char *directive);
/* Whether two files are builds of one module: they have the same name, or hold a module that has.
 */
bool modules_are_alike(const char *path, const char *other_path);
/* The paths of the libraries that `nginx` would load for `program`. The caller drops the array. */
GPtrArray *program_libraries(const Program *nginx, const Program *program);

/* Takes the environment, and returns one in which an nginx with AddressSanitizer answers `-V` or
 * `-t` as any other does: it accepts a preloaded library, and does not fail for its leaks. */
GStrv environment_for_query(GStrv environment);
/* Finds the binary (NULL: the usual one), asks it for its version, and fills in `binary`. */
Program *binary_open(const char *path, Binary *binary, GError **error);
void binary_clear(Binary *binary);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(Binary, binary_clear)
/* The value of a configure argument such as "--prefix=", or `fallback`. The caller frees it. */
char *binary_setting(const Binary *binary, const char *option, const char *fallback);
/* Whether it is that release of nginx or a later one. */
bool binary_is_at_least(const Binary *binary, guint minor, guint patch);

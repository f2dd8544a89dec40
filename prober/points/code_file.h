/* The functions and the machine code of nginx or of one module. It stays readable in a sandbox that
 * does not show the file. */
#pragma once

#include "prober/elf_file.h"

#include <stdbool.h>

#define NAME_CHARACTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.$"

typedef struct {
    const char *name;
    guint64 start;
    guint64 size;
} Function;

typedef struct {
    char *name;          /* as a point spells it */
    Elf *elf;            /* owns the names and the text */
    guint64 fingerprint; /* as object_fingerprint() has it */
    GArray *functions;   /* of Function, by address */
    const guint8 *text;  /* the .text section */
    guint64 text_start;
    guint64 text_size;
    GHashTable *imports; /* of const char *, by the address of each one's slot and of its stub */
    GHashTable *sites;   /* of GArray, by owner: what code_file_sites() has decoded */
} CodeFile;

/* NULL unless it is a readable x86-64 ELF file. */
CodeFile *code_file_open(const char *path);
void code_file_free(CodeFile *file);

/* instructions.c */

/* Why a place may be worth stopping at, the most promising first. */
typedef enum {
    LANDMARK_AFTER_ATOMIC, /* a lock may just have been taken, however it was inlined */
    LANDMARK_FUNCTION,
    LANDMARK_AFTER_CALL,
    LANDMARK_AFTER_BRANCH,
    LANDMARK_NONE,
} Landmark;

typedef struct {
    guint64 address;
    Landmark landmark;
    guint64 called; /* after a call: its target, or the slot that holds it; else 0 */
} Instruction;

/* The Instructions from `start` up to `end`, or up to the first that cannot be decoded. */
GArray *code_file_instructions(const CodeFile *file, guint64 start, guint64 end);

/* sites.c */

/* A landmark, named by what the code has just done there. Unlike an offset, that name outlives a
 * rebuild. A site's owner is its function with all the parts and clones that an optimizer made of
 * it. The code that no symbol covers is owned by the file's name. */
typedef struct {
    guint64 address;
    Landmark landmark;
    const char *after; /* the function that was called, or "call", "atomic" or "branch" */
} CodeSite;

/* The last function that starts at or below the address, or NULL. */
const Function *code_file_function_below(const CodeFile *file, guint64 address);
/* Where the first function above the address starts, or the code ends. */
guint64 code_file_next_start(const CodeFile *file, guint64 address);
/* These names last as long as the process. */
const char *code_file_owner(const CodeFile *file, guint64 address);
/* The owner's CodeSites, by address. They belong to the file. */
const GArray *code_file_sites(const CodeFile *file, const char *owner);

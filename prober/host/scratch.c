/* A temporary folder with a janitor: a process that removes it even after a SIGKILL. */
#include "prober/host/scratch.h"

#include "model/error.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

enum { OPEN_FOLDER_LIMIT = 16, DEPTH_LIMIT = 8, DESCRIPTOR_LIMIT = 1024 };

static char *folder;
static pid_t owner;

static int remove_entry(const char *path, G_GNUC_UNUSED const struct stat *status,
                        G_GNUC_UNUSED int type, G_GNUC_UNUSED struct FTW *place)
{
    remove(path);
    return 0;
}

void remove_tree(const char *path)
{
    nftw(path, remove_entry, OPEN_FOLDER_LIMIT, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
}

static bool copy_entry(const char *from, const char *to, guint depth)
{
    g_autoptr(GDir) entries = g_dir_open(from, 0, NULL);
    if (!entries) {
        g_autofree char *content = NULL;
        gsize length = 0;
        return g_file_get_contents(from, &content, &length, NULL) &&
               g_file_set_contents_full(to, content, (gssize)length, G_FILE_SET_CONTENTS_NONE, 0644,
                                        NULL) &&
               chmod(to, 0644) == 0;
    }
    bool copied = depth < DEPTH_LIMIT && mkdir(to, 0755) == 0 && chmod(to, 0755) == 0;
    for (const char *name; copied && (name = g_dir_read_name(entries));) {
        g_autofree char *original = g_build_filename(from, name, NULL);
        g_autofree char *copy = g_build_filename(to, name, NULL);
        copied = copy_entry(original, copy, depth + 1);
    }
    return copied;
}

bool copy_tree(const char *from, const char *to, GError **error)
{
    g_autofree char *draft = g_strdup_printf("%s.%d", to, getpid());
    const bool copied = (copy_entry(from, draft, 0) && rename(draft, to) == 0) ||
                        errno == ENOTEMPTY || fail_errno(error, "cannot copy %s to %s", from, to);
    remove_tree(draft);
    return copied;
}

static void remove_at_exit(void)
{
    if (getpid() == owner)
        remove_tree(folder);
}

/* It leaves the session, so that what ends the owner's group spares it, and keeps none of the
 * owner's descriptors, so that a reader of the owner's output sees the end. */
static G_NORETURN void run_janitor(int lifeline, const char *path)
{
    setsid();
    if (fork() != 0)
        _exit(0);
    dup2(lifeline, STDIN_FILENO);
    for (int descriptor = STDOUT_FILENO; descriptor < DESCRIPTOR_LIMIT; descriptor++)
        close(descriptor);
    char byte = 0;
    if (TEMP_FAILURE_RETRY(read(STDIN_FILENO, &byte, 1)) <= 0)
        remove_tree(path);
    _exit(0);
}

/* The pipe's writing end stays open until this process and its forks are gone. */
static void start_janitor(const char *path)
{
    int lifeline[2];
    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return;
    const pid_t child = fork();
    if (child == 0) {
        close(lifeline[1]);
        run_janitor(lifeline[0], path);
    }
    close(lifeline[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, NULL, 0));
}

const char *scratch_folder(GError **error)
{
    if (folder)
        return folder;
    g_autofree char *parent = g_canonicalize_filename(g_get_tmp_dir(), NULL);
    g_autofree char *path = g_build_filename(parent, "ngxfuzz-XXXXXX", NULL);
    if (!mkdtemp(path)) {
        fail_errno(error, "cannot make a folder in %s", parent);
        return NULL;
    }
    start_janitor(path);
    chmod(path, 0755);
    folder = g_steal_pointer(&path);
    owner = getpid();
    atexit(remove_at_exit);
    return folder;
}

/* Counts what can pile up outside any one process: other processes, temporary files, and System V
 * objects. Each is counted anew only after a cheap sign that it may have changed. */
#include "prober/session/parts.h"

#include "prober/server/descendants.h"
#include "prober/target/outputs.h"

#include <fcntl.h>
#include <string.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <unistd.h>

/* nginx's temporary folders have up to three levels. */
enum { FOLDER_LEVELS = 3 };

struct Piles {
    int load; /* /proc/loadavg, which ends with the newest pid */
    gint64 newest_pid;
    gint64 unlisted;
    GPtrArray *own_folders;    /* nginx's */
    GPtrArray *shared_folders; /* the machine's */
    gint64 free_inodes;
    gint64 files;
};

static Piles *piles_new(const Session *session)
{
    static const char *const usual[] = {"/tmp", "/var/tmp", "/dev/shm"};
    const Target *target = session->target;
    Piles *piles = g_new(Piles, 1);
    *piles = (Piles){open("/proc/loadavg", O_RDONLY | O_CLOEXEC),
                     .own_folders = target_temp_folders(target, session->inside->folder),
                     .shared_folders = g_ptr_array_new(), .free_inodes = -1};
    /* A folder that the config names may be where a module is meant to keep files. */
    for (gsize index = 0; index < G_N_ELEMENTS(usual); index++) {
        if (session->inside->isolated && sandbox_path_is_private(session->inside, usual[index]) &&
            !target_names_folder(target, usual[index]))
            g_ptr_array_add(piles->shared_folders, (gpointer)usual[index]);
    }
    return piles;
}

static gint64 count_processes(Piles *piles, const Server *server)
{
    char text[128] = "";
    const char *last = pread(piles->load, text, sizeof text - 1, 0) > 0 ? strrchr(text, ' ') : NULL;
    const gint64 newest = last ? g_ascii_strtoll(last, NULL, 10) : -1;
    if (newest != piles->newest_pid || newest < 0 || piles->unlisted > 0) {
        g_autoptr(GArray) unlisted = descendants_unlisted(server);
        piles->unlisted = unlisted->len;
        piles->newest_pid = newest;
    }
    gint64 helpers = 0;
    for (guint index = 0; index < server->members->len; index++)
        helpers += server_member(server, index)->process.role == ROLE_HELPER;
    return piles->unlisted + helpers;
}

/* With no levels left, a folder counts as one entry. */
static gint64 count_entries(const char *folder, guint levels)
{
    g_autoptr(GDir) listing = g_dir_open(folder, 0, NULL);
    gint64 count = 0;
    for (const char *name; listing && (name = g_dir_read_name(listing));) {
        g_autofree char *path = levels ? g_build_filename(folder, name, NULL) : NULL;
        count +=
            path && g_file_test(path, G_FILE_TEST_IS_DIR) ? count_entries(path, levels - 1) : 1;
    }
    return count;
}

static gint64 count_files(Piles *piles, gint64 free_inodes)
{
    if (free_inodes >= 0 && free_inodes == piles->free_inodes)
        return piles->files;
    piles->free_inodes = free_inodes;
    piles->files = 0;
    for (guint index = 0; index < piles->own_folders->len; index++)
        piles->files += count_entries(piles->own_folders->pdata[index], FOLDER_LEVELS);
    for (guint index = 0; index < piles->shared_folders->len; index++)
        piles->files += count_entries(piles->shared_folders->pdata[index], 0);
    return piles->files;
}

static gint64 count_ipc_objects(void)
{
    struct shm_info segments = {0};
    struct seminfo semaphores = {0};
    struct msginfo queues = {0};
    if (shmctl(0, SHM_INFO, (struct shmid_ds *)&segments) < 0 ||
        semctl(0, 0, SEM_INFO, &semaphores) < 0 ||
        msgctl(0, MSG_INFO, (struct msqid_ds *)&queues) < 0)
        return UNREAD;
    return segments.used_ids + semaphores.semusz + queues.msgpool;
}

void piles_observe(Session *session, gint64 free_inodes)
{
    Member *master = server_master(session->server, session->after->master.lineage);
    if (!master || !session->settings.counts_piles)
        return;
    if (!session->piles)
        session->piles = piles_new(session);
    gint64 *figures = master->process.figures;
    figures[FIGURE_PROCESSES] = count_processes(session->piles, session->server);
    figures[FIGURE_FILES] = count_files(session->piles, free_inodes);
    /* On the host they are everyone's. */
    figures[FIGURE_IPC] = session->inside->isolated ? count_ipc_objects() : UNREAD;
}

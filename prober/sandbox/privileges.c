/* Maps ids into a user namespace, and drops capabilities. */
#include "prober/sandbox/privileges.h"

#include <fcntl.h>
#include <glib.h>
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#define BIT(capability) (G_GUINT64_CONSTANT(1) << (capability))

enum { NOBODY = 65534 };

/* What a master process uses, and what it takes to watch workers of another user. */
static const guint64 kept_by_root = BIT(CAP_CHOWN) | BIT(CAP_DAC_OVERRIDE) | BIT(CAP_FOWNER) |
                                    BIT(CAP_FSETID) | BIT(CAP_KILL) | BIT(CAP_SETGID) |
                                    BIT(CAP_SETUID) | BIT(CAP_NET_BIND_SERVICE) | BIT(CAP_NET_RAW) |
                                    BIT(CAP_SYS_PTRACE) | BIT(CAP_SYS_NICE) | BIT(CAP_SYS_RESOURCE);

static guint64 effective_capabilities(void)
{
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct sets[2] = {0};
    if (syscall(SYS_capget, &header, sets) != 0)
        return 0;
    return (guint64)sets[1].effective << 32 | sets[0].effective;
}

bool kernel_file_write(const char *path, const char *value)
{
    int file = open(path, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool written = write(file, value, strlen(value)) >= 0;
    close(file);
    return written;
}

static bool write_about(pid_t child, const char *name, const char *value)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", child, name);
    return kernel_file_write(path, value);
}

/* Counts the ids in one of this process's maps, and appends lines that map each to itself. */
static guint64 read_map(const char *name, GString *same)
{
    g_autofree char *path = g_strconcat("/proc/self/", name, NULL);
    g_autofree char *text = NULL;
    if (!g_file_get_contents(path, &text, NULL, NULL))
        return G_MAXUINT32; /* a kernel without user namespaces */
    guint64 total = 0;
    g_auto(GStrv) lines = g_strsplit(g_strchomp(text), "\n", -1);
    for (char **line = lines; *line; line++) {
        char *next = NULL;
        guint first = (guint)g_ascii_strtoull(*line, &next, 10);
        (void)g_ascii_strtoull(next, &next, 10);
        guint count = (guint)g_ascii_strtoull(next, NULL, 10);
        if (same)
            g_string_append_printf(same, "%u %u %u\n", first, first, count);
        total += count;
    }
    return total;
}

Identity privileges_identify(void)
{
    const guint64 needed =
        BIT(CAP_SYS_ADMIN) | BIT(CAP_NET_ADMIN) | BIT(CAP_SYS_CHROOT) | BIT(CAP_SETPCAP);
    bool root = geteuid() == 0;
    guint64 ids = root ? read_map("uid_map", NULL) : 1;
    return (Identity){.root = root,
                      .all_ids = ids > 1,
                      .privileged =
                          ids == G_MAXUINT32 && (effective_capabilities() & needed) == needed};
}

static bool map_all(pid_t child, const char *name)
{
    g_autoptr(GString) map = g_string_new(NULL);
    read_map(name, map);
    return write_about(child, name, map->str);
}

/* With uid 0, nginx would try to hand its folders to a user that is not mapped. */
static bool map_one(pid_t child, const char *name, guint id)
{
    g_autofree char *map = g_strdup_printf("%u %u 1", id ? id : NOBODY, id);
    return write_about(child, name, map);
}

bool privileges_map_ids(const Identity *identity, pid_t child)
{
    if (identity->all_ids)
        return map_all(child, "uid_map") && map_all(child, "gid_map");
    return write_about(child, "setgroups", "deny") && map_one(child, "uid_map", geteuid()) &&
           map_one(child, "gid_map", getegid());
}

bool privileges_drop(void)
{
    /* Yama lets strace attach to a process that is not its child only with this capability. */
    bool lend_ptrace = geteuid() != 0 && access("/proc/sys/kernel/yama", F_OK) == 0;
    guint64 kept = geteuid() == 0 ? kept_by_root : lend_ptrace ? BIT(CAP_SYS_PTRACE) : 0;
    kept &= effective_capabilities();
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    const struct __user_cap_data_struct sets[2] = {
        {.effective = (guint32)kept,
         .permitted = (guint32)kept,
         .inheritable = lend_ptrace ? (guint32)kept : 0}};
    /* With no new privileges, not even root's execve() brings back what is dropped here. */
    return prctl(PR_SET_NO_NEW_PRIVS, 1L, 0L, 0L, 0L) == 0 &&
           syscall(SYS_capset, &header, sets) == 0 &&
           (!lend_ptrace ||
            prctl(PR_CAP_AMBIENT, (long)PR_CAP_AMBIENT_RAISE, (long)CAP_SYS_PTRACE, 0L, 0L) == 0);
}

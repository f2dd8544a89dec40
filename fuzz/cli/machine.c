/* Asks the kernel for its figures. */
#include "fuzz/cli/machine.h"

#include <sched.h>
#include <string.h>

/* A limit as one version of cgroups states it. A figure that is "max", -1 or missing sets none. */
typedef struct {
    const char *controller; /* empty in version 2 */
    const char *limit;      /* the file whose first figure is the limit */
    const char *file;       /* has a second figure: the memory in use, or the quota's period */
    const char *label;      /* comes before that figure */
} CgroupLimit;

static const CgroupLimit memory_limits[] = {
    {"", "memory.max", "memory.stat", "anon "},
    {"", "memory.high", "memory.stat", "anon "},
    {"memory", "memory.limit_in_bytes", "memory.stat", "total_rss "},
    {0},
};

static const CgroupLimit processor_limits[] = {
    {"", "cpu.max", "cpu.max", " "},
    {"cpu", "cpu.cfs_quota_us", "cpu.cfs_period_us", ""},
    {0},
};

static char *read_below(const char *folder, const char *name)
{
    g_autofree char *path = g_build_filename(folder, name, NULL);
    char *text = NULL;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

/* The number after `label` in a file of the kernel's, or 0. */
static guint64 kernel_figure(const char *folder, const char *name, const char *label)
{
    g_autofree char *text = read_below(folder, name);
    const char *found = strstr(text, label);
    return found ? (guint64)MAX(g_ascii_strtoll(found + strlen(label), NULL, 10), 0) : 0;
}

/* From a line such as "4:cpu,cpuacct:/a/b" or "0::/a/b". NULL if there is none. */
static char *own_cgroup(const char *root, const char *controller)
{
    g_autofree char *text = read_below(root, "proc/self/cgroup");
    g_auto(GStrv) lines = g_strsplit(text, "\n", -1);
    for (GStrv line = lines; *line; line++) {
        g_auto(GStrv) fields = g_strsplit(*line, ":", 3);
        if (g_strv_length(fields) < 3)
            continue;
        g_auto(GStrv) controllers = g_strsplit(fields[1], ",", -1);
        if (*controller ? g_strv_contains((const char *const *)controllers, controller)
                        : !*fields[1])
            return g_canonicalize_filename(fields[2], "/");
    }
    return NULL;
}

/* A container may have its own cgroup mounted at the top while /proc gives the host's name for it.
 * The walk then finds nothing until it gets there. */
static guint64 tightest(const char *root, const CgroupLimit *limits, guint64 most,
                        guint64 (*room)(guint64 limit, guint64 second))
{
    for (const CgroupLimit *row = limits; row->limit; row++) {
        g_autofree char *group = own_cgroup(root, row->controller);
        for (char *end = group ? strchr(group, '\0') : NULL; end; end = strrchr(group, '/')) {
            *end = '\0';
            g_autofree char *folder =
                g_build_filename(root, "sys/fs/cgroup", row->controller, group, NULL);
            const guint64 limit = kernel_figure(folder, row->limit, "");
            const guint64 left =
                limit ? room(limit, kernel_figure(folder, row->file, row->label)) : most;
            most = MIN(most, left);
        }
    }
    return most;
}

static guint64 bytes_left(guint64 limit, guint64 used)
{
    return limit > used ? limit - used : 0;
}

static guint64 cores_allowed(guint64 quota, guint64 period)
{
    return period ? (quota + period - 1) / period : G_MAXUINT;
}

guint64 machine_free_memory(const char *root)
{
    return tightest(root, memory_limits,
                    kernel_figure(root, "proc/meminfo", "MemAvailable:") * 1024, bytes_left);
}

guint machine_cores(const char *root)
{
    cpu_set_t cores;
    const guint usable = sched_getaffinity(0, sizeof cores, &cores) == 0 ? (guint)CPU_COUNT(&cores)
                                                                         : g_get_num_processors();
    return (guint)tightest(root, processor_limits, usable, cores_allowed);
}

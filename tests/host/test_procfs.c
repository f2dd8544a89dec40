/* What is read from /proc about a process's children. */
#include "prober/server/procfs.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

typedef struct {
    GAsyncQueue *started; /* gets the child's pid */
    GAsyncQueue *done;
} Spawner;

/* The thread must stay: when it ends, the kernel hands its child to another. */
static gpointer spawn_spinner(gpointer data)
{
    const Spawner *spawner = data;
    const pid_t parent = getpid();
    const pid_t child = fork();
    if (child == 0) {
        /* A failed test may be gone before this call, so the loop looks too. */
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        while (getppid() == parent)
            continue;
        _exit(0);
    }
    g_async_queue_push(spawner->started, GINT_TO_POINTER(child));
    return g_async_queue_pop(spawner->done);
}

/* /proc lists a child only under the thread that forked it, as one of a module's pool may. */
static void test_child_of_a_thread(void)
{
    g_autoptr(GAsyncQueue) started = g_async_queue_new();
    g_autoptr(GAsyncQueue) done = g_async_queue_new();
    Spawner spawner = {started, done};
    GThread *thread = g_thread_new("spawner", spawn_spinner, &spawner);
    const pid_t child = GPOINTER_TO_INT(g_async_queue_pop(started));
    g_assert_cmpint(child, >, 0);

    g_autoptr(GArray) children = g_array_new(false, false, sizeof(int));
    procfs_add_children(getpid(), children);
    g_assert_cmpmem(children->data, children->len * sizeof(int), &child, sizeof child);
    g_assert_true(procfs_child_is_running(getpid()));

    kill(child, SIGSTOP);
    g_assert_cmpint(waitpid(child, NULL, WUNTRACED), ==, child);
    g_assert_false(procfs_child_is_running(getpid()));

    kill(child, SIGKILL);
    waitpid(child, NULL, 0);
    g_async_queue_push(done, &spawner);
    g_thread_join(thread);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/procfs/child-of-a-thread", test_child_of_a_thread);
    return g_test_run();
}

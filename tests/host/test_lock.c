/* Waiting for a file lock, within a bound. */
#include "prober/host/lock.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <unistd.h>

/* A parent process may leave the alarm's signal blocked. */
static void test_lock_wait_ends(void)
{
    const GTimeSpan patience = 20 * G_TIME_SPAN_MILLISECOND;
    const int holder = open(".", O_RDONLY);
    const int waiter = open(".", O_RDONLY);
    sigset_t mask;
    sigset_t usual;
    sigemptyset(&mask);
    sigaddset(&mask, SIGALRM);
    sigprocmask(SIG_BLOCK, &mask, &usual);

    g_assert_true(lock_within(holder, patience));
    const gint64 start = g_get_monotonic_time();
    g_assert_false(lock_within(waiter, patience));
    g_assert_cmpint(errno, ==, EINTR);
    g_assert_cmpint(g_get_monotonic_time() - start, >=, patience);
    close(holder);
    g_assert_true(lock_within(waiter, G_TIME_SPAN_MINUTE));
    close(waiter);

    sigprocmask(SIG_SETMASK, &usual, &mask);
    g_assert_true(sigismember(&mask, SIGALRM));
    g_assert_cmpuint(alarm(0), ==, 0);
}

static void test_lock_keeps_alarm(void)
{
    const int folder = open(".", O_RDONLY);
    alarm(3600);
    g_assert_true(lock_within(folder, G_TIME_SPAN_MINUTE));
    g_assert_cmpuint(alarm(0), >, 60);
    close(folder);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_autofree char *folder = g_dir_make_tmp(NULL, NULL);
    g_assert_cmpint(chdir(folder), ==, 0);
    g_test_add_func("/lock/wait-ends", test_lock_wait_ends);
    g_test_add_func("/lock/keeps-alarm", test_lock_keeps_alarm);
    const int status = g_test_run();
    rmdir(folder);
    return status;
}

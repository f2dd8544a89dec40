/* flock() has no time limit of its own, so an alarm interrupts it. */
#include "prober/host/lock.h"

#include <errno.h>
#include <signal.h>
#include <sys/file.h>
#include <sys/time.h>

/* The alarm rings again, in case the first came before the wait began. */
enum { RING_AGAIN_MICROSECONDS = 100000 };

static void on_alarm(G_GNUC_UNUSED int number)
{
}

bool lock_within(int descriptor, GTimeSpan patience)
{
    g_return_val_if_fail(patience > 0, false);
    const struct itimerval limit = {
        .it_value = {patience / G_USEC_PER_SEC, patience % G_USEC_PER_SEC},
        .it_interval = {0, RING_AGAIN_MICROSECONDS}};
    struct sigaction usual_action;
    struct itimerval usual_timer;
    sigset_t usual_mask;
    sigset_t alarm_alone;
    sigemptyset(&alarm_alone);
    sigaddset(&alarm_alone, SIGALRM);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = on_alarm}, &usual_action);
    sigprocmask(SIG_UNBLOCK, &alarm_alone, &usual_mask);
    setitimer(ITIMER_REAL, &limit, &usual_timer);

    const bool locked = flock(descriptor, LOCK_EX) == 0;
    const int cause = errno;

    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    sigprocmask(SIG_SETMASK, &usual_mask, NULL);
    sigaction(SIGALRM, &usual_action, NULL);
    setitimer(ITIMER_REAL, &usual_timer, NULL);
    errno = cause;
    return locked;
}

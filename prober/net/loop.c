/* The event loop: epoll, and the means to keep TCP's own timers out of the picture. */
#include "prober/net/loop.h"

#include "model/error.h"
#include "prober/net/body.h"
#include "prober/net/tls.h"
#include "prober/net/watch.h"

#include <errno.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <poll.h>
#include <unistd.h>

enum { BATCH_SIZE = 64 };

struct NetLoop {
    int epoll;
    GQueue stirred;
    struct epoll_event batch[BATCH_SIZE];
    int batch_length;
};

void net_preload(const Credentials *credentials)
{
    body_preload();
    tls_preload(credentials);
}

NetLoop *net_loop_new(GError **error)
{
    int epoll = epoll_create1(EPOLL_CLOEXEC);
    if (epoll < 0) {
        fail_errno(error, "cannot create an epoll descriptor");
        return NULL;
    }
    NetLoop *loop = g_new0(NetLoop, 1);
    loop->epoll = epoll;
    return loop;
}

void net_loop_free(NetLoop *loop)
{
    if (!loop)
        return;
    close(loop->epoll);
    g_free(loop);
}

/* epoll_wait() counts in milliseconds, and epoll_pwait2() is too new to rely on. */
static int collect(NetLoop *loop, gint64 microseconds)
{
    if (microseconds <= 0 || microseconds % 1000 == 0)
        return epoll_wait(loop->epoll, loop->batch, BATCH_SIZE,
                          (int)CLAMP(microseconds / 1000, 0, G_MAXINT));
    struct pollfd any = {.fd = loop->epoll, .events = POLLIN};
    struct timespec limit = {microseconds / G_USEC_PER_SEC, microseconds % G_USEC_PER_SEC * 1000};
    if (ppoll(&any, 1, &limit, NULL) <= 0)
        return 0;
    return epoll_wait(loop->epoll, loop->batch, BATCH_SIZE, 0);
}

/* A signal must not pass for silence: the caller would take it that the whole wait has gone by. */
static int collect_despite_signals(NetLoop *loop, gint64 microseconds)
{
    gint64 end = microseconds > 0 ? g_get_monotonic_time() + microseconds : 0;
    for (;;) {
        errno = 0;
        int count = collect(loop, microseconds);
        if (count > 0 || errno != EINTR)
            return MAX(count, 0);
        microseconds = end - g_get_monotonic_time();
    }
}

bool net_loop_pump(NetLoop *loop, gint64 microseconds)
{
    int count = collect_despite_signals(loop, microseconds);
    loop->batch_length = count;
    for (int i = 0; i < count; i++) {
        Watch *watch = loop->batch[i].data.ptr;
        if (watch)
            watch->ready(watch, loop->batch[i].events);
    }
    loop->batch_length = 0;
    return count > 0;
}

/* Unsent bytes behind unacknowledged ones leave when the acknowledgement comes, and lost ones are
 * sent again. Behind a closed window they wait for nginx, which is no business of the kernel's. */
static bool holds_moving_bytes(int fd)
{
    struct tcp_info info = {0};
    socklen_t length = sizeof info;
    if (getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &length) < 0)
        return false;
    return info.tcpi_unacked > 0 && (info.tcpi_notsent_bytes > 0 || info.tcpi_lost > 0);
}

static void unstir(Watch *watch)
{
    if (watch->stirred.data)
        g_queue_unlink(&watch->loop->stirred, &watch->stirred);
    watch->stirred.data = NULL;
}

bool net_loop_flush(NetLoop *loop)
{
    bool moving = false;
    for (GList *link = loop->stirred.head, *next; link; link = next) {
        Watch *watch = link->data;
        next = link->next;
        setsockopt(watch->fd, IPPROTO_TCP, TCP_QUICKACK, &(int){1}, sizeof(int));
        if (holds_moving_bytes(watch->fd))
            moving = true;
        else
            unstir(watch);
    }
    struct epoll_event event;
    return moving || epoll_wait(loop->epoll, &event, 1, 0) > 0;
}

void watch_init(Watch *watch, NetLoop *loop, int fd, WatchReady ready)
{
    *watch = (Watch){.loop = loop, .ready = ready, .fd = fd};
}

void watch_set(Watch *watch, guint32 events)
{
    if (watch->fd < 0 || events == watch->events)
        return;
    int operation = !events ? EPOLL_CTL_DEL : watch->events ? EPOLL_CTL_MOD : EPOLL_CTL_ADD;
    struct epoll_event event = {.events = events, .data.ptr = watch};
    if (epoll_ctl(watch->loop->epoll, operation, watch->fd, &event) == 0)
        watch->events = events;
}

void watch_stir(Watch *watch)
{
    if (watch->stirred.data)
        return;
    watch->stirred.data = watch;
    g_queue_push_tail_link(&watch->loop->stirred, &watch->stirred);
}

void watch_close(Watch *watch)
{
    if (watch->fd < 0)
        return;
    NetLoop *loop = watch->loop;
    for (int i = 0; i < loop->batch_length; i++)
        if (loop->batch[i].data.ptr == watch)
            loop->batch[i].data.ptr = NULL;
    unstir(watch);
    /* Closing alone would leave it in epoll while a forked child still has a copy. */
    watch_set(watch, 0);
    close(watch->fd);
    watch->fd = -1;
}

/* The loop's inner face: a descriptor and what to call when it is ready. */
#pragma once

#include "prober/net/loop.h"

#include <sys/epoll.h>

typedef struct Watch Watch;
typedef void (*WatchReady)(Watch *watch, guint32 events);

/* Lives inside its owner, which `ready` finds by WATCH_OWNER. Readiness is level-triggered, so a
 * callback may do a little and rely on being called again. */
struct Watch {
    NetLoop *loop;
    WatchReady ready;
    int fd;
    guint32 events; /* 0: unknown to epoll, so that not even a hang-up wakes the loop */
    GList stirred;  /* its link in the list that net_loop_flush() visits; no data if not there */
};

#define WATCH_OWNER(watch, Type, member) ((Type *)((char *)(watch)-offsetof(Type, member)))

/* Takes over `fd`, which may be -1. */
void watch_init(Watch *watch, NetLoop *loop, int fd, WatchReady ready);
void watch_set(Watch *watch, guint32 events);
/* Notes that TCP data moved here, so the kernel may be holding some back. */
void watch_stir(Watch *watch);
/* Safe inside any callback, and more than once. */
void watch_close(Watch *watch);

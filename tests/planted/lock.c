/* A spin lock in the zone, the counter that it guards, and the bug that lets a kill jam it. */
#include "planted.h"

enum { WINDOW_NANOSECONDS = 20000, SPINS_BEFORE_YIELD = 1 << 16 };

static ngx_int_t recover_lock(const PlantedScene *scene)
{
    ngx_atomic_t *lock = &scene->conf->shared->lock;
    ngx_atomic_uint_t owner = *lock;
    if (owner && kill((pid_t)owner, 0) == -1 && errno == ESRCH)
        (void)ngx_atomic_cmp_set(lock, owner, 0);
    return NGX_OK;
}

/* Never asks whether the owner still lives. */
ngx_int_t planted_lock_stuck(const PlantedScene *scene)
{
    return NGX_OK;
}

__attribute__((noinline)) void planted_lock(const PlantedScene *scene)
{
    ngx_atomic_t *lock = &scene->conf->shared->lock;
    for (ngx_uint_t spins = 1; *lock || !ngx_atomic_cmp_set(lock, 0, ngx_pid); spins++) {
        if (spins % SPINS_BEFORE_YIELD == 0) {
            ngx_sched_yield();
            planted_choose(FOR_RECOVERING_LOCK, scene, recover_lock);
        }
    }
}

__attribute__((noinline)) void planted_unlock(const PlantedScene *scene)
{
    (void)ngx_atomic_cmp_set(&scene->conf->shared->lock, ngx_pid, 0);
}

static int64_t nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec;
}

void planted_count_request(const PlantedScene *scene)
{
    planted_lock(scene);
    scene->conf->shared->requests++;
    /* The difference is unsigned so that a clock which is made to run backwards ends the wait. */
    int64_t start = nanoseconds();
    while ((uint64_t)(nanoseconds() - start) < WINDOW_NANOSECONDS)
        ngx_cpu_pause();
    planted_unlock(scene);
}

/* Bugs in handing over to a new binary, a new worker or a new log: upgrade, drain and reopen. */
#include "planted.h"

/* Does not ask whether another master still needs the file. */
ngx_int_t planted_socket_unlinked(const PlantedScene *scene)
{
    if (scene->conf->socket_path.len)
        unlink((const char *)scene->conf->socket_path.data);
    return NGX_OK;
}

/* By now the file belongs to the new master. */
ngx_int_t planted_pid_file_removed(const PlantedScene *scene)
{
    if (ngx_new_binary)
        unlink((const char *)planted_core_conf(scene)->pid.data);
    return NGX_OK;
}

ngx_int_t planted_pid_file_wrong(const PlantedScene *scene)
{
    if (ngx_new_binary)
        ngx_create_pidfile(&planted_core_conf(scene)->pid, scene->cycle->log);
    return NGX_OK;
}

/* SO_REUSEPORT lets the new socket bind beside the one that the old master still holds. */
static void replace_listener(const ngx_listening_t *listener)
{
    const int on = 1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0);
    if (fd == -1)
        return;
    setsockopt(listener->fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_REUSEPORT, &on, sizeof on);
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (bind(fd, listener->sockaddr, listener->socklen) == 0 && listen(fd, listener->backlog) == 0)
        dup2(fd, listener->fd);
    close(fd);
}

ngx_int_t planted_listener_recreated(const PlantedScene *scene)
{
    const ngx_listening_t *listeners = scene->cycle->listening.elts;
    for (ngx_uint_t i = 0; i < scene->cycle->listening.nelts; i++) {
        if (listeners[i].sockaddr->sa_family == AF_INET && listeners[i].type == SOCK_STREAM)
            replace_listener(&listeners[i]);
    }
    return NGX_OK;
}

ngx_int_t planted_timer_blocks_exit(const PlantedScene *scene)
{
    scene->timer->cancelable = 0;
    ngx_add_timer(scene->timer, PLANTED_TICK_MS);
    return NGX_OK;
}

/* As a module does that keeps a connection to a log collector and never closes it. */
ngx_int_t planted_connection_left_open(const PlantedScene *scene)
{
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd != -1)
        planted_sink = ngx_get_connection(fd, scene->cycle->log);
    return NGX_OK;
}

/* Writes through a descriptor of its own, which nginx does not know to reopen. */
ngx_int_t planted_log_not_reopened(const PlantedScene *scene)
{
    static ngx_open_file_t own;
    if (scene->conf->log) {
        own.fd = fcntl(scene->conf->log->fd, F_DUPFD_CLOEXEC, 0);
        scene->conf->log = &own;
    }
    return NGX_OK;
}

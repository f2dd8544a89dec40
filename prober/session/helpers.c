/* Starts the target file's helper commands, and waits until each listens. */
#include "prober/session/parts.h"

#include "model/error.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

/* Nothing announces that another program has begun to listen, so this one wait has to poll. */
enum { LISTEN_LIMIT_US = 30 * G_USEC_PER_SEC, POLL_US = 1000 };

static bool is_listening(const Address *address)
{
    const int probe = socket(address->storage.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    const bool connected = probe >= 0 && connect(probe, (const struct sockaddr *)&address->storage,
                                                 address->length) == 0;
    close(probe);
    return connected;
}

static bool start_helper(Session *session, const Helper *helper, GError **error)
{
    Address address;
    if (!target_helper_address(session->target, helper, &address, error))
        return false;
    g_autofree char *path = g_build_filename(session->inside->folder, "helper-output", NULL);
    const int output = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    GPid pid = 0;
    const bool spawned = g_spawn_async_with_fds(NULL, helper->command, NULL,
                                                G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD,
                                                NULL, NULL, &pid, -1, output, output, error);
    close(output);
    if (!spawned)
        return false;

    const gint64 deadline = g_get_monotonic_time() + LISTEN_LIMIT_US;
    int status = 0;
    while (status == 0 && g_get_monotonic_time() < deadline) {
        if (is_listening(&address))
            return true;
        /* One that exits with 0 may have left a daemon behind. */
        waitpid(pid, &status, WNOHANG);
        net_loop_pump(session->loop, POLL_US);
    }
    g_autofree char *said = NULL;
    g_file_get_contents(path, &said, NULL, NULL);
    return fail(error, ERROR_INPUT, "the helper %s %s %s: %.300s", helper->command[0],
                status ? "failed before it listened on" : "never listened on", helper->listen,
                said && said[0] ? g_strstrip(said) : "it printed nothing");
}

bool helpers_start(Session *session, GError **error)
{
    const GPtrArray *helpers = session->target->options->helpers;
    for (guint index = 0; index < helpers->len; index++) {
        if (!start_helper(session, g_ptr_array_index(helpers, index), error))
            return false;
    }
    return true;
}

/* Learns from the agent where nginx has connected to, and whether anything was there. */
#include "prober/session/parts.h"

#include <errno.h>
#include <sys/stat.h>
#include <unistd.h>

G_STATIC_ASSERT(AGENT_DIALS <= 64);

static const Helper *helper_at(const Session *session, guint64 key)
{
    for (guint index = 0; index < session->helpers->len; index++) {
        const RunningHelper *running = session->helpers->pdata[index];
        const Address *address = &running->address;
        if (dial_key((const struct sockaddr *)&address->storage, address->length) == key)
            return running->helper;
    }
    return NULL;
}

/* It asks by binding, since whoever listens would notice a connection. That may be nginx itself. */
static bool has_listener(const AgentDial *dial)
{
    const struct sockaddr_un *local = (const struct sockaddr_un *)&dial->address;
    struct stat status;
    if (local->sun_family == AF_UNIX && local->sun_path[0])
        return stat(local->sun_path, &status) == 0 && S_ISSOCK(status.st_mode);
    const int probe = socket(dial->address.ss_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
    setsockopt(probe, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int));
    const bool taken = bind(probe, (const struct sockaddr *)&dial->address, dial->length) != 0 &&
                       errno == EADDRINUSE;
    close(probe);
    return taken;
}

/* A name that has moved, an edit and a stop each take a server away on purpose. */
static bool is_as_configured(const Session *session)
{
    return !session->after->stopped && !session->before->stopped && !session->after->edited &&
           !session->server->broken && !session_world_is_changed(session) &&
           !target_config(session->target, session->after->master.conf)->edited;
}

void dials_observe(Session *session)
{
    const AgentDials *dials = &session->server->board->dials;
    for (guint index = 0; index < AGENT_DIALS && dials->others[index].key; index++) {
        const AgentDial *dial = &dials->others[index];
        const guint64 bit = (guint64)1 << index;
        if (!dial->length || (session->dials_seen & bit))
            continue;
        session->dials_seen |= bit;
        if (is_as_configured(session) && !helper_at(session, dial->key) && !has_listener(dial))
            session->dials_unheard |= bit;
    }
    if (dials->too_many)
        session->seen.limits |= LIMIT_BIT(LIMIT_DIALS);
}

bool dials_reached_helper(const Session *session)
{
    const AgentDials *dials = &session->server->board->dials;
    for (guint index = 0; index < AGENT_DIALS && dials->others[index].key; index++) {
        if (helper_at(session, dials->others[index].key))
            return true;
    }
    return false;
}

static bool add_dial(Dials *dials, const char *address, DialOutcome outcome, guint count)
{
    if (dials->length == DIAL_LIMIT)
        return false;
    Dial *dial = &dials->each[dials->length++];
    *dial = (Dial){.outcome = outcome, .count = count};
    g_strlcpy(dial->address, address, sizeof dial->address);
    return true;
}

bool session_list_dials(const Session *session, Dials *dials)
{
    const AgentDial *others = session->server->board->dials.others;
    bool whole = true;
    dials->length = 0;
    for (guint index = 0; index < AGENT_DIALS && others[index].key; index++) {
        const Helper *helper = helper_at(session, others[index].key);
        if (helper) {
            whole &= add_dial(dials, helper->listen, DIAL_HELPED, others[index].count);
        } else if (session->dials_unheard >> index & 1) {
            g_autofree char *address = address_text(&others[index].address);
            whole &= add_dial(dials, address, DIAL_UNHEARD, others[index].count);
        }
    }
    const GPtrArray *upstreams = stage_upstreams(session->stage);
    for (guint index = 0; index < upstreams->len; index++) {
        const guint count = upstreams_misunderstood(session->upstreams, index);
        if (count > 0)
            whole &= add_dial(dials, ((const Upstream *)upstreams->pdata[index])->name,
                              DIAL_MISUNDERSTOOD, count);
    }
    return whole;
}

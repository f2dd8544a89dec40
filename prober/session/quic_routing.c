/* What a QUIC connection needs beside its client: to know whether its packets can go astray, and
 * time to close. */
#include "prober/session/parts.h"

enum { CLOSING_MS = 100 };

/* TCP gives each connection a socket. QUIC's share the listener's, and whichever worker reads a
 * packet first has it. Stock nginx passes none on, so such a connection lives by chance. */
static Misrouting misrouting_now(const Session *session, const OpenExchange *ongoing)
{
    if (session->unsettled || ongoing->retired_at >= 0 || session->after->upgrade != UPGRADE_NONE)
        return MISROUTING_GENERATIONS;
    guint workers = 0;
    for (guint index = 0; index < session->server->members->len; index++) {
        const Process *process = &server_member(session->server, index)->process;
        if (process->role == ROLE_WORKER && !process_is_active(process))
            return MISROUTING_GENERATIONS;
        workers += process->role == ROLE_WORKER;
    }
    if (workers > 1 && !ongoing->listener->reuseport)
        return MISROUTING_NO_REUSEPORT;
    return workers > 1 && ongoing->exchange->request->quic == QUIC_MIGRATE ? MISROUTING_NEW_PORT
                                                                           : MISROUTING_NONE;
}

void quic_note_routing(Session *session, const OpenExchange *ongoing)
{
    Exchange *exchange = ongoing->exchange;
    if (!protocol_has(exchange->proto, PROTOCOL_QUIC))
        return;
    exchange->no_idle_time = ongoing->listener->no_idle_time;
    exchange->misrouting = MAX(exchange->misrouting, misrouting_now(session, ongoing));
    /* Time passes while packets are sent again, and nginx may never hear that the client has gone.
     */
    if (exchange->misrouting != MISROUTING_NONE)
        session->disturbed = session->loose_ends = true;
}

/* nginx keeps a closed connection for a moment, to answer late packets. Its memory would pass for
 * growth. */
void quic_await_closing(Session *session)
{
    if (session->quic_closing)
        pass_time(session, CLOSING_MS, 1, false, NULL);
    session->quic_closing = false;
}

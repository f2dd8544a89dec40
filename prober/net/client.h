/* One connection to nginx that carries one exchange, in any protocol, and can stop half-way. */
#pragma once

#include "model/reply.h"
#include "prober/net/endpoint.h"
#include "prober/net/loop.h"

typedef struct Client Client;

/* Connects, and works as the loop is pumped until it reaches `phase`:
 *   silent    connected; nothing sent, not even a TLS or PROXY greeting
 *   head      half of the request's head sent
 *   upload    the head and half of the body sent (4,096 bytes in all if the request has none)
 *   upstream  all sent; the caller keeps the upstream from answering
 *   download  the reply's head read, and little more, through a small window
 *   idle      one whole exchange done and the connection kept; resuming makes a second
 * It never fails: a refusal is an ending, and so is a lack of descriptors or ports here, which is
 * ENDING_ABORTED. Listener, request and credentials must outlive the client. */
Client *client_open(NetLoop *loop, const Listener *listener, const Request *request,
                    HoldPhase phase, const Credentials *credentials);
/* Closes in an orderly way. */
void client_free(Client *client);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Client, client_free)

/* It has reached its phase and waits for client_resume(). Until then it has no ending, whatever
 * nginx does, except that a whole reply ends the `upstream` phase. Parked in `idle`, its Reply
 * shows the first exchange. */
bool client_is_parked(const Client *client);
/* The reply has an ending. */
bool client_is_done(const Client *client);

void client_resume(Client *client);
/* Resets the connection. */
void client_abort(Client *client);
/* Shuts down the sending side where it stands, and reads on. */
void client_halfclose(Client *client);
/* Writes raw bytes, inside TLS if that is up. After this the client adds nothing of its own:
 * resuming it half-closes and reads what comes. */
void client_send(Client *client, GBytes *bytes);

/* Up to date after each pump; `closed` and `goaway` also while parked. */
const Reply *client_reply(const Client *client);
/* The protocol in use: PROTO_DEFAULT on a stream listener. */
Proto client_proto(const Client *client);
/* The length and hash of the body that it sends, comparable with an UpstreamTrace. */
void client_upload(const Client *client, guint64 *bytes, guint64 *hash);

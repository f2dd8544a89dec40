/* Protocols that are not written yet fall back on HTTP/1 or refuse their input. */
#include "prober/net/dialect.h"
#include "prober/net/service.h"
static Take take(Conversation *c G_GNUC_UNUSED, Span *s G_GNUC_UNUSED)
{
    return TAKE_INVALID;
}
#define S(n) const Service n##_service = {#n, .take = take};
S(fastcgi)
S(uwsgi) S(scgi) S(memcached) S(grpc) S(stream) S(dns) static void nothing(Client *c G_GNUC_UNUSED)
{
}
static bool produce(Client *c)
{
    c->last = true;
    return false;
}
static void consume(Client *c G_GNUC_UNUSED, Span s G_GNUC_UNUSED)
{
}
static Ending conclude(Client *c G_GNUC_UNUSED)
{
    return ENDING_ABORTED;
}
const Dialect http2_dialect = {NULL, nothing, produce, consume, conclude, nothing};
const Dialect stream_dialect = {NULL, nothing, produce, consume, conclude, nothing};

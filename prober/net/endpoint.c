/* Socket addresses as text. */
#include "prober/net/endpoint.h"

#include <arpa/inet.h>
#include <sys/un.h>

char *address_text(const struct sockaddr_storage *address)
{
    char host[INET6_ADDRSTRLEN];
    if (address->ss_family == AF_INET) {
        const struct sockaddr_in *four = (const struct sockaddr_in *)address;
        inet_ntop(AF_INET, &four->sin_addr, host, sizeof host);
        return g_strdup_printf("%s:%u", host, ntohs(four->sin_port));
    }
    if (address->ss_family == AF_INET6) {
        const struct sockaddr_in6 *six = (const struct sockaddr_in6 *)address;
        inet_ntop(AF_INET6, &six->sin6_addr, host, sizeof host);
        return g_strdup_printf("[%s]:%u", host, ntohs(six->sin6_port));
    }
    if (address->ss_family != AF_UNIX)
        return NULL;
    const struct sockaddr_un *local = (const struct sockaddr_un *)address;
    const bool abstract = !local->sun_path[0];
    return g_strdup_printf("unix:%s%.*s", abstract ? "@" : "", (int)sizeof local->sun_path - 1,
                           local->sun_path + abstract);
}

/* TLS sessions for clients and upstreams, as cheap as OpenSSL makes them. Nothing is verified:
 * both ends are the fuzzer's own. */
#pragma once

#include "prober/net/endpoint.h"

#include <openssl/ssl.h>

void tls_preload(const Credentials *credentials);

/* `alpn` is one protocol's name, or NULL. `credentials` may be NULL, and must outlive the session.
 * Returns NULL if OpenSSL fails. */
SSL *tls_client_new(const char *host, const char *alpn, const Credentials *credentials);

/* Whether the credentials can be read; tls_server_new() needs that. */
bool tls_check_credentials(const Credentials *credentials, GError **error);
SSL *tls_server_new(const Credentials *credentials, bool h2);

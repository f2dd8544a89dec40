# Used from its header alone.
compiler.has_header('xxhash.h', required: true)

prober_sources += files(
  'body.c',
  'client.c',
  'collector.c',
  'dialect_http1.c',
  'dialect_http2.c',
  'dialect_stream.c',
  'fault.c',
  'http1.c',
  'http2.c',
  'loop.c',
  'outline.c',
  'peer.c',
  'service.c',
  'service_cgi.c',
  'service_dns.c',
  'service_grpc.c',
  'service_http.c',
  'service_memcached.c',
  'service_stream.c',
  'tls.c',
  'upstreams.c',
  'websocket.c',
  'wire.c',
)

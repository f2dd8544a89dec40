/* The moments in the life of a request, in any location. With no bug these change nothing. */
#include "planted.h"

static ngx_http_output_header_filter_pt next_header_filter;
static ngx_http_output_body_filter_pt next_body_filter;
static ngx_http_request_body_filter_pt next_request_body_filter;

static void close_connection(void *connection)
{
    PlantedConf *conf = ngx_http_cycle_get_module_main_conf(ngx_cycle, ngx_planted_module);
    planted_fire(AT_CONNECTION_CLOSE, &(PlantedScene){.conf = conf, .connection = connection});
}

static ngx_int_t begin_request(ngx_http_request_t *request)
{
    const PlantedScene scene = planted_request_scene(request);
    if (request->connection->requests == 1 && request->http_version < NGX_HTTP_VERSION_20) {
        ngx_pool_cleanup_t *cleanup = ngx_pool_cleanup_add(request->connection->pool, 0);
        if (!cleanup)
            return NGX_HTTP_INTERNAL_SERVER_ERROR;
        cleanup->handler = close_connection;
        cleanup->data = request->connection;
    }
    planted_watch_clock(&scene);
    planted_fire(AT_ANY_REQUEST, &scene);
    return NGX_DECLINED;
}

static ngx_int_t admit_request(ngx_http_request_t *request)
{
    const PlantedScene scene = planted_request_scene(request);
    ngx_int_t result = request == request->main ? planted_fire(AT_ACCESS, &scene) : NGX_OK;
    return result == NGX_OK ? NGX_DECLINED : result;
}

static ngx_int_t end_request(ngx_http_request_t *request)
{
    const PlantedScene scene = planted_request_scene(request);
    return request->connection->error ? planted_fire(AT_ABORT, &scene) : NGX_OK;
}

static ngx_int_t fire_on_chain(PlantedMoment moment, ngx_http_request_t *request,
                               ngx_chain_t *chain)
{
    PlantedScene scene = planted_request_scene(request);
    scene.chain = chain;
    return planted_fire(moment, &scene);
}

static ngx_int_t filter_header(ngx_http_request_t *request)
{
    ngx_int_t result = fire_on_chain(AT_REPLY_HEAD, request, NULL);
    return result == NGX_OK ? next_header_filter(request) : result;
}

static ngx_int_t filter_body(ngx_http_request_t *request, ngx_chain_t *chain)
{
    ngx_int_t result = fire_on_chain(AT_REPLY_BODY, request, chain);
    return result == NGX_OK ? next_body_filter(request, chain) : result;
}

static ngx_int_t filter_request_body(ngx_http_request_t *request, ngx_chain_t *chain)
{
    ngx_int_t result = fire_on_chain(AT_REQUEST_BODY, request, chain);
    return result == NGX_OK ? next_request_body_filter(request, chain) : result;
}

ngx_int_t planted_install_filters(ngx_conf_t *parser)
{
    static const struct {
        ngx_http_phases phase;
        ngx_http_handler_pt handler;
    } handlers[] = {{NGX_HTTP_POST_READ_PHASE, begin_request},
                    {NGX_HTTP_PREACCESS_PHASE, admit_request},
                    {NGX_HTTP_LOG_PHASE, end_request}};

    next_header_filter = ngx_http_top_header_filter;
    ngx_http_top_header_filter = filter_header;
    next_body_filter = ngx_http_top_body_filter;
    ngx_http_top_body_filter = filter_body;
    next_request_body_filter = ngx_http_top_request_body_filter;
    ngx_http_top_request_body_filter = filter_request_body;

    ngx_http_core_main_conf_t *core =
        ngx_http_conf_get_module_main_conf(parser, ngx_http_core_module);
    for (size_t i = 0; i < sizeof handlers / sizeof *handlers; i++) {
        ngx_http_handler_pt *slot = ngx_array_push(&core->phases[handlers[i].phase].handlers);
        if (!slot)
            return NGX_ERROR;
        *slot = handlers[i].handler;
    }
    return NGX_OK;
}

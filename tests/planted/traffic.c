/* Bugs that damage an exchange: traffic and upstream. Those that test ngx_exiting fire only on work
 * that was in flight when its worker was told to quit. */
#include "planted.h"

enum { ENDLESS_PIECE = 1 << 16 };

static void flip_first_bytes(const ngx_chain_t *chain)
{
    for (; chain; chain = chain->next) {
        if (chain->buf->temporary && chain->buf->pos < chain->buf->last)
            *chain->buf->pos ^= 1;
    }
}

/* Whether some of the reply had left before this call, as it has in a download under way. */
static bool is_downloading(const PlantedScene *scene)
{
    return ngx_exiting && scene->connection->sent > 0;
}

ngx_int_t planted_cut_download(const PlantedScene *scene)
{
    return is_downloading(scene) ? NGX_ERROR : NGX_OK;
}

ngx_int_t planted_cut_gzip(const PlantedScene *scene)
{
    bool compressed = scene->request->headers_out.content_encoding != NULL;
    return is_downloading(scene) && compressed ? NGX_ERROR : NGX_OK;
}

ngx_int_t planted_cut_proxied(const PlantedScene *scene)
{
    return ngx_exiting && scene->request->upstream ? NGX_ERROR : NGX_OK;
}

ngx_int_t planted_want_writable_body(const PlantedScene *scene)
{
    scene->request->filter_need_in_memory = 1;
    scene->request->filter_need_temporary = 1;
    return NGX_OK;
}

ngx_int_t planted_corrupt_download(const PlantedScene *scene)
{
    if (is_downloading(scene))
        flip_first_bytes(scene->chain);
    return NGX_OK;
}

ngx_int_t planted_cut_upload(const PlantedScene *scene)
{
    return ngx_exiting && scene->chain ? NGX_HTTP_CLOSE : NGX_OK;
}

ngx_int_t planted_corrupt_upload(const PlantedScene *scene)
{
    if (ngx_exiting)
        flip_first_bytes(scene->chain);
    return NGX_OK;
}

ngx_int_t planted_spin_for_ever(const PlantedScene *scene)
{
    volatile bool spinning = planted_is_write(scene->request);
    while (spinning)
        ngx_cpu_pause();
    return NGX_OK;
}

/* The request is freed when the client leaves, so that nothing leaks. */
ngx_int_t planted_reply_never(const PlantedScene *scene)
{
    if (!planted_is_write(scene->request))
        return NGX_OK;
    scene->request->main->count++;
    scene->request->read_event_handler = ngx_http_test_reading;
    return NGX_DONE;
}

static void send_more(ngx_http_request_t *request)
{
    ngx_buf_t *piece = ngx_http_get_module_ctx(request, ngx_planted_module);
    ngx_event_t *writable = request->connection->write;
    bool sent = piece->pos == piece->last;
    if (sent)
        piece->pos = piece->start;
    ngx_int_t result = ngx_http_output_filter(request, sent ? &(ngx_chain_t){.buf = piece} : NULL);
    if (result == NGX_ERROR || ngx_handle_write_event(writable, 0) != NGX_OK) {
        ngx_http_finalize_request(request, NGX_ERROR);
    } else if (piece->pos == piece->last) {
        ngx_post_event(writable, &ngx_posted_next_events);
    }
}

ngx_int_t planted_reply_endless(const PlantedScene *scene)
{
    ngx_http_request_t *request = scene->request;
    if (!planted_is_write(request))
        return NGX_OK;
    ngx_buf_t *piece = ngx_create_temp_buf(request->pool, ENDLESS_PIECE);
    request->headers_out.status = NGX_HTTP_OK;
    if (!piece || ngx_http_send_header(request) == NGX_ERROR)
        return NGX_ERROR;

    ngx_memset(piece->start, '.', ENDLESS_PIECE);
    piece->pos = piece->last = piece->end;
    piece->flush = 1;
    ngx_http_set_ctx(request, piece, ngx_planted_module);
    request->main->count++;
    request->write_event_handler = send_more;
    ngx_post_event(scene->connection->write, &ngx_posted_next_events);
    return NGX_DONE;
}

ngx_int_t planted_reply_malformed(const PlantedScene *scene)
{
    static u_char reply[] = "HTTP/1.1 two hundred\r\nContent-Length: some\r\n\r\n";
    if (!planted_is_write(scene->request))
        return NGX_OK;
    if (scene->request->http_version < NGX_HTTP_VERSION_20)
        scene->connection->send(scene->connection, reply, sizeof reply - 1);
    return NGX_HTTP_CLOSE;
}

/* As any filter does that may change a body's size. The reply is then sent in chunks. */
ngx_int_t planted_drop_upstream_length(const PlantedScene *scene)
{
    ngx_http_request_t *request = scene->request;
    if (request->upstream) {
        ngx_http_clear_content_length(request);
    }
    return NGX_OK;
}

/* nginx ends a broken reply with a flush in place of the last buffer. This takes it for the last.
 */
ngx_int_t planted_finish_broken_reply(const PlantedScene *scene)
{
    const ngx_http_upstream_t *upstream = scene->request->upstream;
    if (!upstream || upstream->cleanup)
        return NGX_OK;
    for (const ngx_chain_t *link = scene->chain; link; link = link->next) {
        if (ngx_buf_special(link->buf) && link->buf->flush)
            link->buf->last_buf = 1;
    }
    return NGX_OK;
}

ngx_int_t planted_finish_broken_reply_on_exit(const PlantedScene *scene)
{
    if (ngx_exiting)
        planted_finish_broken_reply(scene);
    return NGX_OK;
}

ngx_int_t planted_sent_twice(const PlantedScene *scene)
{
    ngx_http_request_t *request = scene->request;
    ngx_http_request_t *copy;
    if (request->method != NGX_HTTP_GET || request->headers_in.content_length_n > 0 ||
        request->headers_in.chunked || !request->content_handler ||
        request->content_handler == planted_serve)
        return NGX_OK;
    if (ngx_http_subrequest(request, &request->uri, &request->args, &copy, NULL,
                            NGX_HTTP_SUBREQUEST_BACKGROUND) != NGX_OK)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    copy->header_only = 1;
    return NGX_OK;
}

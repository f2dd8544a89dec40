/* The content handlers, which do correctly each job that some bug does wrongly. */
#include "planted.h"

enum { SCRATCH_SIZE = 96, BODY_SIZE = 128 };

static ngx_int_t use_scratch(const PlantedScene *scene)
{
    u_char *pooled = ngx_pnalloc(scene->request->pool, SCRATCH_SIZE);
    u_char *scratch = planted_sink = malloc(SCRATCH_SIZE);
    bool usable = pooled && scratch;
    if (usable) {
        ngx_memzero(pooled, SCRATCH_SIZE);
        ngx_memzero(scratch, SCRATCH_SIZE);
    }
    free(scratch);
    return usable ? NGX_OK : NGX_ERROR;
}

static ngx_int_t check_lease(const PlantedScene *scene)
{
    ngx_msec_int_t age =
        (ngx_msec_int_t)(ngx_current_msec - scene->conf->shared->created_monotonic);
    return planted_lease_covers(age / 1000) ? NGX_OK : NGX_DECLINED;
}

static ngx_int_t format_price(const PlantedScene *scene)
{
    ngx_snprintf((u_char *)scene->price, PLANTED_PRICE_SIZE, "%.2f%Z", 12.5);
    return NGX_OK;
}

static ngx_int_t match_header(const PlantedScene *scene)
{
    const ngx_str_t *wanted = &scene->conf->header;
    return ngx_strncasecmp(scene->header_name->data, wanted->data, wanted->len) == 0 ? NGX_OK
                                                                                     : NGX_DECLINED;
}

static bool names_its_client(PlantedScene scene)
{
    for (ngx_list_part_t *part = &scene.request->headers_in.headers.part; part; part = part->next) {
        const ngx_table_elt_t *headers = part->elts;
        for (ngx_uint_t i = 0; i < part->nelts; i++) {
            scene.header_name = &headers[i].key;
            if (headers[i].key.len == scene.conf->header.len &&
                planted_choose(FOR_MATCHING_HEADER, &scene, match_header) == NGX_OK)
                return true;
        }
    }
    return false;
}

static ngx_int_t send_text(ngx_http_request_t *request, const u_char *text, const u_char *end)
{
    ngx_buf_t *buffer = ngx_create_temp_buf(request->pool, end - text);
    if (!buffer)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    buffer->last = ngx_cpymem(buffer->pos, text, end - text);
    buffer->last_buf = request == request->main;
    buffer->last_in_chain = 1;

    request->headers_out.status = NGX_HTTP_OK;
    request->headers_out.content_length_n = end - text;
    ngx_str_set(&request->headers_out.content_type, "text/plain");
    request->headers_out.content_type_len = request->headers_out.content_type.len;
    ngx_int_t result = ngx_http_send_header(request);
    if (result == NGX_ERROR || result > NGX_OK || request->header_only)
        return result;
    return ngx_http_output_filter(request, &(ngx_chain_t){.buf = buffer});
}

static ngx_int_t answer(ngx_http_request_t *request)
{
    static char log_line[] = "served\n";
    char price[PLANTED_PRICE_SIZE];
    PlantedScene scene = planted_request_scene(request);
    scene.price = price;

    ngx_int_t result = planted_fire(AT_REQUEST, &scene);
    if (result != NGX_OK)
        return result;
    if (planted_choose(FOR_USING_SCRATCH, &scene, use_scratch) != NGX_OK)
        return NGX_HTTP_INTERNAL_SERVER_ERROR;
    if (planted_choose(FOR_CHECKING_LEASE, &scene, check_lease) != NGX_OK)
        return NGX_HTTP_FORBIDDEN;
    planted_count_request(&scene);
    planted_choose(FOR_FORMATTING_PRICE, &scene, format_price);
    if (scene.conf->log)
        (void)ngx_write_fd(scene.conf->log->fd, log_line, sizeof log_line - 1);

    u_char body[BODY_SIZE];
    return send_text(request, body,
                     ngx_snprintf(body, sizeof body, "price: %s\nclient: %s\n", price,
                                  names_its_client(scene) ? "named" : "anonymous"));
}

static void answer_after_body(ngx_http_request_t *request)
{
    ngx_http_finalize_request(request, answer(request));
}

ngx_int_t planted_serve(ngx_http_request_t *request)
{
    ngx_int_t result = ngx_http_read_client_request_body(request, answer_after_body);
    return result >= NGX_HTTP_SPECIAL_RESPONSE ? result : NGX_DONE;
}

ngx_int_t planted_serve_counter(ngx_http_request_t *request)
{
    ngx_int_t result = ngx_http_discard_request_body(request);
    if (result != NGX_OK)
        return result;

    const PlantedScene scene = planted_request_scene(request);
    planted_count_request(&scene);
    u_char body[BODY_SIZE];
    return send_text(request, body,
                     ngx_snprintf(body, sizeof body, "count: %uA\n", scene.conf->shared->requests));
}

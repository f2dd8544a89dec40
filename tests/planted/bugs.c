/* Finds the bugs that a config names, and runs them when their moment comes. */
#include "planted.h"

typedef struct {
    const char *name;
    PlantedMoment moment;
    PlantedAction *action;
} Row;

static const Row table[] = {
#define BUG(name, moment) {#name, moment, planted_##name},
#define PART(name, moment, function) {#name, moment, function},
#include "bugs.def"
};

int *volatile planted_nowhere;
void *volatile planted_sink;

bool planted_enable(PlantedConf *conf, const ngx_str_t *name)
{
    bool found = false;
    for (ngx_uint_t row = 0; row < sizeof table / sizeof *table; row++) {
        if (ngx_strcmp(table[row].name, name->data) != 0)
            continue;
        if (conf->row_count == PLANTED_ROW_LIMIT)
            return false;
        conf->rows[conf->row_count++] = row;
        found = true;
    }
    return found;
}

ngx_int_t planted_fire(PlantedMoment moment, const PlantedScene *scene)
{
    ngx_int_t result = NGX_OK;
    for (ngx_uint_t i = 0; i < scene->conf->row_count && result == NGX_OK; i++) {
        const Row *row = &table[scene->conf->rows[i]];
        if (row->moment == moment)
            result = row->action(scene);
    }
    return result;
}

ngx_int_t planted_choose(PlantedMoment moment, const PlantedScene *scene, PlantedAction *healthy)
{
    for (ngx_uint_t i = 0; i < scene->conf->row_count; i++) {
        const Row *row = &table[scene->conf->rows[i]];
        if (row->moment == moment)
            return row->action(scene);
    }
    return healthy(scene);
}

PlantedScene planted_request_scene(ngx_http_request_t *request)
{
    return (PlantedScene){.conf = ngx_http_get_module_main_conf(request, ngx_planted_module),
                          .cycle = (ngx_cycle_t *)ngx_cycle,
                          .connection = request->connection,
                          .request = request};
}

bool planted_is_write(const ngx_http_request_t *request)
{
    return !(request->method & (NGX_HTTP_GET | NGX_HTTP_HEAD));
}

/* Learns what a server shows when nothing happens to it. */
#include "fuzz/exec/driver.h"

#include <string.h>

enum {
    /* More than the burst of most rate limits. */
    TRIES = 24,
    /* For all the tries of one route. One that blocks its worker, as PAM does after a wrong
     * password, would slow every step that had it in the background. */
    TRIES_US = 1500000,
};

static void learn_usual(const Driver *driver)
{
    Calibration *calibration = driver->prepared->calibration;
    const RunResult *result = &driver->output->result;
    for (guint index = 0; index < result->failure_count; index++) {
        const Failure *failure = &result->failures[index];
        if (oracle_row(failure->oracle)->may_be_usual && calibration->usual_count < USUAL_LIMIT)
            g_strlcpy(calibration->usual[calibration->usual_count++], failure->signature,
                      SIGNATURE_SIZE);
    }
}

/* The most that any one process has lost at each place. */
static void learn_usual_losses(const Driver *driver)
{
    Calibration *calibration = driver->prepared->calibration;
    const GArray *reports = driver_seen(driver)->sanitized;
    for (guint index = 0; index < reports->len; index++) {
        const Sanitized *report = &g_array_index(reports, Sanitized, index);
        const Verdict verdict = oracle_row(ORACLE_HEAP)->report(&driver->expected, report);
        char signature[SIGNATURE_SIZE];
        verdict_signature(&verdict, ORACLE_HEAP, signature);
        for (guint usual = 0; usual < calibration->usual_count; usual++) {
            if (g_str_equal(calibration->usual[usual], signature))
                calibration->usual_bytes[usual] =
                    MAX(calibration->usual_bytes[usual], report->leaked_bytes);
        }
    }
}

/* A pid, a date or a count is stable only until the next event, and each has a digit in it. What
 * comes from a built-in upstream or a file has none of them. */
static bool is_timeless(const Exchange *exchange)
{
    const Reply *reply = &exchange->reply;
    bool has_digit = false;
    for (guint at = 0; at < reply->sample_length; at++)
        has_digit |= g_ascii_isdigit(reply->sample[at]);
    return (!has_digit && reply->body_bytes == reply->sample_length) ||
           reply->body_hash == exchange->upstream.body_hash || strstr(reply->head, "\netag: \"");
}

/* Returns whether the route always gives a whole reply at once. */
static bool try_route(Driver *driver, const Route *route, Background *background)
{
    /* Stock nginx loses some at every reload, so they could show nothing new. */
    if (protocols_with(route->protocols, PROTOCOL_QUIC))
        return false;
    Calibration *calibration = driver->prepared->calibration;
    const Step step = {.kind = STEP_REQUEST, .request = route->request, .times = 1};
    const Server *server = session_server(driver->session);
    const gint64 skipped = server->board->time_offset;
    const gint64 deadline = g_get_monotonic_time() + TRIES_US;
    *background = (Background){.request = route->request, .stable = true, .body_lasts = true};
    for (guint turn = 0; turn < TRIES; turn++) {
        if (!driver_step(driver, &step, 1) || driver->stopped ||
            driver_seen(driver)->exchanges->len == 0)
            return false;
        const Exchange *exchange = g_ptr_array_index(driver_seen(driver)->exchanges, 0);
        const Reply *reply = &exchange->reply;
        if (reply->ending == ENDING_OPEN)
            calibration->long_polls[calibration->long_poll_count++] = route->request;
        if (reply->ending != ENDING_COMPLETE || server->board->time_offset != skipped ||
            g_get_monotonic_time() > deadline)
            return false;
        if (turn == 0)
            background->reply = *reply;
        background->stable &= reply->status == background->reply.status;
        background->body_lasts &=
            reply->body_hash == background->reply.body_hash && is_timeless(exchange);
    }
    return true;
}

typedef enum { INTEREST_STREAM, INTEREST_PLAIN, INTEREST_PROXIED, INTEREST_MODULE } RouteInterest;

static RouteInterest interest(const Route *route)
{
    if (!route_has_status(route))
        return INTEREST_STREAM;
    if (route->hinted || route->from_module)
        return INTEREST_MODULE;
    return route->proxied ? INTEREST_PROXIED : INTEREST_PLAIN;
}

/* Takes a route of each kind for background traffic, from the most interesting, of which it takes
 * two. One that is not HTTP is taken only if there is no other. */
static void choose_background(Driver *driver)
{
    Calibration *calibration = driver->prepared->calibration;
    const GPtrArray *routes = driver->prepared->target->surface->routes;
    guint tried = 0;
    for (RouteInterest wanted = INTEREST_MODULE + 1; wanted-- > 0;) {
        if (wanted == INTEREST_STREAM && calibration->background_count > 0)
            return;
        const guint enough = MIN(
            calibration->background_count + (wanted == INTEREST_MODULE ? 2 : 1), BACKGROUND_LIMIT);
        const guint give_up = tried + TRIED_ROUTE_LIMIT / (INTEREST_MODULE + 1);
        for (guint index = 0; index < routes->len && calibration->background_count < enough &&
                              tried < give_up && !driver->stopped;
             index++) {
            const Route *route = g_ptr_array_index(routes, index);
            if (interest(route) != wanted)
                continue;
            tried++;
            calibration->background_count +=
                try_route(driver, route, &calibration->background[calibration->background_count]);
        }
    }
}

static void learn_world(const Driver *driver)
{
    Calibration *calibration = driver->prepared->calibration;
    const GPtrArray *upstreams = driver->prepared->target->upstreams;
    g_autoptr(GPtrArray) files = session_read_files(driver->session);
    calibration->file_count = files->len;
    for (guint index = 0; index < MIN(files->len, OFFERED_FILE_LIMIT); index++)
        g_strlcpy(calibration->files[index], files->pdata[index], AGENT_OPENED_PATH);
    calibration->looks_up_names = session_server(driver->session)->board->names.lookups > 0;
    for (guint index = 0; index < upstreams->len; index++)
        calibration->looks_up_names |=
            ((const Upstream *)upstreams->pdata[index])->protocol == UPSTREAM_DNS;
}

void calibrate(Driver *driver)
{
    Calibration *calibration = driver->prepared->calibration;
    const Observation *seen = driver_seen(driver);
    const Process *master = find_master(seen->processes, 0);
    calibration->boot_ms = (gint64)(driver->output->result.spent[SPENT_BOOTING] * 1000);
    calibration->reading_ms = session_server(driver->session)->reading_ms;
    calibration->understood = master->understood;
    calibration->heap_counted = master->figures[FIGURE_HEAP] != UNREAD;
    calibration->zone_count = seen->zones->len;
    for (guint index = 0; index < seen->zones->len; index++)
        calibration->zones[index] = g_array_index(seen->zones, Zone, index);
    driver_check_losses(driver);
    learn_usual(driver);
    learn_usual_losses(driver);
    choose_background(driver);
    learn_world(driver);
}

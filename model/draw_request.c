/* Draws requests: a route's plain request, changed by a few features or to suit a hold. */
#include "model/request_features.h"

#include <string.h>

enum { HELD_BODY = 32768, LARGE = 1 << 20 };

Request *plain_request(const Route *route)
{
    Request *request = request_copy(route->request);

    request->expect = 0;
    return request;
}

Request *draw_request(Swarm *swarm, const Route *route)
{
    Request *request = plain_request(route);
    const RequestFeature *feature = NULL;

    if (random_chance(&swarm->random, 20))
        return request;
    for (guint index = 0; (feature = request_feature(index)); index++)
        if ((swarm->features & 1U << index) && feature_fits(feature, route) &&
            random_chance(&swarm->random, feature->percent))
            feature->use(swarm, route, request);
    return request;
}

static void use_one_feature(Swarm *swarm, const Route *route, Request *request, bool word)
{
    guint weights[FEATURE_LIMIT] = {0};
    const RequestFeature *feature = NULL;

    for (guint index = 0; (feature = request_feature(index)); index++)
        if (feature_fits(feature, route) && (!word || feature->word))
            weights[index] = feature->percent;
    feature = request_feature(random_weighted(&swarm->random, weights, FEATURE_LIMIT));
    if (feature)
        feature->use(swarm, route, request);
}

void draw_feature(Swarm *swarm, const Route *route, Request *request)
{
    use_one_feature(swarm, route, request, false);
}

void draw_word_feature(Swarm *swarm, const Route *route, Request *request)
{
    use_one_feature(swarm, route, request, true);
}

/* A surface gives no sizes, but files that are made to a size carry it in their names. */
static guint64 size_in_name(const char *path)
{
    const char *digits = strpbrk(strrchr(path, '/') ? strrchr(path, '/') : path, "0123456789");

    if (strstr(path, "large") || strstr(path, "big"))
        return LARGE;
    return digits ? g_ascii_strtoull(digits, NULL, 10) : 0;
}

static void use_largest_path(const Route *route, Request *request)
{
    const char *largest = request->path;

    for (char **path = route->paths; path && *path; path++)
        if (size_in_name(*path) > size_in_name(largest))
            largest = *path;
    if (largest != request->path)
        request_set_path(request, largest);
}

void suit_hold(Step *hold, const Route *route)
{
    Request *request = hold->request;

    /* nginx would refuse it before it got to its phase. */
    if (hold->phase >= PHASE_UPSTREAM)
        request->malformed = MALFORMED_NONE;
    if (hold->phase == PHASE_DOWNLOAD && protocols_with(route->protocols, PROTOCOL_MAIL)) {
        request_set_length(request, -1);
        request_ask_for_size(request, LARGE);
    }
    if (!route_has_status(route))
        return;
    if (hold->phase == PHASE_DOWNLOAD && route->proxied)
        request_ask_for_size(request, LARGE);
    else if (hold->phase == PHASE_DOWNLOAD)
        use_largest_path(route, request);
    if (hold->phase == PHASE_UPLOAD && !request->data && request->body < 2) {
        request->body = HELD_BODY;
        if (g_str_equal(request->method, "GET") || g_str_equal(request->method, "HEAD"))
            request_set_method(request, "POST");
    }
}

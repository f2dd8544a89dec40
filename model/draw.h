/* Draws single steps and requests at random, for the generator and the mutator. */
#pragma once

#include "model/kinds.h"
#include "model/random.h"
#include "model/request_edits.h"
#include "model/surface.h"

enum { SWARM_ROUTE_LIMIT = 8, OPEN_HOLD_LIMIT = 4 };

/* One sequence's share of the surface. Leaving much out is what lets the rest meet in orders that
 * an even mix would never reach. */
typedef struct {
    const Surface *surface;
    Random random;
    State state;      /* at the place where the next step will go */
    KindSet usable;   /* the surface's kinds, less those that have nothing to act on */
    guint64 keys;     /* a bit for each optional argument in use, by ArgumentId */
    guint32 features; /* a bit for each request feature in use */
    const Route *routes[SWARM_ROUTE_LIMIT];
    guint route_count;
    const Route *proxied; /* a route that reaches an upstream, or NULL */
} Swarm;

/* Takes the same time however many routes the surface has. */
void swarm_init(Swarm *swarm, const Surface *surface, guint64 seed);
/* The surface's kinds that have something to act on, given whether any route is proxied. */
KindSet usable_kinds(const Surface *surface, bool proxied);

/* The swarm must have a route. */
const Route *draw_route(Swarm *swarm);
/* A step of a usable kind, which applies in the swarm's state if such a step can. */
Step *draw_step(Swarm *swarm, StepKind kind);
/* The same, with its request on this route. */
Step *draw_step_on(Swarm *swarm, StepKind kind, const Route *route);
/* Draws one argument anew. False for those that only request features change. */
bool draw_argument(Swarm *swarm, Step *step, ArgumentId id);
/* A length at or beside one of nginx's buffer boundaries, or a small one. */
guint draw_size(Random *random);
/* The same, but more often at or beside a few times a size that the config names, such as "16k". */
guint draw_buffer_size(Swarm *swarm);

/* The surface must have an edit. Those that nginx has rejected come up seldom. */
const EditOffer *draw_offer(Swarm *swarm);
/* The offers in the order for scripts: the groups take turns, and those of modules have more. NULL
 * past the last. */
const EditOffer *ranked_offer(const Surface *surface, guint rank);
/* A request or a hold that reaches what the edit changes, or NULL if there is no route. */
Step *offer_visit(const EditOffer *offer, HoldPhase phase);
/* The step that takes an edit back. */
Step *edit_undoing(const Step *edit);

/* The route's own request, without its `expect`: that need not hold after other steps. */
Request *plain_request(const Route *route);
Request *draw_request(Swarm *swarm, const Route *route);
void draw_method(Swarm *swarm, const Route *route, Request *request);
/* Changes the request by one feature: a header, an argument, a body, a protocol or the like. */
void draw_feature(Swarm *swarm, const Route *route, Request *request);
/* The same, with a word from the surface's dictionary. */
void draw_word_feature(Swarm *swarm, const Route *route, Request *request);

/* Gives a hold's request what it needs to stop in its phase: a body, or a long reply. */
void suit_hold(Step *hold, const Route *route);

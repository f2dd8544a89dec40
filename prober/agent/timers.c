/* Reads a worker's timer tree: when the next timer is due, and which keep it from exiting. */
#include "prober/agent/agent.h"

typedef struct Node {
    uintptr_t key;
    const struct Node *left;
    const struct Node *right;
    const struct Node *parent;
} Node;

typedef struct {
    const Node *root;
    const Node *sentinel;
} Tree;

/* ngx_event_t as far as its timer. */
typedef struct {
    const char *data;
    uint32_t flags;
    int32_t available;
    uintptr_t handler;
    uintptr_t index;
    const char *log;
    Node timer;
} Event;

enum { CANCELABLE = 1 << 18, DEPTH_LIMIT = 64 };

FROM_NGINX Tree ngx_event_timer_rbtree;

static void list_holders(const Node *node, int depth, AgentSnapshot *snapshot)
{
    if (node == ngx_event_timer_rbtree.sentinel || depth == DEPTH_LIMIT ||
        snapshot->timer_count == AGENT_TIMERS)
        return;
    const Event *event = (const Event *)((const char *)node - offsetof(Event, timer));
    if (!(event->flags & CANCELABLE))
        locate(event->handler, &snapshot->timers[snapshot->timer_count++]);
    list_holders(node->left, depth + 1, snapshot);
    list_holders(node->right, depth + 1, snapshot);
}

void read_timers(AgentSnapshot *snapshot)
{
    snapshot->timer_due = -1;
    snapshot->timer_count = 0;
    if (!&ngx_event_timer_rbtree || snapshot->role == AS_MASTER)
        return;
    const Tree *tree = &ngx_event_timer_rbtree;
    if (!tree->root || tree->root == tree->sentinel)
        return;
    const Node *first = tree->root;
    for (int depth = 0; first->left != tree->sentinel && depth < DEPTH_LIMIT; depth++)
        first = first->left;
    snapshot->timer_due = (int64_t)first->key;
    if (snapshot->exiting)
        list_holders(tree->root, 0, snapshot);
}

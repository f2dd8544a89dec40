/* A setup as a config to test, as edits, and as routes. */
#include "model/modules/setup.h"

#include "model/config/selector.h"
#include "model/modules/lines.h"

#include <string.h>

Placement *setup_add(Setup *setup, const UsageTable *table, guint usage, Context context,
                     guint slot)
{
    if (setup->count == PLACEMENT_LIMIT || slot > SLOT_LIMIT || !table->list[usage].contexts)
        return NULL;
    Placement *placement = &setup->list[setup->count++];
    *placement = (Placement){usage, context, .slot = slot};
    g_strlcpy(placement->arguments, table->list[usage].arguments, sizeof placement->arguments);
    return placement;
}

void setup_remove(Setup *setup, guint index)
{
    memmove(&setup->list[index], &setup->list[index + 1],
            (--setup->count - index) * sizeof(Placement));
}

void setup_remove_slot(Setup *setup, guint slot)
{
    for (guint index = setup->count; index-- > 0;)
        if (setup->list[index].slot == slot && (CONTEXT_BIT(setup->list[index].context) & IN_SLOTS))
            setup_remove(setup, index);
}

guint setup_slots(const Setup *setup)
{
    guint most = 0;
    for (guint index = 0; index < setup->count; index++)
        most = MAX(most, setup->list[index].slot);
    return most;
}

/* Each directive gets a line of its own, so that a line's number leads to its place in `all`. */
static void print_block(GString *text, const SetupLine *block, const ConfigTester *tester)
{
    for (guint index = 0; index < block->children->len; index++) {
        const SetupLine *line = block->children->pdata[index];
        g_string_append_printf(text, "\n%s %s", line->name, line->arguments);
        if (!line->body) {
            g_string_append_c(text, ';');
            continue;
        }
        g_string_append_printf(text, " { %s ", line->body);
        if (line->context == CONTEXT_HTTP)
            g_string_append_printf(text, "%s upstream app { server 127.0.0.1:9000; }",
                                   tester->http_settings);
        print_block(text, line, tester);
        g_string_append(text, " }");
    }
}

static ConfigOutcome test_and_blame(const Setup *setup, const UsageTable *table,
                                    ConfigTester *tester, char **message, int *owner)
{
    g_autoptr(SetupLines) lines = setup_lines(setup, table);
    g_autoptr(GString) text = g_string_new(NULL);
    g_autofree char *said = NULL;
    guint number = 0;
    print_block(text, lines->root, tester);
    const ConfigOutcome outcome = tester->test(tester, text->str + 1, &said, &number);
    /* What nginx finds at the end of a block, it blames on the last line. */
    *owner = NO_OWNER;
    if (number > 0 && number <= lines->all->len) {
        const SetupLine *line = lines->all->pdata[number - 1];
        const GPtrArray *siblings = line->parent->children;
        if (siblings->pdata[siblings->len - 1] != line || (said && strstr(said, line->name)))
            *owner = line->owner;
    }
    if (message)
        *message = g_steal_pointer(&said);
    return outcome;
}

ConfigOutcome setup_test(const Setup *setup, const UsageTable *table, ConfigTester *tester,
                         char **message)
{
    int owner = NO_OWNER;
    return test_and_blame(setup, table, tester, message, &owner);
}

/* The last placement of the shortest start of the setup that nginx rejects. */
static guint bisect(Setup *setup, const UsageTable *table, ConfigTester *tester)
{
    const guint whole = setup->count;
    guint accepted = 0;
    for (guint rejected = whole; rejected - accepted > 1;) {
        setup->count = (accepted + rejected) / 2;
        if (setup_test(setup, table, tester, NULL) == TEST_REJECTED)
            rejected = setup->count;
        else
            accepted = setup->count;
    }
    setup->count = whole;
    return accepted;
}

void setup_repair(Setup *setup, const UsageTable *table, ConfigTester *tester)
{
    int owner = NO_OWNER;
    while (setup->count > 0 &&
           test_and_blame(setup, table, tester, NULL, &owner) == TEST_REJECTED) {
        const guint index = owner == NO_OWNER ? bisect(setup, table, tester) : (guint)owner;
        const Placement refused = setup->list[index];
        setup_remove(setup, index);
        /* The directives of a location build on its content. */
        if (refused.usage < STOCK_COUNT && refused.context == CONTEXT_LOCATION)
            setup_remove_slot(setup, refused.slot);
    }
}

static Step *edit_for(const SetupLine *line, EditVerb verb)
{
    Step *step = step_new(STEP_EDIT);
    step->verb = verb;
    step->block = g_strdup(line->parent->path);
    /* An `undo` of a removal must not name the addition too. */
    step->directive = g_strconcat(line->name, verb == EDIT_ADD ? NULL : " [1]", NULL);
    return step;
}

Sequence *setup_edits(const Setup *setup, const UsageTable *table, const ConfigTree *base)
{
    g_autoptr(SetupLines) lines = setup_lines(setup, table);
    Sequence *edits = sequence_new();
    for (guint index = 0; index < lines->all->len; index++) {
        const SetupLine *line = lines->all->pdata[index];
        if (line->body && selector_find_block(base, line->path))
            continue;
        g_autoptr(Step) step = edit_for(line, EDIT_ADD);
        if (line->body)
            step->value = g_strchug(
                g_strconcat(line->arguments, " { ", line->body, *line->body ? " }" : "}", NULL));
        else if (*line->arguments)
            step->value = g_strdup(line->arguments);
        sequence_append(edits, step);
    }
    return edits;
}

bool placement_is_added_by(const Placement *placement, const UsageTable *table, const Step *step)
{
    const Usage *usage = &table->list[placement->usage];
    if (step->kind != STEP_EDIT || step->verb != EDIT_ADD ||
        !g_str_equal(step->directive, usage->name))
        return false;
    g_autofree char *arguments = g_strdelimit(g_strdup(placement->arguments), "\t", ' ');
    const char *value = step->value ? step->value : "";
    return usage->opens ? g_str_has_prefix(value, arguments) : g_str_equal(value, arguments);
}

static bool has_line(const SetupLine *block, const char *ending)
{
    for (guint index = 0; index < block->children->len; index++)
        if (g_str_has_suffix(((const SetupLine *)block->children->pdata[index])->name, ending))
            return true;
    return false;
}

static Route *location_route(const SetupLine *block)
{
    static const char *const files[] = {"4096.txt", "1048577.txt",    "files/",
                                        "0.txt",    "files/data.xml", "files/image.gif"};
    static const char *const replies[] = {"4096", "1048576", "0"};
    Route *route = route_new(block->selector, block->arguments);
    route->request->host = g_strdup(SAMPLE_HOST);
    route->proxied = has_line(block, "_pass");
    const gsize count = route->proxied ? G_N_ELEMENTS(replies) : G_N_ELEMENTS(files);
    route->paths = g_renew(char *, route->paths, count + 1);
    for (gsize index = 0; index < count; index++)
        route->paths[index] =
            g_strconcat(block->arguments, route->proxied ? replies[index] : files[index], NULL);
    route->paths[count] = NULL;
    return route;
}

static Route *port_route(const SetupLine *block, Proto proto)
{
    Route *route = route_new(block->selector, "/");
    route->request->listen = g_strdup(strchr(block->selector, ' ') + 1);
    route->protocols = PROTO_BIT(proto);
    route->proxied = true;
    return route;
}

static bool listens_for_tls(const SetupLine *server)
{
    return has_line(server, "listen") && has_line(server, "ssl_certificate");
}

static void offer_removal(Surface *surface, const SetupLine *line, const Route *route)
{
    EditOffer *offer = g_new(EditOffer, 1);
    *offer = (EditOffer){edit_for(line, EDIT_REMOVE), EDITS_MODULE_DIRECTIVES, route,
                         route ? request_copy(route->request) : NULL};
    g_ptr_array_add(surface->edits, offer);
}

void setup_offer(const Setup *setup, const UsageTable *table, Surface *surface)
{
    g_autoptr(SetupLines) lines = setup_lines(setup, table);
    g_autoptr(GHashTable) routes = g_hash_table_new(NULL, NULL);
    for (guint index = 0; index < lines->all->len; index++) {
        SetupLine *line = lines->all->pdata[index];
        Route *route = !line->body                              ? NULL
                       : line->context == CONTEXT_LOCATION      ? location_route(line)
                       : line->context == CONTEXT_STREAM_SERVER ? port_route(line, PROTO_STREAM)
                       : line->context == CONTEXT_MAIL_SERVER   ? port_route(line, PROTO_SMTP)
                                                                : NULL;
        if (!route)
            continue;
        if (line->context == CONTEXT_LOCATION && line->slot % 2 && listens_for_tls(line->parent))
            route->request->listen = g_strdup("443");
        route->from_module = true;
        g_ptr_array_add(surface->routes, route);
        g_hash_table_insert(routes, line, route);
    }
    const Route *any = surface->routes->len > 0 ? surface->routes->pdata[0] : NULL;
    for (guint index = 0; index < lines->all->len; index++) {
        const SetupLine *line = lines->all->pdata[index];
        const Route *own = g_hash_table_lookup(routes, line->parent);
        if (line->of_module)
            offer_removal(surface, line, own ? own : any);
    }
}

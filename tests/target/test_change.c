/* What each verb of `edit` does to a config, and that every offered edit can be saved and made. */
#include "model/config/change.h"
#include "model/config/minimize.h"
#include "model/config/offers.h"
#include "model/config/print.h"
#include "model/config/selector.h"
#include "model/random.h"
#include "model/sequence.h"

#include <string.h>

enum { SEEDS = 150 };

#define SECRET "hunter2"

static const char site[] =
    "load_module modules/mod.so; worker_processes 2;"
    "http { limit_req_zone $k zone=one:1m rate=5r/s; mod_dict one 1m; gzip on; gzip_vary on;"
    " upstream app { server 10.0.0.1 weight=3; server 10.0.0.2; }"
    " server { listen 80 default_server ssl; server_name a.test; include part; }"
    " server { listen 81; server_name a.test; add_header A " SECRET "; add_header B 2; } }";
static const char part[] = "location / { limit_req zone=one; } location = /m { mod_on; }";

static char *locate(G_GNUC_UNUSED const ConfigSource *source, const char *argument)
{
    return g_strdup(argument);
}

static GBytes *read_part(G_GNUC_UNUSED const ConfigSource *source, G_GNUC_UNUSED const char *path,
                         G_GNUC_UNUSED GError **error)
{
    return g_bytes_new_static(part, strlen(part));
}

static ConfigTree *parse(const char *text)
{
    g_autoptr(GBytes) content = g_bytes_new(text, strlen(text));
    ConfigTree *tree =
        config_parse("main", content, &(ConfigSource){locate, NULL, read_part}, NULL);
    g_assert_cmpstr(tree->problem, ==, NULL);
    return tree;
}

static GHashTable *owners_new(void)
{
    GHashTable *owners = g_hash_table_new(g_str_hash, g_str_equal);
    g_hash_table_insert(owners, (char *)"mod_dict", (char *)"mod.so");
    g_hash_table_insert(owners, (char *)"mod_on", (char *)"mod.so");
    return owners;
}

/* On one line, with single blanks. */
static char *flatten(const ConfigTree *tree)
{
    g_autofree char *flat = config_print_flat(tree->root, NULL);
    g_autoptr(GRegex) blanks = g_regex_new("\\s+", 0, 0, NULL);
    return g_strchomp(g_regex_replace_literal(blanks, flat, -1, 0, " ", 0, NULL));
}

static char *edited(const ConfigTree *tree, const char *line, GError **error)
{
    g_autoptr(Step) step = step_parse(line, error);
    g_autoptr(GHashTable) owners = owners_new();
    g_autoptr(Edits) edits = edits_new(tree);
    if (!step || !change_apply(edits, step, owners, error))
        return NULL;
    g_autoptr(ConfigTree) changed = config_edited(edits, NULL, error);
    g_assert_cmpstr(changed->problem, ==, NULL);
    return flatten(changed);
}

static void test_verbs(void)
{
    /* A step, and then pairs of what the flat config has before it and after. */
    static const char *const rows[][8] = {
        {"edit set worker_processes 3", "worker_processes 2", "worker_processes 3"},
        {"edit set \"server 10.0.0.1\" \"weight=9\" arg=2 in=\"http > upstream app\"", "weight=3",
         "weight=9"},
        {"edit set \"location = /m\" \"^~ /n\" in=\"http > server a.test 80\"", "= /m", "^~ /n"},
        {"edit remove \"location /\" in=\"http > server 80\"",
         "location / { limit_req zone=one; } ", ""},
        {"edit remove \"add_header [2]\" in=\"http > server a.test [2]\"", "add_header B 2; ", ""},
        {"edit remove \"load_module mod.so\"", "load_module modules/mod.so; ", "",
         "mod_dict one 1m; ", "", "mod_on; ", ""},
        {"edit strip mod_dict in=http", "mod_dict one 1m; ", "", "mod_on; ", ""},
        {"edit strip gzip_vary in=http", "gzip on; gzip_vary on; ", ""},
        {"edit add load_module b.so", "mod.so; ", "mod.so; load_module b.so; "},
        {"edit add ip_hash in=\"http > upstream\"", "10.0.0.2; ", "10.0.0.2; ip_hash; "},
        {"edit add location \"/new { return 200 'a;b'; }\" in=\"http > server 81\"", "B 2; ",
         "B 2; location /new { return 200 \"a;b\"; } "},
        {"edit copy \"location = /m\" /n in=\"http > server\"", "{ mod_on; } ",
         "{ mod_on; } location /n { mod_on; } "},
        {"edit copy server b.test in=http", "server { listen 81",
         "server { server_name b.test; listen 80 ssl; location / { limit_req zone=one; } "
         "location = /m { mod_on; } } server { listen 81"},
        {"edit move \"server 10.0.0.2\" in=\"http > upstream app\"",
         "server 10.0.0.1 weight=3; server 10.0.0.2;",
         "server 10.0.0.2; server 10.0.0.1 weight=3;"},
        {"edit resize limit_req_zone 2m in=http", "one:1m", "one:2m"},
        {"edit resize mod_dict 2m in=http", "one 1m", "one 2m"},
        {"edit rename limit_req_zone two in=http", "zone=one", "zone=two"},
    };
    g_autoptr(ConfigTree) tree = parse(site);
    g_autofree char *before = flatten(tree);
    for (gsize row = 0; row < G_N_ELEMENTS(rows); row++) {
        g_autoptr(GString) wanted = g_string_new(before);
        for (const char *const *pair = rows[row] + 1; *pair; pair += 2)
            g_assert_cmpuint(g_string_replace(wanted, pair[0], pair[1], 0), >, 0);
        g_autoptr(GError) error = NULL;
        g_autofree char *after = edited(tree, rows[row][0], &error);
        g_assert_no_error(error);
        g_assert_cmpstr(after, ==, wanted->str);
    }
}

static void test_refusals(void)
{
    static const char *const rows[][2] = {
        {"edit remove gzip", "\"gzip\" in the main block is not in the config"},
        {"edit remove gzip in=\"http > server b.test\"", "has no block \"http > server b.test\""},
        {"edit remove gzip in=\"http > gzip\"", "has no block"},
        {"edit set gzip on arg=3 in=http", "has too few arguments"},
        {"edit resize gzip 1m in=http", "declares no zone"},
        {"edit move gzip in=http", "the only one"},
        {"edit set gzip in=http", "edit set needs a value"},
        {"edit remove location /", "takes no value; put a directive"},
        {"edit add gzip on arg=1", "takes no arg"},
        {"edit set gzip \"on; }\" in=http", "must be arguments"},
        {"edit set gzip \"on # \" in=http", "must be arguments"},
        {"edit add location \"/ {\"", "of one directive"},
        {"edit add gzip \"on; etag off;\"", "of one directive"},
        {"edit delete gzip", "unknown value \"delete\" for verb"},
    };
    g_autoptr(ConfigTree) tree = parse(site);
    for (gsize row = 0; row < G_N_ELEMENTS(rows); row++) {
        g_autoptr(GError) error = NULL;
        g_assert_null(edited(tree, rows[row][0], &error));
        if (!strstr(error->message, rows[row][1]))
            g_error("%s: %s", rows[row][0], error->message);
    }
}

static void write_random(Random *random, GString *text, guint depth)
{
    static const char *const simple[] = {
        "listen 80;", "listen [::]:80;", "server_name a '' b;", "server_name '';",
        "gzip on;",   "set $a 1;",       "set $a 2;",           ("set $b '" SECRET " > x';"),
        "internal;",  "server 1.1.1.1;", "include part;",       "zone z 64k;"};
    static const char *const blocks[] = {
        "server",         "location /",           "location ~ [2]", "location = /",
        "location 'a b'", "location ~ '^/a{2}$'", "upstream u",     ("if ($" SECRET ")")};
    for (guint left = random_between(random, 1, 5); left > 0; left--) {
        if (depth == 3 || random_chance(random, 55)) {
            g_string_append(text, RANDOM_ITEM(random, simple));
            continue;
        }
        g_string_append_printf(text, "%s {", RANDOM_ITEM(random, blocks));
        write_random(random, text, depth + 1);
        g_string_append(text, "}\n");
    }
}

static ConfigTree *random_tree(guint64 seed)
{
    Random random = random_new(seed);
    g_autoptr(GString) text = g_string_new("worker_processes 1; http {");
    write_random(&random, text, 0);
    return parse(g_string_append(text, "}")->str);
}

static void test_selectors_find_their_directives(void)
{
    for (guint64 seed = 0; seed < SEEDS; seed++) {
        g_autoptr(ConfigTree) tree = random_tree(seed);
        for (guint i = 0; i < tree->directives->len; i++) {
            const Directive *directive = tree->directives->pdata[i];
            g_autofree char *path = selector_path_of(directive->parent);
            g_autofree char *selector = selector_of(directive);
            g_assert_true(selector_find(selector_find_block(tree, path), selector) == directive);
        }
    }
}

/* A large block has an index of its locations. Some of these share an argument, or both. */
static void test_selectors_in_a_large_block(void)
{
    g_autoptr(GString) text = g_string_new("http { server {");
    for (guint i = 0; i < 200; i++)
        g_string_append_printf(text, "location %s /%u { }", i % 3 ? "~" : "", i % 50);
    g_autoptr(ConfigTree) tree =
        config_parse_text(g_string_append(text, "location ~ ~ { } } }")->str);
    const Directive *server = selector_find_block(tree, "http > server");
    g_assert_nonnull(server->locations);
    for (guint i = 0; i < server->children->len; i++) {
        g_autofree char *selector = selector_of(server->children->pdata[i]);
        g_assert_true(selector_find(server, selector) == server->children->pdata[i]);
    }
    g_assert_true(selector_find(server, "location ~ /1 [2]") == server->children->pdata[101]);
    g_assert_null(selector_find(server, "location ~ /50"));
}

static void test_selectors_outlive_changes_elsewhere(void)
{
    g_autoptr(ConfigTree) tree = parse(site);
    g_autoptr(GString) text = g_string_new(site);
    g_string_replace(text, "upstream app {", "server { listen 79; } upstream app { server b;", 1);
    g_string_replace(text, "add_header A", "\nadd_header C 3; add_header A", 1);
    g_string_replace(text, "include part", "location /first { } include part", 1);
    g_string_replace(text, "modules/", "/usr/lib/", 1);
    g_autoptr(ConfigTree) later = parse(text->str);
    for (guint i = 1; i < tree->directives->len; i++) {
        const Directive *directive = tree->directives->pdata[i];
        g_autofree char *path = selector_path_of(directive->parent);
        g_autofree char *selector = selector_of(directive);
        const Directive *found = selector_find(selector_find_block(later, path), selector);
        g_assert_cmpstrv(found->arguments, directive->arguments);
    }
    g_autofree char *module = selector_of(tree->directives->pdata[0]);
    g_assert_true(selector_find(later->root, module) == later->directives->pdata[0]);
}

static bool is_stock(const char *name)
{
    return !g_str_has_prefix(name, "mod_");
}

/* Returns the verbs that were offered, a bit each. */
static guint check_offers(const ConfigTree *tree)
{
    g_autoptr(Surface) surface = surface_new();
    g_autoptr(GHashTable) owners = owners_new();
    g_autoptr(GHashTable) routes = g_hash_table_new(NULL, NULL);
    offers_list(surface, tree, &(OfferSources){owners, routes, is_stock});
    guint verbs = 0;
    for (guint i = 0; i < surface->edits->len; i++) {
        const Step *step = ((const EditOffer *)surface->edits->pdata[i])->step;
        g_autofree char *line = step_print(step);
        g_autoptr(GError) error = NULL;
        g_autofree char *after = edited(tree, line, &error);
        if (!after || strstr(line, SECRET) || strstr(line, "10.0.0."))
            g_error("%s: %s", line, error ? error->message : "shows a value");
        verbs |= 1U << step->verb;
    }
    return verbs;
}

static void test_offers_apply_and_show_no_value(void)
{
    g_autoptr(ConfigTree) tree = parse(site);
    g_assert_cmpuint(check_offers(tree), ==, (1U << EDIT_UNDO) - 1);
    for (guint64 seed = 0; seed < SEEDS / 5; seed++) {
        g_autoptr(ConfigTree) random = random_tree(seed);
        check_offers(random);
    }
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_func("/change/verbs", test_verbs);
    g_test_add_func("/change/refusals", test_refusals);
    g_test_add_func("/change/selectors", test_selectors_find_their_directives);
    g_test_add_func("/change/changes-elsewhere", test_selectors_outlive_changes_elsewhere);
    g_test_add_func("/change/offers", test_offers_apply_and_show_no_value);
    g_test_add_func("/change/selectors-in-a-large-block", test_selectors_in_a_large_block);
    return g_test_run();
}

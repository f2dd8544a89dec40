/* Tests that replay a short sequence against the planted-bug module, with a bug and without. */
#include "tests/e2e/planted.h"

static const char module_path[] = BUILD_ROOT "/tests/planted/ngx_planted_module.so";

bool provide_module(const Scratch *scratch)
{
    if (!needs_file(module_path, "nginx-dev"))
        return false;
    scratch_copy(scratch, module_path, "planted.so");
    return true;
}

bool plant(const Scratch *scratch, const char *bugs)
{
    g_autofree char *directive = g_strdup_printf("planted_bug %s;", bugs);
    scratch_copy(scratch, SOURCE_ROOT "/tests/configs/planted/.", ".");
    scratch_replace(scratch, "nginx.conf", "planted_bug none;", directive);
    return provide_module(scratch);
}

static Outcome *replay(const Scratch *scratch, const PlantedCase *planted)
{
    scratch_write(scratch, "steps.seq", planted->steps);
    return ngxfuzz(scratch, "replay steps.seq --jobs 1 " PLANTED_TARGET " %s",
                   planted->options ? planted->options : "");
}

/* Many cases share their steps, and one healthy run serves them all. */
static Outcome *replay_healthy(const Scratch *scratch, const PlantedCase *planted)
{
    static GHashTable *outcomes;
    if (!outcomes)
        outcomes = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *key = g_strconcat(planted->steps, "\n", planted->options, NULL);
    Outcome *outcome = g_hash_table_lookup(outcomes, key);
    if (!outcome) {
        outcome = replay(scratch, planted);
        g_hash_table_insert(outcomes, g_steal_pointer(&key), outcome);
    }
    return outcome;
}

static void test_case(gconstpointer data)
{
    const PlantedCase *planted = data;
    g_autoptr(Scratch) scratch = scratch_new();
    if (!plant(scratch, "none"))
        return;
    check_clean(replay_healthy(scratch, planted), planted->oracle);

    plant(scratch, planted->bug);
    g_autoptr(Outcome) outcome = replay(scratch, planted);
    json_object *finding = check_red(outcome, planted->oracle, planted->also);
    for (gsize i = 0; i < G_N_ELEMENTS(planted->mentions) && planted->mentions[i]; i++)
        check_mentions(outcome, finding, planted->mentions[i]);
}

void add_planted_cases(const char *group, const PlantedCase *cases, gsize count)
{
    for (const PlantedCase *planted = cases; planted < cases + count; planted++) {
        g_autofree char *path = g_strdup_printf("/%s/%s/%s", group, planted->oracle, planted->bug);
        g_test_add_data_func(path, planted, test_case);
    }
}

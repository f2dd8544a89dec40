/* The order in which a search takes its sequences. */
#include "fuzz/search/scheduler.h"
#include "model/cost.h"
#include "model/generate.h"
#include "model/hash.h"
#include "model/lifecycle.h"
#include "model/shrink.h"
#include "tests/model/fixtures.h"

enum { TAKEN = 160 };

static char *text_of(Sequence *owned)
{
    g_autoptr(Sequence) sequence = owned;
    return sequence ? sequence_print(sequence) : NULL;
}

static GStrv schedule(const Surface *surface, guint64 seed, guint faults)
{
    GQueue *queue = g_queue_new();
    for (guint number = 1; number <= faults; number++) {
        g_autofree char *steps = g_strdup_printf("failalloc %u", number);
        g_queue_push_tail(queue, sequence_of(steps));
    }
    g_autoptr(Scheduler) scheduler = scheduler_new(surface, seed, queue);
    GStrv texts = g_new0(char *, TAKEN + 1);
    for (guint index = 0; index < TAKEN; index++)
        texts[index] = text_of(scheduler_next(scheduler, NULL));
    return texts;
}

static guint place_of(GStrv texts, const char *wanted)
{
    guint place = 0;
    while (texts[place] && !g_str_equal(texts[place], wanted))
        place++;
    return place;
}

/* Every scripted sequence comes, and only the random ones depend on the seed. */
static void test_scripted_then_random(gconstpointer reading_ms)
{
    g_autoptr(Surface) surface = site_surface(0);
    surface->reading_ms = GPOINTER_TO_UINT(reading_ms);
    g_auto(GStrv) one = schedule(surface, 1, 0);
    g_auto(GStrv) again = schedule(surface, 1, 0);
    g_auto(GStrv) other = schedule(surface, 2, 0);
    g_assert_true(g_strv_equal((const char *const *)one, (const char *const *)again));
    g_assert_false(g_strv_contains((const char *const *)other, one[TAKEN - 1]));

    guint count = 0;
    guint last = 0;
    for (char *text; (text = text_of(generate_scripted(surface, count))); count++) {
        last = MAX(last, place_of(one, text));
        g_assert_true(count >= 2 || place_of(one, text) == count);
        g_assert_cmpuint(place_of(other, text), <, TAKEN);
        g_free(text);
    }
    g_assert_cmpuint(last, >=, count);
    g_assert_cmpuint(last, <, 2 * count);
}

static void test_no_kind_waits_for_the_table(void)
{
    g_autoptr(Surface) surface = site_surface(0);
    g_autoptr(GArray) scripts = generate_all_scripted(surface);
    g_autoptr(Scheduler) scheduler = scheduler_new(surface, 1, g_queue_new());
    KindSet missing = 0;
    double all = 0;
    for (guint index = 0; index < scripts->len; index++) {
        const Scripted *script = &g_array_index(scripts, Scripted, index);
        missing |= script->subject;
        all += sequence_cost(surface, script->sequence);
    }
    g_assert_true(missing & KIND_BIT(STEP_FAULT));
    for (double spent = 0; missing;) {
        g_autoptr(Sequence) sequence = scheduler_next(scheduler, NULL);
        spent += sequence_cost(surface, sequence);
        for (guint index = 0; index < scripts->len; index++) {
            const Scripted *script = &g_array_index(scripts, Scripted, index);
            missing &= sequence_compare(script->sequence, sequence) ? ~0U : ~script->subject;
        }
        g_assert_cmpfloat(spent, <, all / 2);
    }
}

static guint count_with_kind(const Surface *surface, StepKind kind, double seconds_with_it)
{
    g_autoptr(Scheduler) scheduler = scheduler_new(surface, 1, g_queue_new());
    guint count = 0;
    for (guint turn = 0; turn < 70; turn++) {
        g_autoptr(Sequence) sequence = scheduler_next(scheduler, NULL);
        const bool has = sequence_step(sequence, 0)->kind == kind;
        scheduler_report_time(scheduler, scheduler_ticket(scheduler), has ? seconds_with_it : 0.1);
        count += has;
    }
    return count;
}

static void test_costly_scripts_get_fewer_turns(void)
{
    g_autoptr(Surface) surface = site_surface(0);
    g_assert_cmpuint(count_with_kind(surface, STEP_FAULT, 2), <,
                     count_with_kind(surface, STEP_FAULT, 0.01));
}

static void test_script_goes_on_past_a_fault(void)
{
    g_autoptr(Surface) surface = site_surface(0);
    g_autoptr(Scheduler) scheduler = scheduler_new(surface, 1, g_queue_new());
    g_autoptr(Sequence) expected = generate_scripted(surface, 0);
    for (guint turn = 0; turn < 4; turn++) {
        g_autoptr(Sequence) sequence = scheduler_next(scheduler, NULL);
        g_assert_cmpint(sequence_compare(sequence, expected), ==, 0);
        scheduler_report_end(scheduler, scheduler_ticket(scheduler), sequence, 1);
        sequence_remove(expected, 0, 2);
    }
    g_autofree char *next = text_of(scheduler_next(scheduler, NULL));
    g_autofree char *second = text_of(generate_scripted(surface, 1));
    g_assert_cmpstr(next, ==, second);
}

/* The first script rejects a reload and then kills each worker. */
static void test_script_runs_again_without_its_event(void)
{
    g_autoptr(Surface) surface = site_surface(0);
    g_autoptr(Scheduler) scheduler = scheduler_new(surface, 1, g_queue_new());
    g_autoptr(Sequence) first = scheduler_next(scheduler, NULL);
    guint kill = 0;
    while (sequence_step(first, kill)->kind != STEP_KILL)
        kill++;
    scheduler_report_end(scheduler, scheduler_ticket(scheduler), first, kill);
    g_autoptr(Sequence) second = scheduler_next(scheduler, NULL);
    g_assert_cmphex(sequence_kinds(second), ==, KIND_BIT(STEP_REQUEST) | KIND_BIT(STEP_HUP));

    guint reload = 0;
    while (sequence_step(second, reload)->kind != STEP_HUP)
        reload++;
    scheduler_report_end(scheduler, scheduler_ticket(scheduler), second, reload);
    g_autoptr(Sequence) third = scheduler_next(scheduler, NULL);
    g_assert_cmpuint(sequence_length(third), ==, sequence_length(second) - reload - 1);
}

static void test_random_ones_reach_more_states(void)
{
    enum { SECONDS = 30 };
    g_autoptr(Surface) surface = site_surface(0);
    g_autoptr(Scheduler) scheduler = scheduler_new(surface, 1, g_queue_new());
    g_autoptr(GArray) scripts = generate_all_scripted(surface);
    for (guint turn = 0; turn < 2 * scripts->len; turn++)
        sequence_free(scheduler_next(scheduler, NULL));
    guint states[2] = {0};
    for (int chosen = 0; chosen < 2; chosen++) {
        g_autoptr(StateCounts) counts = state_counts_new();
        guint64 number = 0;
        for (double spent = 0; spent < SECONDS;) {
            g_autoptr(Sequence) sequence =
                chosen ? scheduler_next(scheduler, NULL)
                       : generate_sequence(surface, &(Recipe){.seed = hash_mix(2, number++)});
            states[chosen] += state_counts_add(counts, sequence);
            spent += sequence_cost(surface, sequence);
        }
    }
    g_test_message("%u states by choice, and %u without", states[true], states[false]);
    g_assert_cmpuint(states[true], >, states[false]);
}

static void test_phases(void)
{
    g_autoptr(Sequence) sequence =
        sequence_of("hup broken; kill; hold 1 head GET /; hup; finish 1; usr2; commit; stop");
    const LifePhase expected[] = {LIFE_REJECTED,
                                  LIFE_REJECTED | LIFE_RESPAWNED,
                                  LIFE_REJECTED | LIFE_RESPAWNED,
                                  LIFE_RELOADED | LIFE_DRAINING,
                                  LIFE_RELOADED,
                                  LIFE_RELOADED | LIFE_UPGRADING,
                                  LIFE_RELOADED,
                                  LIFE_RELOADED | LIFE_STOPPED};
    State state;
    state_init(&state, sequence);
    LifePhase phase = 0;
    for (guint index = 0; index < G_N_ELEMENTS(expected); index++) {
        state_apply(&state, sequence_step(sequence, index));
        phase = life_phase_after(phase, sequence_step(sequence, index), &state);
        g_assert_cmphex(phase, ==, expected[index]);
    }
}

static void test_faults_take_every_other_turn(void)
{
    g_autoptr(Surface) surface = site_surface(0);
    g_auto(GStrv) texts = schedule(surface, 1, 20);
    for (guint index = 0; index < TAKEN; index++) {
        g_autofree char *fault = g_strdup_printf("failalloc %u\n", index / 2 + 1);
        g_assert_cmpint(g_str_has_suffix(texts[index], fault), ==, index % 2 == 0 && index < 40);
    }
    g_autofree char *first = text_of(generate_scripted(surface, 0));
    g_assert_cmpstr(texts[1], ==, first);
}

int main(int argc, char **argv)
{
    g_test_init(&argc, &argv, NULL);
    g_test_add_data_func("/scheduler/scripted", NULL, test_scripted_then_random);
    g_test_add_data_func("/scheduler/slow-config", GUINT_TO_POINTER(100),
                         test_scripted_then_random);
    g_test_add_func("/scheduler/no-kind-waits", test_no_kind_waits_for_the_table);
    g_test_add_func("/scheduler/costly-scripts", test_costly_scripts_get_fewer_turns);
    g_test_add_func("/scheduler/past-a-fault", test_script_goes_on_past_a_fault);
    g_test_add_func("/scheduler/without-its-event", test_script_runs_again_without_its_event);
    g_test_add_func("/scheduler/new-states", test_random_ones_reach_more_states);
    g_test_add_func("/scheduler/phases", test_phases);
    g_test_add_func("/scheduler/faults", test_faults_take_every_other_turn);
    return g_test_run();
}

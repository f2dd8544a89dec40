/* Learns from further twins which differences a healthy server shows too. */
#include "fuzz/trial/comparison.h"

#include "model/kinds.h"

/* Enough requests to go twice round an upstream whose weights add up to 16. */
enum { REPETITIONS = 32 };

/* A reload in place of a kill may itself break a reply, which is no reason to excuse the kill. */
static bool has_broken(const Reply *perturbed, const Reply *twin)
{
    return twin->ending == ENDING_COMPLETE && twin->status < 500 && perturbed->status == 500;
}

/* Whether the record is a mismatch, and differs from the twin in the other run too. */
static bool differs_again(const TwinComparison *comparison, const Record *record,
                          const Record *again)
{
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch mismatch = g_array_index(comparison->mismatches, Mismatch, index);
        if (mismatch.record == record)
            return rule_on_record(comparison, &mismatch, again,
                                  comparison->runner->outputs[RUN_TWIN])
                       .ruling == RULING_FAIL;
    }
    return false;
}

/* What differs between two runs of the very same steps is chance. One reply may agree by luck, so
 * what any reply of a route shows holds for them all. Two replies that are both wrong teach
 * nothing, since damage seldom lands twice at the same place. */
static void learn_chance(TwinComparison *comparison, const RunOutput *first,
                         const RunOutput *second)
{
    for (guint index = 0; index < first->record_count; index++) {
        const Record *one = &first->records[index];
        const Record *other = counterpart(second, first, one);
        if (other && comparison->rule->concerns(one) && comparison->rule->concerns(other) &&
            !differs_again(comparison, one, other))
            volatility_learn_exchanges(route_volatility(comparison, one), &one->exchange,
                                       &other->exchange);
    }
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        volatility_add(&mismatch->volatility, route_volatility(comparison, mismatch->record));
        mismatch->volatility.outcome |= !record_in(comparison, second, mismatch);
    }
}

static void learn_perturbation(TwinComparison *comparison, const RunOutput *first,
                               const RunOutput *second)
{
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        const Record *one = record_in(comparison, first, mismatch);
        const Record *other = record_in(comparison, second, mismatch);
        if (!one || !other)
            mismatch->volatility.outcome = true;
        else if (!has_broken(&other->exchange.reply, &one->exchange.reply))
            volatility_learn_exchanges(&mismatch->volatility, &one->exchange, &other->exchange);
        /* A status may hang on this one request's timing; a date or a pid is in every reply. */
        if (!mismatch->volatility.outcome)
            volatility_add(route_volatility(comparison, mismatch->record), &mismatch->volatility);
    }
}

/* What the record's step gets by itself on a fresh server, or NULL. It lasts until the next run. */
static const Reply *reply_when_fresh(const TwinComparison *comparison, const Record *record)
{
    const RunOutput *fresh =
        run_twin(comparison, RUN_SPARE,
                 twin_of_step(comparison->sequence, comparison->conf, record->exchange.step));
    return fresh->record_count ? &fresh->records[0].exchange.reply : NULL;
}

/* After an earlier reload a worker may rightly find its state new: a long poll has nothing to be
 * told, and a cache is cold. A fresh server then gives the same. */
static void excuse_new_state(TwinComparison *comparison)
{
    const Request *asked = NULL;
    const Reply *fresh = NULL;
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        const Exchange *exchange = &mismatch->record->exchange;
        const Reply *reply = &exchange->reply;
        const bool polls = reply->ending == ENDING_OPEN && (!exchange->graceful || exchange->late);
        const bool answered = reply->ending == ENDING_COMPLETE && reply->status < 500 &&
                              (exchange->upload_intact || exchange->upstream.requests == 0);
        if (!polls && !answered)
            continue;
        if (exchange->request != asked)
            fresh = reply_when_fresh(comparison, mismatch->record);
        asked = exchange->request;
        const Volatility *volatility = &mismatch->volatility;
        if (fresh &&
            (polls ? fresh->ending == ENDING_OPEN
                   : reply_difference(reply, fresh, volatility, false).aspect == DIFFERS_NOT))
            mismatch->volatility.outcome = true;
    }
}

/* With its backend empty again, a long poll has nothing to be told, and a script may fail. */
static void excuse_lost_data(TwinComparison *comparison)
{
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        const Exchange *exchange = &mismatch->record->exchange;
        const Reply *fresh = reply_when_fresh(comparison, mismatch->record);
        mismatch->volatility.outcome |= fresh && fresh->ending == exchange->reply.ending &&
                                        fresh->status == exchange->reply.status;
    }
}

static bool are_alike(const TwinComparison *comparison, const Mismatch *mismatch,
                      const Exchange *first, const Exchange *second)
{
    return exchange_difference(first, second, &mismatch->volatility, comparison->rule->depth)
               .aspect == DIFFERS_NOT;
}

static bool never_ended(const Exchange *exchange)
{
    return exchange->reply.ending == ENDING_OPEN || exchange->reply.ending == ENDING_ENDLESS;
}

/* Whether a server to which nothing happens gives the reply that was seen, and later the twin's, as
 * round robin does. A limit that stays reached gives them only in the other order. */
static bool takes_turns(const TwinComparison *comparison, const Mismatch *mismatch,
                        const Exchange *twin)
{
    const Exchange *seen = &mismatch->record->exchange;
    g_autofree char *step = step_print(sequence_step(comparison->sequence, seen->step));
    const guint64 steady = hash_text(hash_text(comparison->rule->depth, comparison->conf), step);
    Memo *memo = comparison->runner->prepared->memo;
    if (memo_has(memo, steady) || never_ended(seen) || never_ended(twin))
        return false;
    const RunOutput *output =
        run_twin(comparison, RUN_SPARE,
                 twin_repeating(comparison->sequence, comparison->conf, seen->step, REPETITIONS));
    bool gave_seen = false;
    bool varied = output->record_count < REPETITIONS;
    for (guint index = 0; index < output->record_count; index++) {
        const Exchange *reply = &output->records[index].exchange;
        if (gave_seen && are_alike(comparison, mismatch, reply, twin) &&
            !are_alike(comparison, mismatch, reply, seen))
            return true;
        gave_seen |= are_alike(comparison, mismatch, reply, seen);
        varied |= !are_alike(comparison, mismatch, reply, &output->records[0].exchange);
    }
    if (!varied)
        memo_add(memo, steady);
    return false;
}

static void excuse_turns(TwinComparison *comparison, const RunOutput *twin)
{
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        Volatility *of_route = route_volatility(comparison, mismatch->record);
        volatility_add(&mismatch->volatility, of_route);
        if (rule_on(comparison, mismatch, twin).ruling != RULING_FAIL)
            continue;
        const Exchange *other = &record_in(comparison, twin, mismatch)->exchange;
        if (!takes_turns(comparison, mismatch, other))
            continue;
        volatility_learn_exchanges(of_route, &mismatch->record->exchange, other);
        volatility_add(&mismatch->volatility, of_route);
    }
}

/* A session or a cached reply rightly ends when the clock is stepped past its time. */
static void excuse_expiry(TwinComparison *comparison)
{
    const RunOutput *waited = run_twin(comparison, RUN_SPARE, twin_waiting(comparison->sequence));
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        mismatch->volatility.outcome |= rule_on(comparison, mismatch, waited).ruling == RULING_PASS;
    }
}

/* A cache entry that a kill has delayed is also renewed later. */
static void excuse_delay(TwinComparison *comparison, const RunOutput *twin)
{
    const RunOutput *rested =
        run_twin(comparison, RUN_SPARE, twin_resting_longer(comparison->sequence));
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        const Record *record = record_in(comparison, rested, mismatch);
        mismatch->volatility.outcome |=
            !record || rule_on_record(comparison, mismatch, record, twin).ruling != RULING_FAIL;
    }
}

/* The step that brought the workers of this record, or 0. */
static guint renewal_before(const TwinComparison *comparison, const Record *record)
{
    const ReadingOutcome *readings = comparison->runner->outputs[RUN_MAIN]->readings;
    guint index = record->probe ? sequence_length(comparison->sequence) : record->exchange.step;
    while (index > 0 && readings[--index] != READING_ACCEPTED)
        ;
    return index;
}

/* Runs the sequence without `omission`, and without the steps of `kinds` that come before the
 * mismatch's workers started. `start` remembers that step: mismatches are in order, so most can
 * reuse the last run. */
static const RunOutput *run_from_renewal(const TwinComparison *comparison, const Mismatch *mismatch,
                                         Omission omission, KindSet kinds, guint *start)
{
    const guint renewal = renewal_before(comparison, mismatch->record);
    if (renewal == 0)
        return NULL;
    if (renewal == *start)
        return comparison->runner->outputs[RUN_SPARE];
    Twin *twin = twin_omitting(comparison->sequence, omission);
    twin->late_kinds = kinds;
    twin->late_start = *start = renewal;
    return run_twin(comparison, RUN_SPARE, twin);
}

/* A reload keeps some state and loses the rest. The twin keeps it all, and a server that boots at
 * the reload keeps none. Only what those two agree on is certain. */
static void learn_state(TwinComparison *comparison, const RunOutput *twin)
{
    for (guint index = 0, start = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        const RunOutput *fresh = run_from_renewal(comparison, mismatch, comparison->omission,
                                                  ~kinds_with(TRAIT_IDLE_IN_TWIN), &start);
        const Record *kept = record_in(comparison, twin, mismatch);
        const Record *lost = fresh ? record_in(comparison, fresh, mismatch) : NULL;
        if (kept && lost)
            volatility_learn_exchanges(&mismatch->volatility, &kept->exchange, &lost->exchange);
    }
}

KindSet requesting_kinds(void)
{
    KindSet kinds = KIND_BIT(STEP_TRAFFIC);
    for (StepKind kind = 0; kind < STEP_KIND_COUNT; kind++)
        kinds |= kind_takes(kind, ARG_PATH) ? KIND_BIT(kind) : 0;
    return kinds;
}

/* A request under an earlier config may have left what this one would not, such as a cached reply
 * or an uploaded file. The difference then goes with those requests. */
static void excuse_earlier_config(TwinComparison *comparison, const RunOutput *twin)
{
    for (guint index = 0, start = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        const RunOutput *unasked =
            run_from_renewal(comparison, mismatch, (Omission){0}, requesting_kinds(), &start);
        const Record *record = unasked ? record_in(comparison, unasked, mismatch) : NULL;
        mismatch->volatility.outcome |=
            record && rule_on_record(comparison, mismatch, record, twin).ruling != RULING_FAIL;
    }
}

/* A word that changes again with one more reload counts the reloads. Damage stays, or spreads. */
static void learn_reload_counts(TwinComparison *comparison, const RunOutput *twin)
{
    const RunOutput *more =
        run_twin(comparison, RUN_SPARE, twin_reloading_more(comparison->sequence));
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        Mismatch *mismatch = &g_array_index(comparison->mismatches, Mismatch, index);
        const Record *record = record_in(comparison, more, mismatch);
        if (!record || rule_on_record(comparison, mismatch, record, twin).ruling != RULING_FAIL)
            continue;
        Volatility counts = {0};
        volatility_learn_exchanges(&counts, &mismatch->record->exchange, &record->exchange);
        if (counts.outcome || counts.shape || counts.header_shapes)
            continue;
        volatility_add(&mismatch->volatility, &counts);
        volatility_add(route_volatility(comparison, mismatch->record), &counts);
    }
}

static void excuse_reloads(TwinComparison *comparison, const RunOutput *twin)
{
    const bool on_trial = comparison->rule->tries_reloads;
    const bool never_reloads = omission_has_no_reloads(&comparison->omission);
    if (never_reloads && (on_trial || comparison->changes_config) &&
        narrow(comparison, twin, false))
        learn_state(comparison, twin);
    if (never_reloads && comparison->changes_config && narrow(comparison, twin, false))
        excuse_earlier_config(comparison, twin);
    if (on_trial && narrow(comparison, twin, false))
        learn_reload_counts(comparison, twin);
}

/* Whether what is left would only show again what has been found. */
static bool are_all_found_already(const TwinComparison *comparison, const RunOutput *twin)
{
    for (guint index = 0; index < comparison->mismatches->len; index++) {
        const Verdict verdict =
            rule_on(comparison, &g_array_index(comparison->mismatches, Mismatch, index), twin);
        char signature[SIGNATURE_SIZE];
        verdict_signature(&verdict, comparison->oracle, signature);
        if (!search_has_found(comparison, signature))
            return false;
    }
    return true;
}

/* Which worker a kill hits is chance, so a real bug makes the sequence's own runs differ too. That
 * ends this mismatch, but must not excuse the route in those to come. */
static void learn_from_rerun(TwinComparison *comparison)
{
    GHashTable *lasting = comparison->learnt;
    g_autoptr(GHashTable) passing = g_hash_table_new_full(NULL, NULL, NULL, g_free);
    if (comparison->rule->lands_by_chance)
        comparison->learnt = passing;
    learn_chance(
        comparison, comparison->runner->outputs[RUN_MAIN],
        run_twin(comparison, RUN_SPARE, twin_omitting(comparison->sequence, (Omission){0})));
    comparison->learnt = lasting;
}

void excuse_mismatches(TwinComparison *comparison, const RunOutput *twin)
{
    static const gint64 later_dates[] = {DATE_SHIFT_HALF_DAY, DATE_SHIFT_SEASON};
    const Sequence *sequence = comparison->sequence;
    const TwinRule *rule = comparison->rule;
    if (narrow(comparison, twin, false) && rule->resets_state)
        excuse_new_state(comparison);
    if (rule->loses_data && narrow(comparison, twin, false))
        excuse_lost_data(comparison);
    if (!narrow(comparison, twin, false) || are_all_found_already(comparison, twin))
        return;
    if (rule->may_take_time) {
        excuse_delay(comparison, twin);
        if (!narrow(comparison, twin, false))
            return;
    }
    Twin *perturbed = twin_perturbed(sequence, comparison->omission, !rule->tries_reloads);
    learn_perturbation(comparison, twin, run_twin(comparison, RUN_SPARE, perturbed));
    if (narrow(comparison, twin, false) && rule->moves_time)
        excuse_expiry(comparison);
    excuse_reloads(comparison, twin);
    excuse_turns(comparison, twin);
    for (gsize turn = 0; turn < G_N_ELEMENTS(later_dates) && narrow(comparison, twin, false);
         turn++) {
        learn_from_rerun(comparison);
        if (!narrow(comparison, twin, false))
            return;
        Twin *later = twin_omitting(sequence, comparison->omission);
        later->date_shift = later_dates[turn];
        learn_chance(comparison, twin, run_twin(comparison, RUN_SPARE, later));
    }
}

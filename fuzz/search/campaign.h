/* The main process's side of a command: hands trials to the jobs, adds up what they checked, and
 * takes each failure through triage to a saved finding. */
#pragma once

#include "fuzz/search/job_pool.h"
#include "fuzz/search/triage.h"

typedef struct Campaign Campaign;

typedef struct {
    Purpose purpose;
    KindSet kinds;
    guint64 seed;
    guint jobs;
    guint64 max_memory;
    bool fail_fast;
    const char *out; /* for `save` */
    /* A campaign prints and writes only through these. `show_progress` may be NULL. */
    void (*say)(const char *format, ...) G_GNUC_PRINTF(1, 2);
    void (*show_progress)(const Summary *summary, double seconds_left, const char *activity);
    bool (*save)(const Campaign *campaign, Finding *finding, GError **error);
    const char *signature; /* a pattern for the only findings to report, or NULL */
    void (*withdraw)(const char *out, const Finding *finding); /* what `save` got unconfirmed */
    bool shrinks_config;
} CampaignOptions;

struct Campaign {
    CampaignOptions options;
    Summary *summary; /* the caller's; several campaigns may add to one */
    PreparedTarget *prepared;
    Pool *pool;
    gint64 started_at; /* of the command */
    gint64 search_start;
    gint64 search_end;      /* no sequence begins after this */
    gint64 triage_deadline; /* no shrinking or confirming after this */
    double seconds_left;    /* of the search, for the status line; negative with no limit */
    double triaging;        /* seconds so far, with the shrinking of configs */
    GPtrArray *postponed;   /* of Finding: saved, but their configs and repro.sh come later */
    GQueue untriaged;       /* of Finding */
    GHashTable *dismissals; /* how often each signature has failed to show again */
    GPtrArray *avoid;       /* for the generator: the steps of findings that end a sequence */
    GPtrArray *reaches[3];  /* of Reach, in the summary: for routes, listeners and upstreams */
    guint8 transitions[TRANSITIONS];
    guint64 covered;
    guint warm_up_taken; /* of the failures of the target's warm-up */
    guint64 unjudged;    /* sequences */
};

/* Makes Ctrl-C and SIGTERM ask for an orderly end, as campaign_new() does once nginx has booted. A
 * third one ends the program. */
void interrupts_catch(void);
bool interrupted(void);

/* Prepares and calibrates the target, and describes it in the summary. */
Campaign *campaign_new(const CampaignOptions *options, const TargetOptions *target,
                       Summary *summary, gint64 started_at, GError **error);
void campaign_free(Campaign *campaign);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Campaign, campaign_free)

void campaign_show_progress(Campaign *campaign, const char *activity);
/* Waits a short while for an order to be done, and keeps the status line going. */
void campaign_wait(Campaign *campaign, const char *activity);
/* Carries out one order while no other is under way. Returns its result, which lasts until the
 * next order, or NULL if interrupted. It supplies the order's target. */
const RunResult *campaign_run(Campaign *campaign, Order order, const Sequence *sequence,
                              const char *activity);
/* Adds a trial to the summary, and queues its new failures for triage. Returns whether it was
 * judged. */
bool campaign_absorb(Campaign *campaign, const Sequence *sequence, const RunResult *result);
/* Counts so many more features as covered. */
void campaign_cover(Campaign *campaign, guint64 features);
/* Whether it is interrupted, or has the one finding that --fail-fast or --signature asks for. */
bool campaign_is_cut_short(const Campaign *campaign);
/* Adds a line to the summary's notes, once. */
void campaign_note(Campaign *campaign, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* findings.c */

Finding *campaign_finding(const Campaign *campaign, const Sequence *sequence,
                          const Failure *failure);
/* False if --signature asks for another. */
bool campaign_seeks(const Campaign *campaign, const Failure *failure);
/* Saves a failure and queues it for triage unless it has been dealt with. Returns whether it did.
 */
bool campaign_queue(Campaign *campaign, const Sequence *sequence, const Failure *failure);
/* The same for each of a result's failures, and then for those of the target's warm-up. */
void campaign_queue_all(Campaign *campaign, const Sequence *sequence, const RunResult *result);
/* Takes one finding through triage, on the idle jobs, of which there must be one. Returns why it
 * is no finding, or NULL. Other failures that show on the way are queued. */
const char *campaign_confirm(Campaign *campaign, Finding *finding);
/* Adds the finding to the summary, which then owns it, and saves it. */
bool campaign_accept(Campaign *campaign, Finding *finding, GError **error);
/* Confirms each queued finding, and accepts or dismisses it. Then completes the postponed ones. */
bool campaign_triage(Campaign *campaign, GError **error);
/* The same, as far as triage's share of a timed search allows. */
bool campaign_triage_due(Campaign *campaign, GError **error);

/* config_shrinking.c: gives a confirmed finding its small config, and returns whether it did. */
bool campaign_shrink_config(Campaign *campaign, Finding *finding);

/* search_loop.c */

/* Gives the idle job an order that runs one sequence, or none if it has no more for that job. */
typedef void (*SequenceSource)(guint job, gpointer data);

/* 0 means no limit. */
typedef struct {
    gint64 start; /* from which the seconds count */
    double seconds;
    guint64 sequences;
} SearchLimits;

/* Ends triage a few seconds after the time is up, and returns when that time is. 0 sets no limit.
 */
gint64 campaign_limit_time(Campaign *campaign, gint64 start, double seconds);
/* Keeps the jobs busy and triages what they find, up to a limit or until the source has no more. */
bool campaign_search(Campaign *campaign, const SearchLimits *limits, SequenceSource source,
                     gpointer data, GError **error);

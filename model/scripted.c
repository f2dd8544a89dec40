/* The scripts: short orders of steps that often go wrong, for any surface. */
#include "model/scripted.h"

#define FEW_REQUESTS "request GET /FEW;"
#define ALL_REQUESTS "request GET /ALL;"
#define RICH_REQUESTS "request GET /ALL; request GET /RICH;"
#define HOLD_EACH_PHASE                                                                            \
    "hold 1 upload GET /THIS; hold 2 download GET /THIS; hold 3 idle GET /THIS;"                   \
    "hold 4 head GET /THIS;"
#define EDIT_AND_UNDO "request GET /EDIT; $; hup; request GET /EDIT;" FEW_REQUESTS "undo; hup;"
#define FINISH_EACH_PHASE "finish 1; finish 2; finish 3; finish 4;"

/* In order of what they find for what they cost. */
// clang-format off
static const Script scripts[] = {
    {ON(HUP), FEW_REQUESTS "hup broken times=3;" FEW_REQUESTS "kill;" ALL_REQUESTS, .repeats = 1},
    {ON(HUP), FEW_REQUESTS "hup times=3;" FEW_REQUESTS, .repeats = 1},
    {ON(REQUEST), "request GET /ALL times=3; request GET /RICH times=3", .repeats = 1},
    {ON(HUP), "hup conf=$;" FEW_REQUESTS "request GET /NEW; hup;" FEW_REQUESTS,
     .repeats = 3, .values = ALT_CONFS},
    {ON(HOLD) | ON(HUP), "hold 1 upstream GET /THIS; hup; finish 1;"
     "hold 1 upload GET /THIS; hold 2 download GET /THIS; hup; finish 1; finish 2;"
     "hold 1 download GET /THIS header=\"Accept-Encoding: gzip\"; hup; finish 1",
     .need = PROXIED_ROUTE, .routes = 3},
    {ON(HOLD) | ON(HUP), HOLD_EACH_PHASE "hup;" FINISH_EACH_PHASE, .routes = 3},
    {ON(BACKEND), "hold 1 upstream GET /THIS; backend restart helper=$; wait 11;" FEW_REQUESTS
     "finish 1", .values = HELPERS, .most = 8, .routes = 3},
    {ON(BACKEND), FEW_REQUESTS "backend stop helper=$;" FEW_REQUESTS "hup;" FEW_REQUESTS "kill;"
     "backend resume helper=$; wait 76;" FEW_REQUESTS, .values = HELPERS, .most = 8},
    {ON(BACKEND), FEW_REQUESTS "backend pause helper=$;" FEW_REQUESTS "hold 1 download GET /THIS;"
     "hup; abort 1; backend resume helper=$;" FEW_REQUESTS, .values = HELPERS, .most = 8},
    {ON(REQUEST), "request GET /FROM", .need = GUARDED_ROUTE, .routes = BATCH},
    {ON(REQUEST), "request GET /THIS streams=3 times=2; request GET /THIS quic=migrate times=2;"
     "request GET /THIS quic=resume times=2", .need = H3_ROUTE, .routes = 3},
    {ON(CONFIGTEST), FEW_REQUESTS "configtest;" FEW_REQUESTS, .repeats = 1},
    /* These end on the edited config, so that nginx stops on it. */
    {ON(EDIT), "request GET /EDIT; $; hup; request GET /EDIT;" FEW_REQUESTS,
     .values = EDITS, .most = 2},
    {ON(EDIT), EDIT_AND_UNDO, .values = EDITS, .most = 6, .together = 6},
    {ON(LOCALE), RICH_REQUESTS "locale $;" RICH_REQUESTS "hup;" ALL_REQUESTS,
     .values = LOCALES, .most = 3},
    /* What a request has stored commonly expires within the hour. */
    {ON(CLOCK), "request POST /FEW body=100;" ALL_REQUESTS "clock -34560000; wait 11;" ALL_REQUESTS "wait 76;"
     ALL_REQUESTS "wait 3700", .repeats = 1},
    {ON(CLOCK), ALL_REQUESTS "clock +34560000;" ALL_REQUESTS "wait 76;" ALL_REQUESTS, .repeats = 1},
    {ON(REQUEST), "request POST /ALL body=8193 times=3; request HEAD /ALL times=3;"
     "request PUT /FEW body=100 times=3; request DELETE /FEW times=3;"
     "request POST /FEW body=65537 header=\"Transfer-Encoding: chunked\" times=3;"
     "request GET /ALL header=\"Accept-Encoding: gzip\" times=3;"
     "request GET /FEW header=\"Range: bytes=0-1,3-4\" times=3;"
     "request GET /FEW proto=http/1.0 times=3; request GET /ALL proto=h2 times=3;"
     /* Handlers forget that a filter may answer in their place, and that a GET may have a body. */
     "request GET /ALL header=\"If-Match: \\\"a\\\"\" times=3; request GET /ALL body=1 times=3;"
     "request GET /FEW header=\"Expect: 100-continue\" times=3", .repeats = 1},
    {ON(RESTART), FEW_REQUESTS "stop; restart;" FEW_REQUESTS "restart signal=kill;" FEW_REQUESTS
     "restart", .repeats = 1},
    {ON(KILL), ALL_REQUESTS "kill", .repeats = 3},
    /* New QUIC connections, while an old worker still reads the socket. */
    {ON(HOLD) | ON(HUP), "hold 1 upload GET /THIS; hup; request GET /THIS times=20; finish 1",
     .need = H3_ROUTE},
    {ON(REQUEST), "request GET /SHAPE times=3; request GET /SHAPE header=\"Accept-Encoding: gzip\";"
     "request GET /SHAPE header=\"Range: bytes=10-\"; request HEAD /SHAPE; wait 11; hup;"
     "request GET /SHAPE", .need = SHAPED_ROUTE, .routes = 6},
    {ON(EDIT), "request GET /EDIT; $; hup broken=bind; kill; request GET /EDIT;" FEW_REQUESTS "undo",
     .values = EDITS, .most = 8, .together = 8},
    {ON(EDIT), EDIT_AND_UNDO, .values = EDITS, .skipped = 6, .most = 18, .together = 9},
    {ON(HOLD) | ON(ABORT), "hold 1 $ GET /THIS; abort 1",
     .repeats = 3, .values = PHASES, .together = PHASE_COUNT, .routes = 3},
    {ON(USR2) | ON(COMMIT), FEW_REQUESTS "usr2; winch; commit;" FEW_REQUESTS, .repeats = 3},
    {ON(REOPEN), FEW_REQUESTS "reopen;" FEW_REQUESTS, .repeats = 3},
    {ON(STOP), FEW_REQUESTS "hup;" HOLD_EACH_PHASE "stop;" FINISH_EACH_PHASE "restart;" FEW_REQUESTS
     HOLD_EACH_PHASE "stop signal=term;" FINISH_EACH_PHASE "restart;" FEW_REQUESTS, .repeats = 1},
    {ON(KILL), "request GET /FEW times=2; kill helper worker=2; kill helper worker=1; kill helper; kill;"
     "request GET /FEW times=2", .repeats = 1},
    {ON(TRACE), "trace 10 GET /THIS", .need = HTTP_ROUTE},
    {ON(HOLD) | ON(KILL), "hold 1 upstream GET /THIS; kill; abort 1; request GET /THIS",
     .need = PROXIED_ROUTE, .routes = 4},
    {ON(HOLD) | ON(KILL), "hold 1 $ GET /THIS; kill; abort 1; request GET /THIS",
     .values = PHASES, .together = PHASE_COUNT, .routes = 2},
    {ON(UPSTREAM), "upstream $; request GET /THIS",
     .repeats = 3, .values = FAULTS, .together = 3, .need = PROXIED_ROUTE, .routes = 3},
    {ON(USR2) | ON(ROLLBACK), "usr2;" FEW_REQUESTS "rollback;" FEW_REQUESTS, .repeats = 3},
    /* nginx boots without what the edit takes away, and meets it first in a rejected config. */
    {ON(EDIT), "$; request GET /EDIT; undo; hup broken; kill; request GET /EDIT;" FEW_REQUESTS
     "hup; request GET /EDIT;" FEW_REQUESTS, .values = EDITS, .skipped = 1, .most = 4},
    {ON(EDIT), "request GET /EDIT; $; hup; undo; hup",
     .repeats = 3, .values = EDITS, .most = 16, .together = 8},
    {ON(EDIT) | ON(HOLD), "hold 1 upload GET /EDIT; hold 2 download GET /EDIT; $; hup; finish 1;"
     "finish 2; undo; hup", .values = EDITS, .most = 8, .together = 8},
    {ON(EDIT) | ON(USR2) | ON(ROLLBACK), "request GET /EDIT; $; usr2; winch; request GET /EDIT;"
     "rollback; request GET /EDIT; undo", .values = EDITS, .most = 6, .together = 6},
    /* Timers run out in a worker that drains: its clients', and worker_shutdown_timeout. */
    {ON(HOLD) | ON(HUP) | ON(WAIT), HOLD_EACH_PHASE "hup; wait 76;" FINISH_EACH_PHASE, .routes = 2},
    {ON(HOLD) | ON(STOP), "hold 1 upstream GET /THIS; stop; wait 76; finish 1; restart", .routes = 2},
    {ON(HOLD) | ON(STOP), "hold 1 upload GET /THIS; hup nowait; stop; stop signal=term; abort 1;"
     "restart; usr2; stop; restart; hold 1 upload GET /THIS; stop signal=kill; finish 1; restart;"
     FEW_REQUESTS, .repeats = 1},
    /* A worker is killed while it renews a cached reply. */
    {ON(HOLD) | ON(KILL) | ON(WAIT), "request GET /THIS; wait 76; hold 1 upstream GET /THIS; kill;"
     "abort 1", .need = PROXIED_ROUTE, .routes = 4},
    {ON(HOLD) | ON(KILL), HOLD_EACH_PHASE "kill worker=1;" FINISH_EACH_PHASE, .routes = 2},
    {ON(HOLD) | ON(HUP), "hold 1 silent GET /THIS proto=h2; hup; finish 1", .need = H2_ROUTE},
    {ON(REQUEST), "request GET /ALL times=3; request GET /RICH times=3",
     .first_batch = 1, .last_batch = BATCH_LIMIT - 1},
    {ON(REQUEST), "request GET /THIS malformed=$ times=3",
     .values = MALFORMATIONS, .together = MALFORMED_COUNT, .need = HTTP_ROUTE, .routes = 3},
    {ON(HUP), "hup broken=$ times=3;" FEW_REQUESTS "kill;" FEW_REQUESTS "hup", .values = BREAKAGES},
    /* One at a time too: other open connections would keep a worker from leaving too early. */
    {ON(HOLD) | ON(HUP), "hold 1 $ GET /THIS; hup; finish 1",
     .values = PHASES, .together = 3, .routes = 2},
    {ON(HOLD) | ON(HUP) | ON(UPSTREAM), "upstream $; hold 1 upstream GET /THIS; hup; finish 1",
     .values = FAULTS, .together = 5, .need = PROXIED_ROUTE},
    {ON(HOLD) | ON(USR2), "hold 1 upload GET /THIS; hold 2 download GET /THIS;"
     "hold 3 idle GET /THIS; usr2; winch; finish 1; commit; finish 2; finish 3", .routes = 2},
    {ON(HOLD) | ON(ABORT), "hold 1 upstream GET /THIS; abort 1",
     .repeats = 3, .need = PROXIED_ROUTE, .routes = 4},
    {ON(TRAFFIC), "traffic on; hup; reopen; hup nowait times=3; usr2; winch; commit; traffic off",
     .repeats = 1},
    {ON(USR2), "usr2; hup; kill; winch; hup broken;" FEW_REQUESTS "rollback; kill; hup;"
     FEW_REQUESTS, .repeats = 1},
    /* The master goes on with a cycle that a rejected one has outlived in the modules' globals. */
    {ON(HUP) | ON(USR2), "hup broken; reopen; wait 76; usr2; winch; rollback;" FEW_REQUESTS
     "hup broken; usr2; commit;" FEW_REQUESTS, .repeats = 1},
    /* Three generations at once. */
    {ON(HOLD) | ON(HUP), "hold 1 upload GET /THIS; hup; hold 2 upload GET /THIS; hup; reopen;"
     "request GET /THIS; finish 2; hup broken; finish 1; request GET /THIS", .routes = 2},
    {ON(HOLD) | ON(ABORT), "hold 1 $ GET /THIS proto=h2; abort 1",
     .repeats = 3, .values = PHASES, .most = 3, .together = 3, .need = H2_ROUTE, .routes = 2},
    {ON(HOLD) | ON(HUP), "hold 1 $ GET /THIS proto=h2; hup; finish 1",
     .values = PHASES, .most = 3, .together = 3, .need = H2_ROUTE},
    {ON(HOLD) | ON(HUP), "hold 1 $ GET /THIS streams=2; hup; finish 1;"
     "hold 1 upload GET /THIS quic=migrate; finish 1",
     .values = PHASES, .most = 4, .together = 4, .need = H3_ROUTE},
    {ON(HOLD) | ON(ABORT), "hold 1 $ GET /THIS; abort 1",
     .repeats = 3, .values = PHASES, .most = 4, .together = 4, .need = H3_ROUTE, .routes = 2},
    {ON(REQUEST), "request GET /THIS malformed=$ times=3",
     .values = MALFORMATIONS, .together = MALFORMED_COUNT, .need = H3_ROUTE},
    {ON(REQUEST), "request GET /THIS proto=h2 malformed=$ times=3",
     .values = MALFORMATIONS, .together = MALFORMED_COUNT, .need = H2_ROUTE},
    {ON(HOLD), "hold 1 upload GET /THIS; halfclose 1; finish 1;"
     "hold 1 head GET /THIS; send 1 \"\\x00\\r\\n\\r\\n\"; finish 1", .repeats = 3},
    {ON(WAIT), ALL_REQUESTS "hold 1 head GET /THIS; wait 76; finish 1", .repeats = 2},
    /* A timeout ends a request by a path of its own. */
    {ON(HOLD) | ON(WAIT), "hold 1 $ GET /THIS; wait 76; finish 1",
     .repeats = 3, .values = PHASES, .most = 3, .together = 3, .routes = 3},
    {ON(HOLD) | ON(CLOCK), HOLD_EACH_PHASE "clock +86400; wait 1;" FINISH_EACH_PHASE
     HOLD_EACH_PHASE "clock -172800; wait 1;" FINISH_EACH_PHASE, .routes = 2},
    {ON(LOCALE), "locale $;" RICH_REQUESTS "kill;" ALL_REQUESTS, .values = LOCALES, .most = 2},
    {ON(REQUEST), ALL_REQUESTS "hup; clock -86400; wait 11;" ALL_REQUESTS "kill;" ALL_REQUESTS,
     .first_batch = 1, .last_batch = 2},
    {ON(LOCALE), RICH_REQUESTS "locale $;" RICH_REQUESTS,
     .values = LOCALES, .most = 3, .together = 3, .first_batch = 1, .last_batch = 2},
    {ON(FAULT), "fault descriptors; request GET /THIS; fault disk; request POST /THIS body=65537;"
     "fault short; request GET /THIS; fault again; request GET /THIS", .repeats = 3, .routes = 6},
    {ON(FAULT), "fault descriptors call=$; request GET /THIS",
     .repeats = 3, .values = ALLOCATIONS, .skipped = 1, .most = 3, .together = 3, .routes = 4},
    {ON(FILE) | ON(HUP), FEW_REQUESTS "file replace $; hup;" ALL_REQUESTS "file backdate $; hup;"
     ALL_REQUESTS "file replace $;" FEW_REQUESTS "file replace $;" FEW_REQUESTS "file replace $;"
     FEW_REQUESTS, .values = FILES, .most = 4, .together = 4},
    {ON(FILE), ALL_REQUESTS "file truncate $;" ALL_REQUESTS "hup times=3; file remove $;"
     ALL_REQUESTS "hup times=3; file replace $; hup;" FEW_REQUESTS, .values = FILES, .most = 4},
    {ON(DNS), ALL_REQUESTS "dns $; wait 31;" ALL_REQUESTS "hup times=3;" ALL_REQUESTS
     "dns restore; wait 31;" ALL_REQUESTS, .values = DNS_ANSWERS},
    /* nginx may rightly refuse to start, which ends the sequence. */
    {ON(FILE) | ON(RESTART), "file truncate $; restart;" FEW_REQUESTS, .values = FILES, .most = 2},
    {ON(DNS) | ON(RESTART), "dns many; restart;" FEW_REQUESTS "dns gone; restart", .repeats = 1},
    {ON(FAULT) | ON(HUP), "fault descriptors call=$; hup",
     .repeats = 3, .values = ALLOCATIONS, .most = 12, .together = 6},
    {ON(FAULT) | ON(HUP), "fault mmap; hup times=3; fault disk; hup times=3;" FEW_REQUESTS
     "fault fork; hup", .repeats = 1},
    /* A long history, in which counts of generations pass 128 and 256. */
    {ON(HOLD) | ON(HUP), "hold 1 upload GET /THIS; hup times=130; request GET /THIS; hup times=130;"
     "kill; request GET /THIS; finish 1", .lengthy = true},
    {ON(FAILALLOC), "failalloc $; request GET /THIS",
     .repeats = 3, .values = ALLOCATIONS, .most = 32, .together = 2, .routes = 12},
    {ON(FAILALLOC) | ON(HUP), "failalloc $; hup",
     .repeats = 3, .values = ALLOCATIONS, .most = 64, .together = 4},
    {KIND_CRASHPOINTS | ON(KILL), "kill at=$;" ALL_REQUESTS ALL_REQUESTS,
     .values = POINTS, .most = 512},
};
// clang-format on

const Script *script_at(guint index)
{
    return index < G_N_ELEMENTS(scripts) ? &scripts[index] : NULL;
}

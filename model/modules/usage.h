/* Ways to use directives that nginx has accepted, and the blocks in which they can stand. */
#pragma once

#include "model/modules/facts.h"

/* A path that starts so names a sample file, which each run has a stand-in for. */
#define SAMPLE_FOLDER "/ngxfuzz/"
/* The server that is added for a module's directives. */
#define SAMPLE_HOST "module.test"
/* The header that directives are told to look for. Code that folds case by the locale misses its I.
 */
#define SAMPLE_HEADER "X-Sample-Id"
/* A variable that a directive defines is called this, and then the directive's name. */
#define OWN_VARIABLE "$v_"
/* A directive, and the start of its arguments, that has nginx work out a variable. In a header, a
 * value with a line break would spoil the reply, through no fault of the module. */
#define HTTP_READER "access_log"
#define HTTP_READING "values.log\tcombined\tif="
#define STREAM_READER "set"
#define STREAM_READING "$copy\t"

/* From the outside in. */
typedef enum {
    CONTEXT_MAIN,
    CONTEXT_EVENTS,
    CONTEXT_HTTP,
    CONTEXT_STREAM,
    CONTEXT_MAIL,
    CONTEXT_UPSTREAM,
    CONTEXT_STREAM_UPSTREAM,
    CONTEXT_SERVER,
    CONTEXT_STREAM_SERVER,
    CONTEXT_MAIL_SERVER,
    CONTEXT_IF,
    CONTEXT_LOCATION,
    CONTEXT_OWN, /* a block that another of the module's directives opens */
    CONTEXT_COUNT
} Context;

typedef guint32 ContextSet;
#define CONTEXT_BIT(context) ((ContextSet)1 << (context))
#define IN(name) CONTEXT_BIT(CONTEXT_##name)

/* A block of which a config may have many is told by its slot: `#` in these texts. */
typedef struct {
    guint32 family;
    guint32 bit; /* in a command's type */
    Context parent;
    bool early; /* the embedded config has it, so it comes before all that edits add */
    const char *name;
    const char *arguments;
    const char *body;
    const char *selector;
    /* What must be there too, for nginx to accept the block and for traffic to pass through it. */
    struct {
        Context context;  /* CONTEXT_MAIN for nothing */
        const char *name; /* NULL for the block alone */
        const char *arguments;
    } companion;
} ContextRow;

const ContextRow *context_row(Context context);
/* CONTEXT_OWN alone if nginx has no block for it. */
ContextSet command_contexts(const ModuleCommand *command);
Context innermost_context(ContextSet contexts);

enum { USAGE_LIMIT = 8192, USAGE_NAME_SIZE = 104, USAGE_TEXT_SIZE = 256, NO_USAGE = -1 };

/* Plain data, since it is learnt in the sandbox. */
typedef struct {
    const ModuleCommand *command; /* NULL for a directive of nginx that serves the module's */
    char name[USAGE_NAME_SIZE];
    char arguments[USAGE_TEXT_SIZE]; /* as a config spells them, with tabs between */
    char body[USAGE_TEXT_SIZE];
    bool opens;          /* it is a block */
    bool leads;          /* it is the directive's first with so many arguments */
    bool reads_variable; /* one of the module's */
    bool sets_variable;
    bool crashes;        /* `nginx -t` dies of it */
    ContextSet contexts; /* none if this nginx refuses it */
    int need;            /* the usage that must come before it, or NO_USAGE */
    int also;            /* a second one, or NO_USAGE */
    int inside;          /* for CONTEXT_OWN: the usage that opens its block */
} Usage;

/* The usages with which every table starts. */
typedef enum {
    STOCK_FILES,
    STOCK_PROXY,
    STOCK_PROXY_ZONE,
    STOCK_CACHED_PASS,
    STOCK_PROXY_KEY,
    STOCK_CACHE,
    STOCK_CACHED_PROXY,
    STOCK_FASTCGI_ZONE,
    STOCK_FASTCGI_PASS,
    STOCK_FASTCGI_KEY,
    STOCK_CACHED_FASTCGI,
    STOCK_SCGI_ZONE,
    STOCK_SCGI_PASS,
    STOCK_SCGI_KEY,
    STOCK_CACHED_SCGI,
    STOCK_UWSGI_ZONE,
    STOCK_UWSGI_PASS,
    STOCK_UWSGI_KEY,
    STOCK_CACHED_UWSGI,
    STOCK_KEY,
    STOCK_CERTIFICATE,
    STOCK_TLS,
    STOCK_RESOLVER,
    STOCK_THREADS,
    STOCK_DAV,
    STOCK_COUNT
} StockUsage;

typedef struct {
    guint count;
    guint tests;    /* configs that nginx was asked about */
    bool cut_short; /* by a limit */
    Usage list[USAGE_LIMIT];
} UsageTable;

/* Fills an empty table with the stock usages. */
void usage_table_init(UsageTable *table);
/* The stock usage that makes a location answer in the way that the usage builds on, or NO_USAGE.
 * `fastcgi_cache_purge` gets a cached `fastcgi_pass`. */
int usage_content(const Usage *usage);
/* Whether it probably answers requests. */
bool usage_is_handler(const Usage *usage);

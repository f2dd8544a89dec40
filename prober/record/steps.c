/* Turns a boot's connections and signals into steps, in the order in which nginx met them. */
#include "prober/config/site.h"
#include "prober/net/endpoint.h"
#include "prober/record/boots.h"
#include "prober/record/requests.h"

#include <signal.h>
#include <string.h>

/* Even with every byte escaped, this fits a line. */
enum { SEND_LENGTH = SEQUENCE_LINE_LIMIT / 5 };

typedef struct {
    guint entry;
    gsize end; /* of its bytes among the client's */
} ClientRead;

typedef struct {
    guint entry;      /* its JOURNAL_ACCEPT */
    const Port *port; /* NULL if the config does not show it */
    bool only_port;
    GString *bytes;
    GArray *reads; /* of ClientRead */
} RecordedClient;

typedef struct {
    guint entry;
    Step *step;
} TimedStep;

typedef struct {
    const RecordedBoot *boot;
    GArray *steps;         /* of TimedStep */
    GArray *signals_until; /* of guint: how many signal steps there are up to each entry */
    GPtrArray *sites;      /* of ConfigSite, for each config that was accepted so far */
    GPtrArray *clients;    /* of RecordedClient */
    GHashTable *open;      /* pid and descriptor -> RecordedClient */
    const RecordedConfig *config;
    gint32 old_binary;
    gint32 new_binary; /* 0 but in an upgrade */
    guint signals;
    guint holds;
    bool stopped;
} StepMaker;

static void client_free(RecordedClient *client)
{
    g_string_free(client->bytes, true);
    g_array_unref(client->reads);
    g_free(client);
}

static Step *add_step(const StepMaker *maker, guint entry, StepKind kind)
{
    const TimedStep timed = {entry, step_new(kind)};
    g_array_append_val(maker->steps, timed);
    return timed.step;
}

static Step *add_signal(StepMaker *maker, guint entry, StepKind kind)
{
    maker->signals++;
    return add_step(maker, entry, kind);
}

static void take_config(StepMaker *maker, const RecordedConfig *config)
{
    const gint32 binary = boot_entry(maker->boot, config->entry)->head.binary;
    const bool upgrade = binary != maker->old_binary && binary != maker->new_binary;
    if (!config->accepted) {
        if (!upgrade)
            add_signal(maker, config->entry, STEP_HUP)->broken = BROKEN_SYNTAX;
        return;
    }
    /* `usr2` keeps the master's config, so a reload comes first if that has changed. */
    if (maker->config && (!upgrade || g_strcmp0(config->name, maker->config->name) != 0))
        add_signal(maker, config->entry, STEP_HUP)->conf = g_strdup(config->name);
    if (upgrade) {
        add_signal(maker, config->entry, STEP_USR2);
        maker->new_binary = binary;
    }
    maker->config = config;
    g_ptr_array_add(maker->sites, site_read(config->tree, true));
}

/* SIGHUP and SIGUSR2 count when they lead to a reading of the config. */
static void take_signal(StepMaker *maker, guint entry, const JournalHead *head)
{
    const bool old = head->binary == maker->old_binary;
    if (head->number == SIGHUP || (!old && head->binary != maker->new_binary))
        return;
    if (head->number == SIGUSR1) {
        add_signal(maker, entry, STEP_REOPEN);
    } else if (head->number == SIGWINCH) {
        if (old && maker->new_binary)
            add_signal(maker, entry, STEP_WINCH);
    } else if (maker->new_binary) {
        add_signal(maker, entry, old ? STEP_COMMIT : STEP_ROLLBACK);
        maker->old_binary = old ? maker->new_binary : maker->old_binary;
        maker->new_binary = 0;
    } else {
        maker->stopped = true;
    }
}

static char *listen_text(const JournalEntry *entry)
{
    struct sockaddr_storage address = {0};
    memcpy(&address, entry->payload.data, MIN(entry->payload.length, sizeof address));
    g_autofree char *text = address_text(&address);
    return g_strconcat(text ? text : "", entry->head.number < 0 ? "/udp" : "", NULL);
}

static const Port *find_port(const ConfigSite *site, const JournalEntry *entry)
{
    g_autofree char *listen = listen_text(entry);
    const Port *port = site_port(site, listen, NULL);
    /* The config may give a host's name where the socket has an address. */
    const guint64 number = g_ascii_strtoull(strrchr(listen, ':') + 1, NULL, 10);
    for (guint index = 0; !port && number && index < site->ports->len; index++) {
        const Port *other = site->ports->pdata[index];
        if (other->place.port == number && other->listener.udp == (entry->head.number < 0))
            port = other;
    }
    return port;
}

static void take_traffic(const StepMaker *maker, guint index, const JournalEntry *entry)
{
    const gint64 key = (gint64)entry->head.pid << 32 | (guint32)entry->head.number;
    RecordedClient *client = g_hash_table_lookup(maker->open, &key);
    if (entry->head.kind == JOURNAL_ACCEPT && maker->sites->len > 0) {
        const ConfigSite *site = maker->sites->pdata[maker->sites->len - 1];
        client = g_new(RecordedClient, 1);
        *client =
            (RecordedClient){index, find_port(site, entry), site->ports->len == 1,
                             g_string_new(NULL), g_array_new(false, false, sizeof(ClientRead))};
        g_ptr_array_add(maker->clients, client);
        g_hash_table_insert(maker->open, g_memdup2(&key, sizeof key), client);
    } else if (client) {
        buffer_add(client->bytes, entry->payload);
        g_array_append_vals(client->reads, &(ClientRead){index, client->bytes->len}, 1);
    }
}

static void take_entries(StepMaker *maker)
{
    const RecordedBoot *boot = maker->boot;
    guint configs = 0;
    for (guint index = 0; index < boot->entries->len; index++) {
        const JournalEntry *entry = boot_entry(boot, index);
        const gint32 kind = entry->head.kind;
        if (kind == JOURNAL_CONFIG)
            take_config(maker, boot->configs->pdata[configs++]);
        else if (kind == JOURNAL_SIGNAL && !maker->stopped)
            take_signal(maker, index, &entry->head);
        else if (kind == JOURNAL_KILLED && !maker->stopped)
            add_signal(maker, index, STEP_KILL);
        else if (kind == JOURNAL_ACCEPT || kind == JOURNAL_DATA)
            take_traffic(maker, index, entry);
        g_array_append_val(maker->signals_until, maker->signals);
    }
}

/* The entry that brought the client's byte at this offset. */
static guint entry_of(const RecordedClient *client, gsize offset)
{
    guint low = 0;
    for (guint high = client->reads->len - 1; low < high;) {
        const guint middle = (low + high) / 2;
        if (g_array_index(client->reads, ClientRead, middle).end > offset)
            high = middle;
        else
            low = middle + 1;
    }
    return g_array_index(client->reads, ClientRead, low).entry;
}

static bool signal_between(const StepMaker *maker, guint first, guint last)
{
    return g_array_index(maker->signals_until, guint, first) !=
           g_array_index(maker->signals_until, guint, last);
}

static Step *add_exchange(const StepMaker *maker, const RecordedClient *client, guint entry,
                          StepKind kind, const Request *request)
{
    Step *step = add_step(maker, entry, kind);
    g_clear_pointer(&step->request, request_free);
    step->request = request_copy(request);
    step->request->listen = client->only_port ? NULL : g_strdup(client->port->listener.name);
    maker->boot->totals->requests++;
    return step;
}

/* Bytes that are no request that a step could make are sent as they are. */
static void add_raw(StepMaker *maker, const RecordedClient *client, gsize start, gsize end)
{
    g_autoptr(Request) request = request_new("GET", "/");
    const guint number = maker->holds++ % CONNECTION_LIMIT;
    Step *hold = add_exchange(maker, client, entry_of(client, start), STEP_HOLD, request);
    hold->connection = number;
    hold->phase = PHASE_SILENT;
    for (gsize at = start; at < end; at += SEND_LENGTH) {
        Step *send = add_step(maker, entry_of(client, at), STEP_SEND);
        send->connection = number;
        send->bytes = g_bytes_new(client->bytes->str + at, MIN(end - at, SEND_LENGTH));
    }
    add_step(maker, entry_of(client, end - 1), STEP_FINISH)->connection = number;
}

static bool fits_a_line(Request *request)
{
    enum { SPARE = 256 }; /* for the listener, and the words of a `hold` */
    if (request->data && g_bytes_get_size(request->data) > SEQUENCE_LINE_LIMIT)
        return false;
    g_autofree char *line = step_print(&(Step){STEP_REQUEST, .request = request, .times = 1});
    g_autoptr(Step) read = step_parse(line, NULL);
    return read && strlen(line) + SPARE <= SEQUENCE_LINE_LIMIT;
}

/* A body that is too long for a line gives way to a generated one. */
static bool make_fit(const StepMaker *maker, Request *request)
{
    if (fits_a_line(request))
        return true;
    if (!request->data)
        return false;
    request->body = (gint64)MIN(g_bytes_get_size(request->data), BODY_LIMIT);
    g_clear_pointer(&request->data, g_bytes_unref);
    const bool fits = fits_a_line(request);
    maker->boot->totals->gaps[GAP_BODY] += fits;
    return fits;
}

/* A request that a signal fell into is held until its last byte came. */
static void add_request(StepMaker *maker, const RecordedClient *client, const FoundRequest *found,
                        gsize skipped)
{
    const guint first = entry_of(client, skipped + found->start);
    const guint head = entry_of(client, skipped + found->head_end - 1);
    const guint last = entry_of(client, skipped + found->end - 1);
    const bool held = signal_between(maker, first, last);
    Step *step =
        add_exchange(maker, client, first, held ? STEP_HOLD : STEP_REQUEST, found->request);
    if (!held)
        return;
    step->connection = maker->holds++ % CONNECTION_LIMIT;
    step->phase = signal_between(maker, first, head) ? PHASE_HEAD : PHASE_UPLOAD;
    add_step(maker, last, STEP_FINISH)->connection = step->connection;
}

static void add_client(StepMaker *maker, const RecordedClient *client)
{
    guint64 *gaps = maker->boot->totals->gaps;
    Span bytes = span_of_buffer(client->bytes);
    const gsize skipped = span_take(&bytes, proxy_header_length(bytes)).length;
    const Section section = client->port
                                ? ((const Directive *)client->port->directives->pdata[0])->section
                                : SECTION_OTHER;
    const bool stream = section == SECTION_STREAM;
    if (!stream && (section != SECTION_HTTP || client->port->listener.udp)) {
        gaps[GAP_UNSPOKEN]++;
        return;
    }
    if (stream) {
        g_autoptr(Request) request = request_new("GET", "/");
        request->data = bytes.length ? g_bytes_new(bytes.data, bytes.length) : NULL;
        if (make_fit(maker, request))
            add_exchange(maker, client, client->entry, STEP_REQUEST, request);
        return;
    }
    g_autoptr(GArray) found = found_requests_new();
    const bool framed = starts_http2(bytes);
    gsize taken = framed ? bytes.length : find_http1_requests(bytes, found);
    gaps[GAP_BROKEN_HTTP2] += framed ? find_http2_requests(bytes, found) : 0;
    gaps[GAP_SILENT] += !bytes.length;
    for (guint index = 0; index < found->len; index++) {
        const FoundRequest *one = &g_array_index(found, FoundRequest, index);
        if (make_fit(maker, one->request))
            add_request(maker, client, one, skipped);
        else if (framed)
            gaps[GAP_BROKEN_HTTP2]++;
        else
            add_raw(maker, client, skipped + one->start, skipped + one->end);
        /* What follows is the tunnel's. */
        if (request_header(one->request, "Upgrade"))
            taken = bytes.length;
    }
    if (taken < bytes.length)
        add_raw(maker, client, skipped + taken, skipped + bytes.length);
}

static gint compare_entries(gconstpointer first, gconstpointer second)
{
    const guint one = ((const TimedStep *)first)->entry;
    const guint other = ((const TimedStep *)second)->entry;
    return (one > other) - (one < other);
}

/* Gaps count in whole seconds, so that the suite's own slowness adds no steps. */
static Sequence *in_order(const StepMaker *maker)
{
    Sequence *sequence = sequence_new();
    g_array_sort(maker->steps, compare_entries);
    gint64 before = G_MAXINT64;
    gsize size = 0;
    for (guint index = 0; index < maker->steps->len; index++) {
        const TimedStep *timed = &g_array_index(maker->steps, TimedStep, index);
        g_autoptr(Step) step = timed->step;
        g_autoptr(Step) wait = step_new(STEP_WAIT);
        g_autofree char *line = step_print(step);
        const gint64 now = boot_entry(maker->boot, timed->entry)->head.milliseconds;
        wait->milliseconds = now > before ? (now - before) / 1000 * 1000 : 0;
        before = now;
        size += strlen(line) + strlen("\nwait 99999999\n");
        if (size > SEQUENCE_BYTE_LIMIT - SEQUENCE_LINE_LIMIT ||
            sequence_length(sequence) + 2 > SEQUENCE_STEP_LIMIT) {
            maker->boot->totals->gaps[GAP_TOO_LONG]++;
            continue;
        }
        if (wait->milliseconds > 0)
            sequence_append(sequence, wait);
        sequence_append(sequence, step);
    }
    return sequence;
}

Sequence *boot_steps(const RecordedBoot *boot)
{
    g_autoptr(GArray) steps = g_array_new(false, false, sizeof(TimedStep));
    g_autoptr(GArray) signals_until = g_array_new(false, false, sizeof(guint));
    g_autoptr(GPtrArray) sites = g_ptr_array_new_with_free_func((GDestroyNotify)site_free);
    g_autoptr(GPtrArray) clients = g_ptr_array_new_with_free_func((GDestroyNotify)client_free);
    g_autoptr(GHashTable) open = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    StepMaker maker = {boot,
                       steps,
                       signals_until,
                       sites,
                       clients,
                       open,
                       .old_binary = boot_entry(boot, 0)->head.binary};
    take_entries(&maker);
    for (guint index = 0; index < clients->len; index++)
        add_client(&maker, clients->pdata[index]);
    boot->totals->signals += maker.signals;
    return in_order(&maker);
}

/* Clocks, medians, files and the table. */
#include "tests/bench/bench.h"

#include "prober/host/files.h"

#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

void give_up(const char *format, ...)
{
    va_list values;
    va_start(values, format);
    g_autofree char *message = g_strdup_vprintf(format, values);
    va_end(values);
    (void)fprintf(stderr, "bench: %s\n", message);
    _exit(2);
}

double now_ms(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

void timings_add(Timings *timings, Event event, double milliseconds)
{
    if (timings && timings->counts[event] < TIMING_LIMIT)
        timings->milliseconds[event][timings->counts[event]++] = milliseconds;
}

static int by_value(const void *first, const void *second)
{
    const double one = *(const double *)first;
    const double other = *(const double *)second;
    return (one > other) - (one < other);
}

double median(double *values, gsize count)
{
    if (count == 0)
        give_up("nothing was measured");
    qsort(values, count, sizeof *values, by_value);
    return (values[(count - 1) / 2] + values[count / 2]) / 2;
}

void write_file(const char *name, const char *text)
{
    g_autoptr(GError) error = NULL;
    if (!file_write(name, text, -1, &error))
        give_up("%s", error->message);
}

char *repeat_text(const char *text, guint times)
{
    GString *repeated = g_string_new(NULL);
    for (guint turn = 0; turn < times; turn++)
        g_string_append(repeated, text);
    return g_string_free(repeated, false);
}

char *mix_text(guint cycles)
{
    g_autofree char *requests = repeat_text("request GET /\n", MIX_REQUESTS);
    g_autofree char *kills = repeat_text("kill\n", MIX_KILLS);
    g_autofree char *cycle = g_strconcat(requests, kills, "hup\n", NULL);
    return repeat_text(cycle, cycles);
}

void print_heading(void)
{
    printf("| Measure | Against | ngxfuzz | Figure | Target | |\n"
           "| --- | --- | --- | --- | --- | --- |\n");
}

void print_row(const Row *row)
{
    const bool met = row->bound == AT_MOST ? row->figure <= row->limit : row->figure >= row->limit;
    const int decimals = row->figure >= 10 ? 0 : row->figure >= 0.1 ? 2 : 3;
    printf("| %s | %s | %s | %.*f %s | at %s %g | %s |\n", row->measure, row->baseline, row->ours,
           decimals, row->figure, row->unit, row->bound == AT_MOST ? "most" : "least", row->limit,
           met ? "met" : "**missed**");
}

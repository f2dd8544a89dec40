/* Sorts trials into rows, and writes those out. */
#include "fuzz/race/table.h"

#include "fuzz/report/escape.h"

#include <stdlib.h>

enum { ROWS_WANTED = 20, OUTLYING_PERCENT = 5, FINEST_NS = 100, BAR_LENGTH = 30 };
enum { WIDTH = 720, HEIGHT = 330, LEFT = 60, RIGHT = 660, TOP = 50, BOTTOM = 280, TICKS = 4 };

static int by_offset(const void *first, const void *second)
{
    const gint64 gap = ((const Shot *)first)->offset - ((const Shot *)second)->offset;
    return (gap > 0) - (gap < 0);
}

/* 1, 2 or 5 times a power of ten. */
static gint64 round_width(gint64 least)
{
    gint64 width = FINEST_NS;
    for (guint turn = 0; width < least; turn++)
        width = turn % 3 == 1 ? width * 5 / 2 : width * 2;
    return width;
}

static gint64 round_down(gint64 value, gint64 unit)
{
    return value - (value % unit + unit) % unit;
}

static Row row_for(gint64 offset, gint64 low, gint64 high, gint64 width)
{
    if (offset >= low && offset < high)
        return (Row){.offset = round_down(offset, width), .width = width};
    Row row = {.offset = offset < low ? low : high, .outlying = true};
    for (gint64 next = 4 * width; offset < row.offset || offset >= row.offset + row.width;
         next *= 4) {
        row.offset += offset < low ? -next : row.width;
        row.width = next;
    }
    return row;
}

GArray *table_rows(const Shot *shots, guint64 count)
{
    GArray *rows = g_array_new(false, false, sizeof(Row));
    if (count == 0)
        return rows;
    g_autofree Shot *sorted = g_memdup2(shots, count * sizeof *shots);
    qsort(sorted, count, sizeof *sorted, by_offset);
    const gint64 first = sorted[(count - 1) * OUTLYING_PERCENT / 100].offset;
    const gint64 last = sorted[(count - 1) * (100 - OUTLYING_PERCENT) / 100].offset;
    const gint64 width = round_width((last - first) / ROWS_WANTED);
    for (guint64 index = 0; index < count; index++) {
        const Row row = row_for(sorted[index].offset, round_down(first, width),
                                round_down(last, width) + width, width);
        if (rows->len == 0 || g_array_index(rows, Row, rows->len - 1).offset != row.offset)
            g_array_append_val(rows, row);
        g_array_index(rows, Row, rows->len - 1).windows += sorted[index].opened;
        g_array_index(rows, Row, rows->len - 1).hits += sorted[index].hit;
    }
    return rows;
}

static double share(const Row *row)
{
    return row->windows ? (double)row->hits / (double)row->windows : 0;
}

static const char *print_share(const Row *row, char buffer[G_ASCII_DTOSTR_BUF_SIZE])
{
    return g_ascii_formatd(buffer, G_ASCII_DTOSTR_BUF_SIZE, "%.4f", share(row));
}

char *table_text(const GArray *rows)
{
    GString *text = g_string_new(NULL);
    g_string_append_printf(text, "%12s %9s %9s\n", "offset (ns)", "counts", "triggers");
    for (guint index = 0; index < rows->len; index++) {
        const Row *row = &g_array_index(rows, Row, index);
        char buffer[G_ASCII_DTOSTR_BUF_SIZE];
        g_autofree char *bar = g_strnfill((gsize)(share(row) * BAR_LENGTH) + (row->hits > 0), '#');
        g_string_append_printf(text, "%12" G_GINT64_FORMAT " %9" G_GUINT64_FORMAT " %9s%s%s\n",
                               row->offset, row->windows, print_share(row, buffer),
                               bar[0] ? "  " : "", bar);
    }
    return g_string_free(g_string_append_c(text, '\n'), false);
}

char *table_csv(const GArray *rows)
{
    GString *text = g_string_new("offset,counts,triggers\n");
    for (guint index = 0; index < rows->len; index++) {
        const Row *row = &g_array_index(rows, Row, index);
        char buffer[G_ASCII_DTOSTR_BUF_SIZE];
        g_string_append_printf(text, "%" G_GINT64_FORMAT ",%" G_GUINT64_FORMAT ",%s\n", row->offset,
                               row->windows, print_share(row, buffer));
    }
    return g_string_free(text, false);
}

/* ---- The plot, which leaves the outlying rows out ---- */

typedef struct {
    gint64 low;
    gint64 high;
    guint64 windows; /* at the top of each axis */
    guint percent;
} Scales;

static Scales scales_for(const GArray *rows)
{
    Scales scales = {.low = 0, .high = 1, .windows = 1, .percent = 1};
    for (guint index = 0, shown = 0; index < rows->len; index++) {
        const Row *row = &g_array_index(rows, Row, index);
        if (row->outlying)
            continue;
        scales.low = shown++ ? scales.low : row->offset;
        scales.high = row->offset + row->width;
        scales.windows = MAX(scales.windows, row->windows);
        scales.percent = MAX(scales.percent, MIN((guint)(100 * share(row)) + 1, 100));
    }
    scales.windows = (scales.windows + TICKS - 1) / TICKS * TICKS;
    scales.percent = (scales.percent + TICKS - 1) / TICKS * TICKS;
    return scales;
}

static double across(const Scales *scales, gint64 offset)
{
    return LEFT +
           (RIGHT - LEFT) * (double)(offset - scales->low) / (double)(scales->high - scales->low);
}

static void append_axes(GString *svg, const Scales *scales)
{
    for (guint tick = 0; tick <= TICKS; tick++) {
        const double y = BOTTOM - (double)(BOTTOM - TOP) * tick / TICKS;
        const gint64 offset = scales->low + (scales->high - scales->low) * tick / TICKS;
        append_markup(svg, "<path d=\"M%d %.1fH%d\" stroke=\"#e3e6ea\"/>\n", LEFT, y, RIGHT);
        append_markup(svg,
                      "<text x=\"%d\" y=\"%.1f\" text-anchor=\"end\" fill=\"#b3261e\">%u%s</text>"
                      "<text x=\"%d\" y=\"%.1f\">%" G_GUINT64_FORMAT "</text>"
                      "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%" G_GINT64_FORMAT
                      "</text>\n",
                      LEFT - 8, y + 4, scales->percent * tick / TICKS, "%", RIGHT + 8, y + 4,
                      scales->windows * tick / TICKS, across(scales, offset), BOTTOM + 18, offset);
    }
    append_markup(
        svg,
        "<text x=\"%d\" y=\"28\" fill=\"#b3261e\">triggers: share inside the window</text>"
        "<text x=\"%d\" y=\"28\" text-anchor=\"end\">counts: windows seen</text>"
        "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">offset in nanoseconds</text>\n",
        LEFT, RIGHT, (LEFT + RIGHT) / 2, HEIGHT - 10);
}

static void append_rows(GString *svg, const GArray *rows, const Scales *scales)
{
    g_autoptr(GString) curve = g_string_new(NULL);
    g_autoptr(GString) dots = g_string_new(NULL);
    for (guint index = 0; index < rows->len; index++) {
        const Row *row = &g_array_index(rows, Row, index);
        if (row->outlying || row->windows == 0)
            continue;
        const double left = across(scales, row->offset);
        const double right = across(scales, row->offset + row->width);
        const double height = (BOTTOM - TOP) * (double)row->windows / (double)scales->windows;
        const double y = BOTTOM - (BOTTOM - TOP) * 100 * share(row) / scales->percent;
        append_markup(
            svg, "<rect x=\"%.1f\" y=\"%.1f\" width=\"%.1f\" height=\"%.1f\" fill=\"#c5d0dc\"/>\n",
            left + 1, BOTTOM - height, right - left - 2, height);
        append_markup(curve, "%s%.1f %.1f", curve->len ? "L" : "M", (left + right) / 2, y);
        append_markup(dots, "<circle cx=\"%.1f\" cy=\"%.1f\" r=\"3\" fill=\"#b3261e\"/>\n",
                      (left + right) / 2, y);
    }
    append_markup(svg, "<path d=\"%s\" fill=\"none\" stroke=\"#b3261e\" stroke-width=\"2\"/>\n",
                  curve->str);
    g_string_append(svg, dots->str);
}

char *table_svg(const GArray *rows)
{
    const Scales scales = scales_for(rows);
    GString *svg = g_string_new(NULL);
    append_markup(svg,
                  "<svg xmlns=\"http://www.w3.org/2000/svg\" viewBox=\"0 0 %d %d\" role=\"img\" "
                  "font-family=\"sans-serif\" font-size=\"12\" fill=\"#44505c\">\n"
                  "<title>Windows and triggers against offset</title>\n"
                  "<rect width=\"%d\" height=\"%d\" fill=\"#fff\"/>\n",
                  WIDTH, HEIGHT, WIDTH, HEIGHT);
    append_axes(svg, &scales);
    append_rows(svg, rows, &scales);
    return g_string_free(g_string_append(svg, "</svg>\n"), false);
}

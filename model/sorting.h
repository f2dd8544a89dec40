/* The order of strings, for g_ptr_array_sort() and qsort(). */
#pragma once

#include <string.h>

/* Each argument points to a `char *`. The order is by bytes, and so the same in every locale. */
static inline int compare_strings(const void *first, const void *second)
{
    return strcmp(*(const char *const *)first, *(const char *const *)second);
}

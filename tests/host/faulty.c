/* A program with one fault for each argument, built under each sanitizer for test_sanitizer.c,
 * which finds the faulty lines by their comments. */
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#define KEPT __attribute__((noinline))

static char *volatile block;
static volatile int largest = INT_MAX;
static volatile size_t length = 32;

// NOLINTBEGIN
KEPT static int read_freed(void)
{
    block = malloc(8);
    free(block);
    return block[0]; /* read_freed */
}

KEPT static int copy_too_much(void)
{
    block = malloc(8);
    memset(block, 0, length); /* copy_too_much */
    return block[0];
}

KEPT static int free_twice(void)
{
    block = malloc(8);
    free(block);
    free(block); /* free_twice */
    return block[0];
}

KEPT static int add_too_much(void)
{
    return largest + 1; /* add_too_much */
}

KEPT static void lose_48(void)
{
    block = malloc(48); /* lose_48 */
}

KEPT static void lose_16_and_its_child(void)
{
    block = calloc(2, 8); /* lose_16_and_its_child */
    *(void *volatile *)block = malloc(5);
    block = NULL;
}
// NOLINTEND

int main(int count, char **arguments)
{
    const char *fault = count > 1 ? arguments[1] : "";
    if (strcmp(fault, "read_freed") == 0)
        return read_freed();
    if (strcmp(fault, "copy_too_much") == 0)
        return copy_too_much();
    if (strcmp(fault, "free_twice") == 0)
        return free_twice();
    if (strcmp(fault, "add_too_much") == 0)
        return add_too_much() == 0;
    if (strcmp(fault, "lose") == 0) {
        lose_48();
        lose_16_and_its_child();
    }
    return 0;
}

/* Lets a test change the program's memory and mappings, a call at a time. */
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>

int64_t change(const char *how, uint8_t *start, size_t size, int number);

static int64_t map(uint8_t *start, size_t size, int flags)
{
    return (int64_t)mmap(start, size, PROT_READ | PROT_WRITE,
                         flags | MAP_ANONYMOUS | MAP_NORESERVE | (start ? MAP_FIXED : 0), -1, 0);
}

/* The text is the only one of its kind, and is never on the stack. */
static int64_t fill(volatile uint8_t *start, size_t size, int number)
{
    for (size_t i = 0; i < size; i++)
        start[i] = (uint8_t)(i * i + 7 * i + (size_t)number);
    return 0;
}

static int64_t peek(const volatile uint8_t *start, size_t size)
{
    int64_t sum = 0;
    for (size_t i = 0; i < size; i++)
        sum += start[i];
    return sum;
}

/* Gives -1 on failure. */
int64_t change(const char *how, uint8_t *start, size_t size, int number)
{
    if (strcmp(how, "map") == 0)
        return map(start, size, MAP_PRIVATE);
    if (strcmp(how, "share") == 0)
        return map(start, size, MAP_SHARED);
    if (strcmp(how, "fill") == 0)
        return fill(start, size, number);
    if (strcmp(how, "peek") == 0)
        return peek(start, size);
    if (strcmp(how, "zero") == 0)
        return (int64_t)memset(start, 0, size);
    if (strcmp(how, "unmap") == 0)
        return munmap(start, size);
    if (strcmp(how, "forbid") == 0)
        return mprotect(start, size, PROT_NONE);
    if (strcmp(how, "allow") == 0)
        return mprotect(start, size, PROT_READ | PROT_WRITE);
    if (strcmp(how, "discard") == 0)
        return madvise(start, size, MADV_DONTNEED);
    if (strcmp(how, "mark") == 0)
        return madvise(start, size, MADV_DONTDUMP);
    return strcmp(how, "unmark") == 0 ? madvise(start, size, MADV_DODUMP) : -1;
}

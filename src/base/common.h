/* Attributes, small arithmetic and scope cleanup, shared by the whole library. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <unistd.h>

#define CP_CHECKED __attribute__((warn_unused_result))
#define CP_PRINTF(format_index, first) __attribute__((format(printf, format_index, first)))
#define CP_UNUSED __attribute__((unused))
#define CP_CLEANUP(function) __attribute__((cleanup(function)))

#define CP_COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CP_CONTAINER_OF(pointer, type, member)                                                     \
    ((type *)(void *)((char *)(pointer)-offsetof(type, member)))

static inline uint64_t cp_min(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static inline uint64_t cp_max(uint64_t a, uint64_t b)
{
    return a > b ? a : b;
}

/* `alignment` is a power of two. */
static inline uint64_t cp_align_down(uint64_t value, uint64_t alignment)
{
    return value & ~(alignment - 1);
}

static inline uint64_t cp_align_up(uint64_t value, uint64_t alignment)
{
    return cp_align_down(value + alignment - 1, alignment);
}

/* Whether `size` bytes at `offset` fit within `limit` bytes. It cannot overflow. */
static inline bool cp_fits(uint64_t offset, uint64_t size, uint64_t limit)
{
    return offset <= limit && size <= limit - offset;
}

/* Target addresses from `start` up to, and not including, `end`. */
struct cp_range {
    uint64_t start, end;
};

static inline uint64_t cp_range_size(struct cp_range range)
{
    return range.end - range.start;
}

static inline bool cp_range_contains(struct cp_range range, uint64_t address)
{
    return range.start <= address && address < range.end;
}

static inline void cp_free_variable(void *variable)
{
    free(*(void **)variable);
}

static inline void cp_close_variable(const int *fd)
{
    if (*fd >= 0)
        close(*fd);
}

#define CP_AUTO_FREE CP_CLEANUP(cp_free_variable)
#define CP_AUTO_CLOSE CP_CLEANUP(cp_close_variable)

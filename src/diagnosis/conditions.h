/* The conditions of `watch`, and how they are spelt. */
#pragma once

#include "base/error.h"

enum cp_condition_kind {
    /* A level is above a line. */
    CP_WHEN_MEMORY,
    CP_WHEN_HEAP,
    CP_WHEN_DESCRIPTORS,
    /* It has risen by so much within some time. */
    CP_WHEN_MEMORY_GROWTH,
    CP_WHEN_HEAP_GROWTH,
    /* A share of the time is above a line. */
    CP_WHEN_CPU,
    CP_WHEN_GC,
    /* From here on the counters and /proc give only signs, and a check must confirm them. */
    CP_WHEN_STARVATION,
    CP_WHEN_DEADLOCK,
    CP_WHEN_REQUEST_AGE,
};

struct cp_condition {
    enum cp_condition_kind kind;
    const char *name;   /* static */
    double percent;     /* the line, if it is a share; else 0 */
    uint64_t amount;    /* or in bytes, descriptors or microseconds */
    uint64_t window_us; /* of growth */
};

static inline bool cp_condition_needs_check(const struct cp_condition *condition)
{
    return condition->kind >= CP_WHEN_STARVATION;
}

CP_CHECKED cp_status cp_condition_parse(const char *text, struct cp_condition *condition,
                                        struct clrpeek_error *error);

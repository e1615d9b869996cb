/* Between operands.c, which chooses the functions, and the file that reads each CPU's code. */
#pragma once

#include "mono/operands.h"

enum {
    CP_MONO_CALLEE_MAX = 256 /* in one search */
};

/* One function's part in a search. */
struct cp_mono_scan {
    const struct cp_mono_operand_search *search;
    struct cp_range inside; /* where `code` lies */
    struct cp_span code;
    /* Code of unknown size ends at the first return or jump that no branch leads past. */
    uint64_t reach;
    bool follows_calls;

    /* The functions of the whole search, in the order in which they were met. */
    uint64_t functions[CP_MONO_CALLEE_MAX];
    size_t function_count;
};

/* Whether the search ends with this address. */
static inline bool mono_scan_offer(const struct cp_mono_scan *scan, uint64_t address,
                                   unsigned width)
{
    const struct cp_mono_operand_search *search = scan->search;
    return (!search->width || search->width == width) &&
           cp_range_contains(search->image->range, address) &&
           search->test(search->context, address);
}

/* Notes where a direct jump or call leads. */
static inline void mono_scan_branch(struct cp_mono_scan *scan, uint64_t target, bool is_jump)
{
    if (is_jump && cp_range_contains(scan->inside, target)) {
        scan->reach = cp_max(scan->reach, target);
        return;
    }
    if (!scan->follows_calls || !cp_range_contains(scan->search->image->range, target))
        return;
    for (size_t i = 0; i < scan->function_count; i++) {
        if (scan->functions[i] == target)
            return;
    }
    if (scan->function_count < CP_MONO_CALLEE_MAX)
        scan->functions[scan->function_count++] = target;
}

/* Offers each address in turn, and returns the one that ended the search, or 0. */
typedef uint64_t cp_mono_scanner(struct cp_mono_scan *scan);

cp_mono_scanner *cp_mono_scanner_of(const struct cp_cpu *cpu);

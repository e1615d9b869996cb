/* The exceptions that are still on the heap. Part of <clrpeek/clrpeek.h>. */
#ifndef CLRPEEK_EXCEPTIONS_H
#define CLRPEEK_EXCEPTIONS_H

#include <clrpeek/stacks.h>

#ifdef __cplusplus
extern "C" {
#endif

/* Exceptions of one type whose traces begin alike. */
struct clrpeek_exception_group {
    uint64_t count;
    const char *type;

    /* Of one of them, in the youngest generation that has any. */
    uint64_t object;
    const char *generation;
    const char *message;                       /* its first 1,000 characters */
    const struct clrpeek_frame *const *frames; /* the innermost 16 */
    size_t frame_count;
};

struct clrpeek_exception_groups {
    const struct clrpeek_exception_group *const *groups; /* youngest first, then by count */
    size_t group_count;
    uint64_t unread_count; /* exceptions past the youngest 10,000 */
};

struct clrpeek_exceptions_options {
    size_t size;
    uint64_t flags; /* none yet */
};

/* Those that were thrown, whether they are alive or not yet collected. Needs a core, or a snapshot
 * that still holds its target. */
CLRPEEK_API CLRPEEK_CHECKED enum clrpeek_status clrpeek_exceptions_find(
    struct clrpeek_snapshot *snapshot, const struct clrpeek_exceptions_options *options,
    const struct clrpeek_exception_groups **groups, struct clrpeek_error *error);

#ifdef __cplusplus
}
#endif

#endif

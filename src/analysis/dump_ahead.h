/* What a dump does before it stops its target.
 *
 * It copies the memory, and then what has changed meanwhile, until little does. It also finds a
 * large heap, so that in the pause the kernel need not walk its pages for smaps, and so that a dump
 * without the heap does not copy it. The target runs meanwhile, so all that is only a forecast. */
#pragma once

#include "analysis/dump.h"

struct cp_dump_ahead;

/* Does the long part, which must not count as time spent in waiting for a good moment. `flags` are
 * of enum clrpeek_dump_flags. Free `*ahead` even after a failure. */
CP_CHECKED cp_status cp_dump_ahead_begin(struct cp_runtime *runtime, const char *path,
                                         uint64_t flags, const struct cp_watch *watch,
                                         struct cp_dump_ahead **ahead, struct clrpeek_error *error);

/* If the first is true, call the second during a rehearsal. If that is true too, call the third
 * once the rehearsal is freed. */
bool cp_dump_ahead_seeks_heap(const struct cp_dump_ahead *ahead);
bool cp_dump_ahead_find_heap(struct cp_dump_ahead *ahead);
CP_CHECKED cp_status cp_dump_ahead_pass_heap(struct cp_dump_ahead *ahead,
                                             struct clrpeek_error *error);

/* Call it just before each stop. */
CP_CHECKED cp_status cp_dump_ahead_approach(void *context, struct clrpeek_error *error);

/* Gives the caller the draft and the bookmark, which may be NULL, if they were made for this. */
bool cp_dump_ahead_hand_over(struct cp_dump_ahead *ahead, const char *path, uint64_t flags,
                             struct cp_dump **draft, struct cp_usage_bookmark **bookmark);

/* Accepts NULL. */
void cp_dump_ahead_free(struct cp_dump_ahead *ahead);

/* The page of `heap --html`. */
#pragma once

#include "common/inspection.h"

/* A whole page. `retained` has its tree. */
void heap_page_write(struct cp_sink *out, const struct inspection *inspection,
                     const struct clrpeek_retained *retained);

/* Just its totals, suspects, treemap and table, which is folded if they are part of a report. */
void heap_page_write_sections(struct cp_sink *out, const struct clrpeek_retained *retained,
                              bool is_part);

/* The top of any page about a target. `subject` is such as "Heap of". `host` may be NULL. */
void page_begin(struct cp_sink *out, const char *subject, const struct clrpeek_target_info *info,
                const struct clrpeek_snapshot_info *snapshot, const char *host);
void page_write_warnings(struct cp_sink *out, const struct clrpeek_snapshot_info *snapshot);

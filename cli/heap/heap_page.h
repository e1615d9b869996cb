/* The page of `heap --html`. */
#pragma once

#include "common/inspection.h"

/* A whole page. `retained` has its tree. */
void heap_page_write(FILE *file, const struct inspection *inspection,
                     const struct clrpeek_retained *retained);

/* Just its totals, suspects, treemap and table, for a page that has more. */
void heap_page_write_sections(FILE *file, const struct clrpeek_retained *retained);

/* The top of any page about a target. `subject` is such as "Heap of". */
void page_begin(FILE *file, const char *subject, const struct clrpeek_target_info *info,
                const struct clrpeek_snapshot_info *snapshot);
void page_write_warnings(FILE *file, const struct clrpeek_snapshot_info *snapshot);

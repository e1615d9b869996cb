/* The page of `heap --html`. */
#pragma once

#include "inspection.h"

/* A whole page. `retained` has its tree. */
void heap_page_write(FILE *file, const struct inspection *inspection,
                     const struct clrpeek_retained *retained);

/* Just its totals, suspects, treemap and table, for a page that has more. */
void heap_page_write_sections(FILE *file, const struct clrpeek_retained *retained);

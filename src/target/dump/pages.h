/* Which pages a process has, from /proc/PID/pagemap; see admin-guide/mm/pagemap.rst in the kernel.
 *
 * That file has an entry for every address, so a vast mapping takes seconds to read even if it is
 * empty. From Linux 6.7, PAGEMAP_SCAN passes over what is empty. Before it, smaps says how many
 * pages a mapping has, and the search ends once that many are found. It starts where the last
 * search found them, which was made while the process ran. */
#pragma once

#include "target/source.h"
#include "target/usage.h"

enum {
    CP_PAGE_ENTRIES_MAX = 2048
};

/* In an entry. */
#define CP_PAGE_PRESENT (UINT64_C(1) << 63)
#define CP_PAGE_SWAPPED (UINT64_C(1) << 62)
#define CP_PAGE_OF_FILE (UINT64_C(1) << 61)
#define CP_PAGE_IS_GUARD (UINT64_C(1) << 58)
#define CP_PAGE_EXCLUSIVE (UINT64_C(1) << 56)

struct cp_page_run {
    struct cp_range range;
    bool is_present; /* all of it; otherwise its entries tell */
};

typedef CP_VECTOR(struct cp_page_run) cp_page_runs;

/* Start with `fd` at -1 and the rest zero. */
struct cp_pages {
    struct cp_source *source;
    int fd;
    cp_status (*poll)(void *context, struct clrpeek_error *error);
    void *context;
    bool distrusts_counts;

    /* Private. */
    bool lacks_scan;
    unsigned reads;
    cp_page_runs found, found_before; /* by counting, in this search and in the last */
    cp_mapping_usages counted;
};

/* Begins a search. `source` and `poll` are set. */
CP_CHECKED cp_status cp_pages_begin(struct cp_pages *pages, struct clrpeek_error *error);

/* Replaces `runs` with parts of `range`, in order, outside which it has no page. Ask in the order
 * of addresses. `mapping`, which may be NULL, is what smaps says of the mapping that holds it. */
CP_CHECKED cp_status cp_pages_find(struct cp_pages *pages, struct cp_range range,
                                   const struct cp_mapping_usage *mapping, cp_page_runs *runs,
                                   struct clrpeek_error *error);

/* The same at any time after a search, but only if the kernel can tell at little cost; else none.
 */
CP_CHECKED cp_status cp_pages_scan(struct cp_pages *pages, struct cp_range range,
                                   cp_page_runs *runs, struct clrpeek_error *error);

/* Gives `count` entries, for the pages from `address` on. */
CP_CHECKED cp_status cp_pages_read(struct cp_pages *pages, uint64_t address, size_t count,
                                   uint64_t *entries, struct clrpeek_error *error);

/* Ends the search of a stopped process. The kernel may add pages even to that, as when it makes a
 * huge one. If a count that was relied on has changed, `distrusts_counts` is set: search again. */
CP_CHECKED cp_status cp_pages_confirm(struct cp_pages *pages, struct clrpeek_error *error);

void cp_pages_deinit(struct cp_pages *pages);

/* Which pages of a running process keep their contents, as told by a hash of each.
 *
 * A page that has the same hash before and after some moment is taken to have had those contents
 * at that moment. That is wrong only if every byte that changed has changed back. */
#pragma once

#include "arch/page_hash.h"
#include "target/process.h"
#include "target/range_set.h"
#include "target/watch.h"

enum {
    CP_WATCHED_PAGE = 4096
};

struct cp_watched_run {
    struct cp_range range;
    size_t first; /* the index of its first page */
};

/* Start with `process`, `terms` and `key`, and the rest zero. */
struct cp_page_watch {
    struct cp_process *process;
    const struct cp_watch *terms; /* for progress */
    struct cp_page_key key;
    /* What is taken for zeros, such as free space that may be filled; or NULL. It may change
     * between calls, and a page in which it does will then differ from its hash. */
    const cp_range_set *ignored;

    CP_VECTOR(struct cp_watched_run) runs;
    _Atomic uint64_t *hashes;
    _Atomic uint8_t *states;
    _Atomic size_t changed_count; /* of the pages that have been seen to differ from their hash */
};

/* It then watches nothing, and holds no memory. */
void cp_page_watch_clear(struct cp_page_watch *watch);

/* Watches `pages`, and no others. Those that were watched before are hashed again only if
 * `rehashes` is set; each that then differs, or has been seen to, is restless from now on. */
CP_CHECKED cp_status cp_page_watch_set(struct cp_page_watch *watch, const cp_range_set *pages,
                                       bool rehashes, struct clrpeek_error *error);

/* A first look costs little if someone else reads the pages anyway. The first function watches
 * `pages` with no hash yet, and any thread may then show the second what it has read of them. Such
 * a glimpse serves only to find the restless pages, when they are hashed again. */
CP_CHECKED bool cp_page_watch_expect(struct cp_page_watch *watch, const cp_range_set *pages);
void cp_page_watch_glimpse(struct cp_page_watch *watch, uint64_t page, struct cp_span bytes);

/* Drops the hashes of the pages that these ranges touch, so that they are made anew. */
void cp_page_watch_forget(struct cp_page_watch *watch, const cp_range_set *ranges);

/* Makes those pages restless, though they have not been seen to change. */
void cp_page_watch_suspect(struct cp_page_watch *watch, const cp_range_set *ranges);

/* Adds the restless pages to `pages`, out of order. False when memory runs out. */
CP_CHECKED bool cp_page_watch_list_restless(const struct cp_page_watch *watch, cp_range_set *pages);

/* Whether the page is watched, and these, its present bytes, fit its hash. Any thread may call it.
 */
bool cp_page_watch_check(struct cp_page_watch *watch, uint64_t page, const void *bytes);

/* Whether the page around `address` is watched, and has passed every check since it was hashed. */
bool cp_page_watch_trusts(const struct cp_page_watch *watch, uint64_t address);

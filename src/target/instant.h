/* A process that has gone on, seen as it was during one short stop.
 *
 * What changes quickly is copied in the stop. The rest of its heap is read later, and each page is
 * held against a hash from before the stop (page_watch.h). While an instant is installed in its
 * source, every read goes through it:
 *
 *   copied     The bytes are those of the stop.
 *   guarded    If the page is watched and fits its hash, the same. Otherwise the read fails with
 *              CLRPEEK_CHANGED, like a hole in a core, and the page is wanted for the next stop.
 *   loose      Bulk within that, such as the bytes of a large buffer. It is read as it is now.
 *   the rest   Likewise. It is the runtime's code and types, which do not change. */
#pragma once

#include <pthread.h>

#include "target/page_watch.h"
#include "target/snapshot.h"

struct cp_instant_copy {
    struct cp_range range;
    uint8_t *bytes;
    bool is_late; /* it had changed by the time it was copied */
};

struct cp_instant_room {
    uint8_t *bytes;
    size_t size;
};

struct cp_instant {
    /* Gives what was copied, and all else as it is now. For what never changes in an object. */
    struct cp_memory unchecked;
    struct cp_memory checked; /* what the source reads */

    struct cp_page_watch pages;
    cp_range_set guarded;
    const cp_range_set *loose; /* may be NULL */
    cp_range_set wanted;       /* pages, out of order; they outlast the stop that lacked them */
    cp_range_set dropped;      /* slots whose references a scan left out, out of order */
    bool has_dropped_more;     /* than are listed */
    _Atomic uint64_t loose_reads;

    /* Private. */
    CP_VECTOR(struct cp_instant_copy)
    copies; /* sorted, and without overlap, once it is installed */
    struct cp_instant_room room, later_room;
    struct cp_arena retained;
    bool is_retaining;
    pthread_mutex_t lock; /* of `wanted` and `dropped` */
};

/* `terms` outlive it. */
void cp_instant_init(struct cp_instant *instant, struct cp_source *source,
                     const struct cp_watch *terms);
void cp_instant_deinit(struct cp_instant *instant);

/* Makes room ahead of the stop to copy this many bytes. False when memory runs out. */
CP_CHECKED bool cp_instant_prepare(struct cp_instant *instant, size_t size);

/* In the stop: copies `pages`. False when memory runs out. */
CP_CHECKED bool cp_instant_take(struct cp_instant *instant, const cp_range_set *pages);

/* Also in the stop, before and after that. Whatever is read from the source between the two,
 * outside the guarded memory, is kept as a copy too. The source reads through the instant once the
 * snapshot resumes. */
void cp_instant_retain(struct cp_instant *instant);
void cp_instant_install(struct cp_instant *instant, struct cp_snapshot *snapshot);

/* Just after the stop: copies pages that will not stay for long, and holds them against `hashes`.
 * Those that have changed are late: only `unchecked` gives them. Without `hashes` none
 * is. False when memory runs out. */
CP_CHECKED bool cp_instant_take_more(struct cp_instant *instant, const cp_range_set *pages,
                                     struct cp_page_watch *hashes);

/* The source is read as it is again, and the copies are dropped. */
void cp_instant_remove(struct cp_instant *instant);

/* The functions below may be called by several threads at once. */

/* Reads whole pages as `unchecked` does, and checks those that are watched. It clears `*is_sure`
 * if some may not be as they were. */
cp_status cp_instant_read_pages(struct cp_instant *instant, uint64_t address, void *buffer,
                                size_t size, size_t *done, bool *is_sure);

/* In the stop itself. */
bool cp_instant_has_copied(const struct cp_instant *instant, uint64_t address);

bool cp_instant_is_late(const struct cp_instant *instant, uint64_t address);

/* Whether what has been read at `address` so far was there in the stop. */
bool cp_instant_trusts(const struct cp_instant *instant, uint64_t address);

/* Asks that the next stop copy the page around `address`. */
void cp_instant_want(struct cp_instant *instant, uint64_t address);

/* Notes that the reference in `slot` was read too late to mean anything. */
void cp_instant_drop(struct cp_instant *instant, uint64_t slot);

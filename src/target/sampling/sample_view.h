/* A snapshot that shows one sample after another, while the target runs on. The stack is the
 * sample's copy. All else was read since the sample was taken, except for code that is never freed.
 */
#pragma once

#include "base/clock.h"
#include "target/sampling/sampler.h"
#include "target/snapshot.h"

typedef CP_VECTOR(struct cp_range) cp_read_log;

enum {
    CP_VIEW_BLOCK_SIZE = 512,
    CP_VIEW_BLOCK_COUNT = 256,
};

struct cp_sample_view {
    struct cp_snapshot snapshot;
    struct cp_sampling sampling;
    const struct cp_sample *sample;
    uint64_t serial, renewed_ns; /* the samples from before that time share what is read */
    bool overreached;            /* unwinding read past the end of the copy; the caller clears it */
    cp_read_log *log;            /* if set, it gets each read of `snapshot.memory` */
    uint64_t log_hash;           /* of the bytes that those reads gave; the caller clears it */

    /* Private. */
    struct cp_map settled;
    struct cp_arena settled_arena;
    struct cp_view_block {
        uint64_t address, serial;
        uint8_t bytes[CP_VIEW_BLOCK_SIZE];
    } blocks[CP_VIEW_BLOCK_COUNT];
};

/* Fills a zeroed view. */
void cp_sample_view_init(struct cp_sample_view *view, struct cp_source *source);

/* The sample is borrowed until the next one is shown. */
void cp_sample_view_show(struct cp_sample_view *view, const struct cp_sample *sample);

/* Makes all be read anew. */
void cp_sample_view_renew(struct cp_sample_view *view);

/* Frees all that it remembers. It stays ready for use. */
void cp_sample_view_forget(struct cp_sample_view *view);

/* Whether a frame with this stack pointer was found from copied bytes alone. */
bool cp_sample_view_covers(const struct cp_sample_view *view, uint64_t sp);

/* A hash of what the ranges hold now, which is `log_hash` if they have not changed. */
uint64_t cp_sample_view_hash(struct cp_sample_view *view, const struct cp_range *ranges,
                             size_t count);

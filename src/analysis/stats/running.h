/* A second reader of a runtime, which sees it as it is now and may last for months.
 *
 * It is a copy of the back end over a snapshot that has no threads. What it learns of types it
 * keeps. Bytes it keeps only until it is told to look again, in a few small blocks, so that its
 * memory does not depend on the target's size. On a core it simply reads the core. */
#pragma once

#include "runtime/backend.h"

enum {
    CP_RUNNING_BLOCK_SIZE = 512,
    CP_RUNNING_BLOCK_COUNT = 128,
};

struct cp_running {
    struct cp_runtime *runtime;
    struct cp_arena arena; /* these two are the runtime's, for one reading */
    struct cp_notes notes;

    /* Private. */
    struct cp_snapshot snapshot;
    struct cp_images images;
    struct cp_arena cache_arena;
    uint64_t block_ends[CP_RUNNING_BLOCK_COUNT]; /* 0 for one that is empty */
    uint8_t blocks[CP_RUNNING_BLOCK_COUNT][CP_RUNNING_BLOCK_SIZE];
};

/* `running` is zeroed, and must not move. Close it even after a failure. */
CP_CHECKED cp_status cp_running_open(struct cp_running *running, const struct cp_runtime *model,
                                     struct clrpeek_error *error);
void cp_running_close(struct cp_running *running);

/* From here on, all that is read is newer than all that was. */
void cp_running_look_again(struct cp_running *running);

/* The same, and it empties the arena and the notes. */
void cp_running_begin_reading(struct cp_running *running);

/* Drops what it has learnt of types and assemblies, which may have been half loaded. */
void cp_running_forget(struct cp_running *running);

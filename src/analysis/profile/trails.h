/* The outer frames of each thread's last sample, which its next one is likely to have too.
 *
 * Unwinding is a function of a frame's instruction, stack and frame pointers, and of the return
 * addresses and frame pointers that are saved further out. So if a walk comes to a frame with the
 * same three pointers as last time, and those saved words are the same, the rest of the stack is
 * the same. To check a word costs far less than to unwind and name its frame. */
#pragma once

#include "analysis/profile/libraries.h"
#include "analysis/profile/services.h"

/* What is known of an address in code that the runtime never frees. */
struct cp_site {
    const struct clrpeek_location *location;
    struct cp_library *library; /* NULL for managed code */
    enum cp_service service;
};

struct cp_trail_frame {
    uint64_t pc, sp, fp;
    uint64_t pc_slot,
        fp_slot; /* where its callee saved those; `fp_slot` is 0 if that left fp alone */
    struct cp_site site;
};

/* Innermost first. */
typedef CP_VECTOR(struct cp_trail_frame) cp_trail_frames;

enum {
    CP_TRAIL_COUNT = 61
};

/* A zeroed one remembers nothing. */
struct cp_trails {
    /* Threads share them by their ids. No stack is mistaken for another's, as it lies elsewhere. */
    cp_trail_frames by_thread[CP_TRAIL_COUNT];

    /* Of the walk that is under way. */
    const struct cp_cpu *cpu;
    cp_trail_frames *last;
    size_t next;           /* in `last`: the first frame that the walk may still come to */
    bool has_joined;       /* it has come to that one */
    cp_trail_frames fresh; /* the frames since the last one that cannot be remembered */
};

void cp_trails_begin(struct cp_trails *trails, const struct cp_cpu *cpu,
                     const struct cp_sample *sample);

/* If the stack is known from this frame on, gives the number of frames and sets `*rest` to them.
 * Otherwise 0. */
size_t cp_trails_join(struct cp_trails *trails, const struct cp_frame *frame,
                      const struct cp_trail_frame **rest);

/* Takes each frame that was not known. `site` is NULL for one that must be looked at each time. */
void cp_trails_add(struct cp_trails *trails, const struct cp_frame *frame,
                   const struct cp_site *site);

/* After a walk that reached the start of its thread. */
void cp_trails_keep(struct cp_trails *trails);

void cp_trails_forget(struct cp_trails *trails);

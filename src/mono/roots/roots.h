/* The parts of cp_mono_root_ops. Each notes damage as a gap, and fails only if the visitor does or
 * memory runs out. */
#pragma once

#include "mono/heap/collector.h"
#include "mono/threads.h"
#include "runtime/heap.h"
#include "runtime/roots.h"

struct cp_mono_root_walk {
    struct cp_mono *mono;
    struct cp_mono_collector *collector;
    struct cp_heap *heap;
    cp_root_visitor *visit;
    void *context;

    bool only_reads;       /* it looks at no object and finds no names, and so suits a short stop */
    cp_range_set *holders; /* then gets the objects in which roots lie */
    struct cp_root like;   /* what the roots at hand have in common */
};

/* These two are word visitors, over a walk. They visit a root like `walk->like`. */
cp_status cp_mono_report_root(void *context, uint64_t slot, uint64_t value);
/* Passes over a value that points into no object. */
cp_status cp_mono_report_guess(void *context, uint64_t slot, uint64_t value);

/* Whether a conservative scan would find an object there. */
bool cp_mono_points_into_object(struct cp_heap *heap, uint64_t value);

CP_CHECKED cp_status cp_mono_visit_stack(struct cp_mono_root_walk *walk,
                                         const struct cp_mono_thread *thread);
CP_CHECKED cp_status cp_mono_visit_handles(struct cp_mono_root_walk *walk);
CP_CHECKED cp_status cp_mono_visit_toggle_refs(struct cp_mono_root_walk *walk);
CP_CHECKED cp_status cp_mono_visit_registered(struct cp_mono_root_walk *walk);
CP_CHECKED cp_status cp_mono_visit_ephemerons(struct cp_mono_root_walk *walk);

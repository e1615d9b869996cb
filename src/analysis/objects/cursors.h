/* Going through the objects or the references that meet some conditions, a batch at a time. Once
 * it has started, a cursor reads no object. Zeroed, it is at its end. */
#pragma once

#include <clrpeek/objects.h>

#include "analysis/objects/catalogue.h"
#include "analysis/objects/referrer_scan.h"

enum {
    CP_CURSOR_BATCH = 128
};

/* ---- Objects ---- */

/* Places in the catalogue's `by_type`, or else nodes. */
struct cp_run {
    uint32_t next, end;
};

struct cp_object_cursor {
    struct cp_catalogue *catalogue;
    uint64_t flags, generations;
    const uint32_t *order; /* NULL for that of addresses */
    CP_VECTOR(struct cp_run) runs;
    size_t run;

    /* Where the last object was, and the next is likely to be. */
    struct cp_zone zone;
    struct cp_heap_range range;

    struct clrpeek_object_batch batch;
    struct clrpeek_object records[CP_CURSOR_BATCH];
    const struct clrpeek_object *pointers[CP_CURSOR_BATCH];
};

/* For liveness or retained sizes, the catalogue must stand on a whole graph. */
CP_CHECKED cp_status cp_object_cursor_start(struct cp_object_cursor *cursor,
                                            struct cp_catalogue *catalogue,
                                            const struct clrpeek_object_selection *selection,
                                            struct clrpeek_error *error);

/* Fills in `batch`. */
void cp_object_cursor_advance(struct cp_object_cursor *cursor);

/* Leaves it at its end. */
void cp_object_cursor_deinit(struct cp_object_cursor *cursor);

/* ---- References ---- */

struct cp_reference_cursor {
    struct cp_graph *graph;
    bool names_fields;
    uint32_t target;         /* or CP_NO_NODE for any */
    uint32_t source;         /* of the last edge */
    struct cp_run edges;     /* to look at first */
    struct cp_run referrers; /* which then give more edges */

    /* In place of the graph. */
    struct cp_referrer_scan scan;
    size_t next_sighting;

    struct clrpeek_reference_batch batch;
    struct clrpeek_reference records[CP_CURSOR_BATCH];
    const struct clrpeek_reference *pointers[CP_CURSOR_BATCH];
};

/* The cursor must be at its end, where a failure leaves it. */
CP_CHECKED cp_status cp_reference_cursor_start(struct cp_reference_cursor *cursor,
                                               struct cp_graph *graph,
                                               const struct clrpeek_reference_selection *selection,
                                               struct clrpeek_error *error);

/* The same for a target alone. If `scan.needs_graph` is then set, it is still at its end. */
CP_CHECKED cp_status cp_reference_cursor_scan(struct cp_reference_cursor *cursor,
                                              struct cp_heap *heap,
                                              const struct clrpeek_reference_selection *selection,
                                              struct clrpeek_error *error);

/* Fills in `batch`. The names of fields are in the runtime's arena. */
CP_CHECKED cp_status cp_reference_cursor_advance(struct cp_reference_cursor *cursor,
                                                 struct clrpeek_error *error);

/* Leaves it at its end, with nothing to free. */
void cp_reference_cursor_stop(struct cp_reference_cursor *cursor);

/* A scanner, with what only the shared code sees of it. Private to this folder. */
#pragma once

#include "runtime/heap_scanner.h"

typedef CP_VECTOR(struct cp_tally) cp_tallies;

struct cp_worker {
    unsigned number;
    const struct cp_scan *scan;

    /* May be NULL. Called before each move of the window; a failure stops the scanner. */
    cp_status (*check)(struct cp_worker *worker, size_t bytes_passed);
    void *owner;

    /* Why the scanner stopped. */
    cp_status status;
    struct clrpeek_error error;

    uint64_t read_limit; /* the window never reaches past it unless it has to */

    /* What it has found. */
    cp_tallies census[CP_GENERATION_MAX];
    uint64_t free_bytes[CP_GENERATION_MAX];
    CP_VECTOR(struct cp_heap_damage) damage;
    cp_range_set gaps; /* if the scan lists them */

    size_t range, carried_edges;
    uint64_t carrier;    /* the last object that a batch has listed */
    bool is_window_sure; /* none of it has changed since the heap's stop */
    uint8_t *buffer;
    size_t read_size;
    CP_VECTOR(const struct cp_heap_type *) types; /* by index; NULL where it has not met one */
    struct cp_map types_by_id;
    struct cp_map variants; /* by the word that picks one; the records are in `arena` */
    struct cp_arena arena;

    struct cp_scanner scanner;
};

static inline bool cp_scan_takes_census(const struct cp_scan *scan)
{
    return scan->mode == CP_SCAN_CENSUS || scan->takes_census;
}

/* NULL when memory runs out. */
struct cp_worker *cp_worker_create(struct cp_heap *heap, unsigned number);
void cp_worker_destroy(struct cp_worker *worker);

/* Readies it for a scan, which `scan` outlives. */
void cp_worker_begin(struct cp_worker *worker, const struct cp_scan *scan);

/* The same, but it keeps its window. */
void cp_worker_go_on(struct cp_worker *worker, const struct cp_scan *scan);

/* Adds an object that it has listed to its census. False when memory runs out. */
CP_CHECKED bool cp_worker_count(struct cp_worker *worker, uint32_t generation,
                                const struct cp_heap_object *object);

/* The result is also left in `status`. */
cp_status cp_worker_scan(struct cp_worker *worker, const struct cp_heap_range *range,
                         uint64_t from);

/* The same for a part of the range that holds whole objects. */
cp_status cp_worker_scan_part(struct cp_worker *worker, const struct cp_heap_range *range,
                              struct cp_range part);

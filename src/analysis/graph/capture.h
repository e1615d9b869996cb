/* What is copied while the target is stopped: each worker's objects and references, just as it met
 * them. It takes 10 bytes per object and 8 per reference. */
#pragma once

#include "analysis/graph/filter.h"
#include "analysis/graph/graph.h"

enum {
    CP_CLASS_CACHE_BITS = 12
};

/* Objects of one zone that follow each other, both in a stream and in the heap. */
struct cp_piece {
    uint64_t address;      /* of the first */
    uint32_t object, edge; /* where it starts in its stream */
    uint32_t object_count, edge_count;
    uint32_t first_node, first_edge; /* where it goes in the graph */
    struct cp_stream *stream;
};

struct cp_stream {
    uint16_t *offsets;
    uint32_t *classes, *first_edges;
    uint64_t *edges; /* an address, shifted up to make room for the slot's low byte */
    size_t object_count, object_capacity, edge_count, edge_capacity;
    cp_slot_marks slot_marks;
    CP_VECTOR(struct cp_piece) pieces;

    /* Private. */
    size_t range, next_dependent;
    uint64_t boundary; /* an object from here on starts a piece, or may have dependents */
    uint32_t slot_high;
    struct cp_sieve sieve;
    struct cp_cached_class {
        uint64_t key;
        uint32_t index;
    } class_cache[1 << CP_CLASS_CACHE_BITS];
};

struct cp_dependent {
    uint64_t key, value;
    uint64_t table; /* an object that has to be alive too, or 0 */
};

struct cp_capture {
    struct cp_graph *graph;
    bool expects_damage; /* the caller reports it; otherwise it is noted as a gap */
    bool omits_edges;
    const struct cp_object_filter *filter; /* may be NULL; only without edges */
    CP_VECTOR(struct cp_dependent) dependents;
    CP_VECTOR(struct clrpeek_root) collectible_statics;
    struct cp_stream *streams; /* one for each worker */

    /* Private. */
    pthread_mutex_t lock;
    struct cp_map classes_by_key;
};

/* Fills in the streams and the graph's size classes, and makes a root of each frozen object. The
 * dependents must be known by then. */
CP_CHECKED cp_status cp_capture_objects(struct cp_capture *capture, struct clrpeek_error *error);

/* Turns the streams into the graph's arrays, and frees them as it goes. It leaves room for an edge
 * to each root. `*dangling` counts the references to no object, which become edges to the root. */
CP_CHECKED cp_status cp_capture_link(struct cp_capture *capture, uint64_t *dangling,
                                     struct clrpeek_error *error);

/* Fills in the graph's roots, and the dependents and collectible statics. */
CP_CHECKED cp_status cp_capture_roots(struct cp_capture *capture, struct clrpeek_error *error);

/* Gives the root node its edges, once objects have their ids. */
void cp_capture_link_roots(struct cp_capture *capture);

/* Cuts the edge of each dependent whose table no root reaches. */
CP_CHECKED cp_status cp_capture_cut_dead_tables(struct cp_capture *capture,
                                                struct clrpeek_error *error);

/* Names the edges that are statics, or cuts them where a root stands for them. */
CP_CHECKED cp_status cp_capture_link_statics(struct cp_capture *capture,
                                             struct clrpeek_error *error);

void cp_stream_free_objects(struct cp_stream *stream);
void cp_capture_deinit(struct cp_capture *capture);

/* The object graph: a copy of who refers to whom that outlasts the pause.
 *
 * Objects are numbered in address order, and one more node, the last, stands for the roots. It
 * takes 10 bytes per object and 5 per reference. */
#pragma once

#include <clrpeek/graph.h>

#include "analysis/graph/digraph.h"
#include "analysis/graph/dominators.h"
#include "runtime/heap.h"
#include "runtime/roots.h"

enum {
    /* An address is kept as a zone of 512 KB and 16 bits within it. */
    CP_ZONE_SHIFT = 19,
    /* An edge keeps the low byte of its slot. The rest seldom changes from one edge to the next. */
    CP_SLOT_LOW_BITS = 8,
};

#define CP_NO_NODE UINT32_MAX
#define CP_GRAPH_MAX_COUNT (UINT32_MAX - 16)

/* The slot of the edge from a dependent handle's key to its value. */
#define CP_SLOT_OF_DEPENDENT UINT32_MAX

struct cp_zone {
    uint64_t number;
    uint32_t first, count; /* its objects */
};

/* What all objects of one type and one length share. */
struct cp_size_class {
    uint64_t size;
    uint32_t type;
    uint32_t namesake; /* stands for all types of its name; set when sizes are added up by type */
};

/* From this edge on, slots have these high bits. */
struct cp_slot_mark {
    uint32_t edge, high;
};

typedef CP_VECTOR(struct cp_slot_mark) cp_slot_marks;

struct cp_graph_root {
    struct clrpeek_root record; /* its `type` is filled in when a path needs it */
    uint32_t node;
    uint32_t ordinal; /* in the order in which they were found; frozen objects share the last */
};

/* A path that has yet to be confirmed; see claims.h. */
struct cp_claim {
    const struct clrpeek_path *path;
    size_t first, count; /* its links */
    bool is_from_changed_page;
    bool is_uncheckable; /* some link cannot be found again */
    bool is_cut;         /* it has more links than these */
    bool is_put_off, is_confirmed;
};

#define CP_LINK_IS_IMPLIED UINT64_MAX

struct cp_claimed_link {
    uint64_t offset; /* in the object before it, or a root's address, or CP_LINK_IS_IMPLIED */
    uint64_t object;
    uint64_t type_word; /* 0 unless the object may move */
};

struct cp_graph {
    struct cp_runtime *runtime;
    struct cp_heap *heap;
    struct cp_digraph links;
    uint32_t object_count; /* and so the id of the root node */
    bool whole;
    bool was_still;                    /* the program did nothing while it was read */
    const struct cp_kept_notes *notes; /* of reading it; whoever uses it replays them */

    uint16_t *offsets; /* by object, within its zone */
    uint32_t *classes; /* by object */
    CP_VECTOR(struct cp_zone) zones;
    CP_VECTOR(struct cp_size_class) size_classes;

    uint8_t *slot_lows; /* by edge */
    cp_slot_marks slot_marks;

    /* One for each edge of the root node. The most telling come first, the conservative last. */
    CP_VECTOR(struct cp_graph_root) roots;
    uint32_t static_root_count, firm_root_count;
    struct cp_map static_names; /* of collectible statics, by edge */

    /* NULL until derived.h has made them. All are by object but `referrers`. */
    uint64_t *reached;
    uint32_t *first_referrer, *referrers;
    uint32_t *dominators;
    uint64_t *retained; /* 0 for an object that no root reaches */
    bool keeps_tree;
    struct cp_dominator_tree tree;

    uint64_t memory_limit;  /* as it was given */
    uint64_t derived_bytes; /* of what has been added since it was read */

    /* Of the current question. */
    CP_VECTOR(struct cp_claim) claims;
    CP_VECTOR(struct cp_claimed_link) claimed_links;
};

static inline void cp_claims_forget(struct cp_graph *graph)
{
    graph->claims.count = graph->claimed_links.count = 0;
}

/* Whether an object that no root reaches is surely garbage. */
static inline bool cp_graph_is_complete(const struct cp_graph *graph)
{
    return graph->whole && graph->was_still;
}

/* Needs a frozen snapshot, or an instant. The graph is freed with the snapshot's arena. */
CP_CHECKED cp_status cp_graph_read(struct cp_runtime *runtime,
                                   const struct clrpeek_graph_options *options,
                                   struct cp_graph **graph, struct clrpeek_error *error);

struct cp_object_filter;

/* Fills in a zeroed graph with objects alone, which is much quicker: it has no edges and no roots.
 * `filter` may be NULL. The caller calls cp_graph_deinit(), even after a failure. */
CP_CHECKED cp_status cp_graph_list_objects(struct cp_heap *heap,
                                           const struct cp_object_filter *filter,
                                           uint64_t memory_limit, struct cp_graph *graph,
                                           struct clrpeek_error *error);

void cp_graph_deinit(struct cp_graph *graph);

/* Gives the address of each object that exact roots reach, however damaged the heap around it is.
 * It makes a graph of its own, and fails with CLRPEEK_LIMIT if there is no room for one. */
CP_CHECKED cp_status cp_graph_visit_reachable(struct cp_heap *heap,
                                              void (*visit)(void *context, uint64_t object),
                                              void *context, struct clrpeek_error *error);

static inline const struct cp_size_class *cp_graph_class(const struct cp_graph *graph,
                                                         uint32_t node)
{
    return &graph->size_classes.items[graph->classes[node]];
}

static inline uint32_t cp_graph_type(const struct cp_graph *graph, uint32_t node)
{
    return cp_graph_class(graph, node)->type;
}

static inline uint64_t cp_graph_size(const struct cp_graph *graph, uint32_t node)
{
    return cp_graph_class(graph, node)->size;
}

static inline const char *cp_graph_type_name(const struct cp_graph *graph, uint32_t node)
{
    return cp_heap_type_name(graph->heap, cp_graph_type(graph, node));
}

/* Unknown for an array, and for a type whose record cannot be read. */
enum clrpeek_origin cp_graph_type_origin(const struct cp_graph *graph, uint32_t type);

static inline uint16_t cp_zone_offset(uint64_t address)
{
    return (uint16_t)(address / CP_OBJECT_ALIGNMENT);
}

static inline uint64_t cp_zone_address(const struct cp_zone *zone, uint16_t offset)
{
    return (zone->number << CP_ZONE_SHIFT) + (uint64_t)offset * CP_OBJECT_ALIGNMENT;
}

const struct cp_zone *cp_graph_zone_of(const struct cp_graph *graph, uint32_t node);

uint64_t cp_graph_address(const struct cp_graph *graph, uint32_t node);

/* The first zone whose number is not below this one; it may be one past the end. */
size_t cp_graph_zone_from(const struct cp_graph *graph, uint64_t number);

/* The object at or around an address, or CP_NO_NODE. */
uint32_t cp_graph_find(const struct cp_graph *graph, uint64_t address);

/* The first object that starts no lower than `address`; it may be `object_count`. */
uint32_t cp_graph_node_from(const struct cp_graph *graph, uint64_t address);

/* The object that starts at `address`, or CP_NO_NODE. */
uint32_t cp_graph_node_at(const struct cp_graph *graph, uint64_t address);

/* Where in its object an edge starts, in pointers; or CP_SLOT_OF_LOADER or CP_SLOT_OF_DEPENDENT. */
uint32_t cp_graph_slot(const struct cp_graph *graph, uint32_t edge);

/* Appends the name of the field or element of `holder` that an edge starts at, if it has one. */
struct cp_text;
bool cp_graph_append_field(struct cp_text *text, const struct cp_graph *graph, uint32_t holder,
                           uint32_t edge);

/* What kind of step an edge between objects is. For a field it appends the name, or else the
 * offset, unless `text` is NULL. */
enum clrpeek_step_kind cp_graph_describe_edge(struct cp_text *text, const struct cp_graph *graph,
                                              uint32_t holder, uint32_t edge);

/* The same for a slot in an instance of a type of the heap's. */
enum clrpeek_step_kind cp_describe_slot(struct cp_text *text, const struct cp_heap *heap,
                                        uint32_t type, uint32_t slot);

static inline struct cp_meter cp_graph_meter(const struct cp_graph *graph, const char *activity,
                                             struct clrpeek_error *error)
{
    return (struct cp_meter){graph->runtime->snapshot, activity, error};
}

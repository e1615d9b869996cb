/* Where a runtime counts the bytes that each thread allocates.
 *
 * A thread takes its objects from a buffer of a few kilobytes, and calls the collector only for a
 * new buffer or a big object. The collector then adds to a counter of that thread. These calls read
 * a target that is running. */
#pragma once

#include "runtime/heap.h"

enum cp_counter_kind {
    CP_COUNTER_SMALL,
    CP_COUNTER_LARGE, /* large and pinned objects, where the runtime counts them apart */
    CP_COUNTER_KINDS,
};

/* One thread's state in the allocator. All but the first two and the last are addresses. */
struct cp_allocator {
    int32_t namespace_tid;               /* a runtime knows its thread by this, */
    uint64_t thread_pointer;             /* or by this */
    uint64_t counters[CP_COUNTER_KINDS]; /* 0 for one that the runtime lacks */
    uint64_t cursor;                     /* says where its next object goes */
    /* The memory of an ended thread serves others. It is this thread's while the word holds. */
    uint64_t seal, seal_value;
};

/* The space for large objects, where they have no counter of their own. */
struct cp_large_space {
    uint64_t used;  /* the address of a word with the bytes of the objects in it */
    uint64_t epoch; /* and of one that changes with each collection that may free some */
    uint64_t least; /* the size from which an object goes there */
};

typedef void cp_allocator_visitor(void *context, const struct cp_allocator *allocator);

struct cp_allocation_ops {
    uint32_t buffer_size; /* the usual one */
    /* Whether the small counter gets a whole buffer, and later gives back what was left unused. */
    bool has_refunds;
    /* How many frames from a hit may have the type. Those of a collection could have any. */
    unsigned depth;
    bool knows_tids; /* or else thread pointers */
    /* May be NULL. How the names of its allocators start, if they are methods; NULL ends them. */
    const char *const *wrappers;

    /* Refuses a runtime that has no such counters. It comes before the others. */
    cp_status (*prepare)(struct cp_runtime *runtime, struct clrpeek_error *error);

    /* The list may change meanwhile, and a thread is then missed until the next call. */
    void (*list_allocators)(struct cp_runtime *runtime, cp_allocator_visitor *visit, void *context);

    /* May be NULL. The address of the variable from which the allocator of strings takes their
     * type, where it is not given one. */
    uint64_t (*string_type_variable)(struct cp_runtime *runtime);

    /* NULL where CP_COUNTER_LARGE exists. `used` is 0 if it is not found. */
    struct cp_large_space (*find_large_space)(struct cp_runtime *runtime);

    bool (*may_be_unloaded)(struct cp_runtime *runtime, const struct cp_heap_type *type);
};

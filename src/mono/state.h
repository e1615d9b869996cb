/* What the files of this back end share: its state, and readers of the runtime's structures. */
#pragma once

#include <inttypes.h>

#include "layout/mono_layout.h"
#include "runtime/cache.h"

struct cp_mono_domain {
    uint64_t address;
    uint32_t id;
    const char *name; /* may be NULL */
};

typedef CP_VECTOR(uint64_t) cp_mono_candidates;

struct cp_mono {
    struct cp_runtime runtime;
    struct cp_layout layout;
    bool is_boehm;
    struct cp_arena lasting; /* until the target closes */
    struct cp_decoder *decoder;
    bool interprets;

    /* The addresses of the runtime's variables. */
    uint64_t domain_list, domain_list_size, thread_list, thread_table, unwind_programs;
    uint64_t root_domain; /* the domain itself */

    struct cp_mono_collector *collector;   /* made in `lasting` on first use */
    struct cp_survey *survey;              /* while the heap is read from the running program */
    cp_mono_candidates initializer_tables; /* see waits/waits.c */

    /* What was learnt from the current snapshot. The records are in its arena. */
    struct cp_mono_learnt {
        CP_VECTOR(struct cp_mono_thread *) threads;
        struct cp_map threads_by_pthread;
        CP_VECTOR(struct cp_mono_domain) domains;
        struct cp_once listing_domains, finding_thread_objects;
        struct cp_map code, aot_methods, debug_infos, methods, modules, type_names; /* by address */
        struct cp_map static_owners; /* vtables of the root domain, by a hash of the class's name */

        /* Each belongs to one folder, which makes it in the snapshot's arena on first use. */
        struct cp_mono_heap *heap;
        struct cp_mono_roots *roots;
        struct cp_mono_values *values;
        struct cp_mono_waits *waits;
    } learnt;
};

static inline struct cp_mono *mono_of(struct cp_runtime *runtime)
{
    return CP_CONTAINER_OF(runtime, struct cp_mono, runtime);
}

/* Reads the current snapshot, or the target itself while there is none. */
static inline struct cp_layout_reader mono_reader(const struct cp_mono *mono)
{
    struct cp_snapshot *snapshot = mono->runtime.snapshot;
    return layout_reader(&mono->layout,
                         snapshot ? &snapshot->memory : &mono->runtime.source->memory);
}

static inline void *mono_remember(struct cp_mono *mono, struct cp_map *map, uint64_t key,
                                  const void *record, size_t size)
{
    return cp_runtime_remember(&mono->runtime, map, key, record, size);
}

static inline bool mono_check(struct cp_mono *mono, const struct cp_layout_reader *reader,
                              enum cp_code code, const char *what)
{
    return cp_runtime_check(&mono->runtime, reader, code, what);
}

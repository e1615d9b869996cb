/* What the files of this back end share: its state, and a reader of the runtime's structures. */
#pragma once

#include <inttypes.h>

#include "layout/coreclr_layout.h"
#include "runtime/cache.h"

struct cp_clr {
    struct cp_runtime runtime;
    struct cp_layout layout;
    uint64_t sync_table; /* the variable that points to it; 0 until it is first needed */

    /* What was learnt from the current snapshot. The records are in its arena. */
    struct cp_map threads;                       /* by the tid that the process itself uses */
    struct cp_map code, methods, types, modules; /* by address */
    struct cp_map captured_chains, dispatchers, relocated; /* likewise; see continuations/ */
    struct cp_map definitions;                             /* see named_types.c */
    bool lacks_threads; /* their list could not be read to its end */

    /* Each belongs to one folder, which makes it in the snapshot's arena on first use. */
    struct cp_clr_heap *heap;
    struct cp_clr_globals *globals;
    struct cp_clr_values *values;
    struct cp_clr_globals *library_globals, *former_globals; /* see cp_clr_globals_set_aside() */
};

static inline struct cp_clr *clr_of(struct cp_runtime *runtime)
{
    return CP_CONTAINER_OF(runtime, struct cp_clr, runtime);
}

static inline bool clr_has(const struct cp_clr *clr, enum cp_clr_item item)
{
    return layout_has(&clr->layout, item);
}

static inline struct cp_layout_reader clr_reader_over(const struct cp_clr *clr,
                                                      struct cp_memory *memory)
{
    return layout_reader(&clr->layout, memory);
}

/* Reads the current snapshot. */
static inline struct cp_layout_reader clr_reader(const struct cp_clr *clr)
{
    return clr_reader_over(clr, &clr->runtime.snapshot->memory);
}

/* Fails by name if the runtime has an unknown version of a contract that `what` needs. */
static inline cp_status clr_require(const struct cp_clr *clr, enum cp_clr_item contract,
                                    const char *what, struct clrpeek_error *error)
{
    struct cp_layout_reader reader = clr_reader_over(clr, NULL);
    layout_require(&reader, contract);
    return layout_check(&reader, what, error);
}

/* The pointer that a global variable holds. */
static inline uint64_t clr_global(struct cp_layout_reader *reader, enum cp_clr_item global)
{
    return layout_pointer(reader, layout_value(reader, global));
}

static inline void *clr_remember(struct cp_clr *clr, struct cp_map *map, uint64_t key,
                                 const void *record, size_t size)
{
    return cp_runtime_remember(&clr->runtime, map, key, record, size);
}

static inline bool clr_check(struct cp_clr *clr, const struct cp_layout_reader *reader,
                             enum cp_code code, const char *what)
{
    return cp_runtime_check(&clr->runtime, reader, code, what);
}

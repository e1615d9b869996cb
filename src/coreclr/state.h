/* What the files of this back end share: its state, and a reader of the runtime's structures. */
#pragma once

#include <inttypes.h>

#include "layout/coreclr_layout.h"
#include "runtime/backend.h"

struct cp_clr {
    struct cp_runtime runtime;
    struct cp_clr_layout layout;
    uint64_t sync_table; /* the variable that points to it; 0 until it is first needed */

    /* What was learnt from the current snapshot. The records are in its arena. */
    struct cp_map threads;                       /* by the tid that the process itself uses */
    struct cp_map code, methods, types, modules; /* by address */

    /* Each belongs to one folder, which makes it in the snapshot's arena on first use. */
    struct cp_clr_heap *heap;
    struct cp_clr_globals *globals;
    struct cp_clr_values *values;
};

static inline struct cp_clr *clr_of(struct cp_runtime *runtime)
{
    return CP_CONTAINER_OF(runtime, struct cp_clr, runtime);
}

static inline bool clr_has(const struct cp_clr *clr, enum cp_clr_item item)
{
    return cp_clr_layout_has(&clr->layout, item);
}

/* Failure latches. Asking for an item that the layout lacks is a failure too, so a gap in the
 * layout disables only what needs it, with a message that names it. */
struct cp_clr_reader {
    struct cp_reader bytes;
    const struct cp_clr_layout *layout;
    const char *missing_item;
};

static inline struct cp_clr_reader clr_reader_over(const struct cp_clr *clr,
                                                   struct cp_memory *memory)
{
    return (struct cp_clr_reader){cp_reader_over(memory), &clr->layout, NULL};
}

/* Reads the current snapshot. */
static inline struct cp_clr_reader clr_reader(const struct cp_clr *clr)
{
    return clr_reader_over(clr, &clr->runtime.snapshot->memory);
}

static inline bool clr_ok(const struct cp_clr_reader *reader)
{
    return reader->bytes.status == CLRPEEK_OK;
}

static inline uint64_t clr_value(struct cp_clr_reader *reader, enum cp_clr_item item)
{
    if (!cp_clr_layout_has(reader->layout, item) && clr_ok(reader)) {
        reader->bytes.status = CLRPEEK_UNSUPPORTED;
        reader->missing_item = cp_clr_item_name(item);
    }
    return reader->layout->value[item];
}

static inline uint64_t clr_address(struct cp_clr_reader *reader, uint64_t structure,
                                   enum cp_clr_item field)
{
    return structure + clr_value(reader, field);
}

static inline uint64_t clr_read(struct cp_clr_reader *reader, uint64_t structure,
                                enum cp_clr_item field)
{
    uint64_t address = clr_address(reader, structure, field);
    return cp_read_uint(&reader->bytes, address, reader->layout->width[field]);
}

static inline uint64_t clr_pointer(struct cp_clr_reader *reader, uint64_t address)
{
    return cp_read_pointer(&reader->bytes, address);
}

static inline uint64_t clr_pointer_at(struct cp_clr_reader *reader, uint64_t array, uint64_t index)
{
    return clr_pointer(reader, array + index * CP_POINTER_SIZE);
}

/* The pointer that a global variable holds. */
static inline uint64_t clr_global(struct cp_clr_reader *reader, enum cp_clr_item global)
{
    return clr_pointer(reader, clr_value(reader, global));
}

static inline void clr_reject(struct cp_clr_reader *reader, uint64_t address)
{
    cp_reader_reject(&reader->bytes, address);
}

CP_CHECKED static inline cp_status clr_check(const struct cp_clr_reader *reader, const char *what,
                                             struct clrpeek_error *error)
{
    if (reader->missing_item)
        return cp_fail(error, CLRPEEK_UNSUPPORTED,
                       "cannot read %s: %s is not known for this build of the runtime", what,
                       reader->missing_item);
    return cp_reader_check(&reader->bytes, what, error);
}

/* Copies a record into the snapshot's arena, and files it under `key`. NULL if memory runs out. */
static inline void *clr_remember(struct cp_clr *clr, struct cp_map *map, uint64_t key,
                                 const void *record, size_t size)
{
    void *kept = cp_arena_copy(clr->runtime.arena, record, size);
    return kept && cp_map_put(map, key, kept) ? kept : NULL;
}

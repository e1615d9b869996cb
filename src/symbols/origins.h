/* Which method the user wrote, given code that the compiler generated for it.
 *
 * A generated name tells the method's name, but not its overload. That comes from the attribute
 * that names a state machine, or else from whose IL refers to the generated code. Each type is
 * indexed on first use. */
#pragma once

#include "base/map.h"
#include "format/pe.h"
#include "symbols/generated_name.h"

enum {
    CP_NESTING_MAX = 64
};

struct cp_origins {
    const struct cp_metadata *metadata;
    const struct cp_pe *image; /* zeroed if there is only metadata */
    struct cp_map index;
    struct cp_arena arena;
    /* Sound metadata has each method and body read once. These stop overlapping ones. */
    uint64_t methods_left, il_bytes_left;
    bool abandoned; /* the index may lack entries, so nothing in it is certain */
};

void cp_origins_init(struct cp_origins *origins, const struct cp_metadata *metadata,
                     const struct cp_pe *image);
void cp_origins_deinit(struct cp_origins *origins);

struct cp_origin {
    uint32_t type;            /* 0 if nothing is known */
    struct cp_name_part name; /* of the method */
    uint32_t method;          /* 0 unless it is certain */
};

/* Where a lambda or local function was written. */
struct cp_origin cp_origin_of_function(struct cp_origins *origins, uint32_t method);

/* What starts a state machine. That may be a lambda or local function in its turn. */
struct cp_origin cp_origin_of_state_machine(struct cp_origins *origins, uint32_t type);

/* The other way: the MoveNext that holds the body of an async method or iterator, or 0. */
uint32_t cp_move_next_of(struct cp_origins *origins, uint32_t method);

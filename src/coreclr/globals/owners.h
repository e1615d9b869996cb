/* The loaded types that have static fields. */
#pragma once

#include "coreclr/fields.h"

struct cp_clr_static {
    struct cp_clr_field field;

    /* Kept by statics.c. */
    const char *name;
    struct cp_once naming;
};

struct cp_clr_static_owner {
    const struct cp_clr_type *type;
    bool is_collectible;
    struct cp_clr_static *statics;
    size_t count;
};

typedef CP_VECTOR(struct cp_clr_static_owner) cp_clr_static_owners;

struct cp_clr_globals {
    /* A type that has both kinds is in both lists, with its fields of that kind. */
    cp_clr_static_owners plain, per_thread;

    /* The name of each collectible load context, by its managed allocator. */
    struct cp_map contexts;

    uint32_t noted; /* a bit for each status that a gap has been noted for */
    struct cp_once listing;
    uint64_t stamp; /* of the types that were loaded then; see stamp.h */
};

/* Made on first use. What cannot be read is noted as a gap; NULL if memory runs out. */
struct cp_clr_globals *cp_clr_globals_get(struct cp_clr *clr);

/* Notes that statics are missing. The first failure of each cause stands for the rest, and
 * `noted` has a bit for each so far. */
void cp_clr_globals_note(struct cp_clr *clr, uint32_t *noted, cp_status status,
                         const struct clrpeek_error *error);

/* For a later snapshot. `library_globals` gets the owners whose statics the class library's table
 * names, which are never unloaded, so that those are found without the whole list. `former_globals`
 * gets that list, unless some of it may be unloaded. It serves if no type has been loaded since. */
void cp_clr_globals_set_aside(struct cp_clr *clr);

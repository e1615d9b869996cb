/* The functions and lines that samples have met, each once. They do not depend on addresses, and so
 * outlast the code. A zeroed set is empty. */
#pragma once

#include <clrpeek/profile.h>

#include "base/arena.h"
#include "base/map.h"
#include "base/vector.h"

/* Past this many, new places are all one, "[too many methods]". */
enum {
    CP_PLACE_MAX = 100 * 1000
};

struct cp_places {
    CP_VECTOR(const struct clrpeek_function *) functions;
    CP_VECTOR(const struct clrpeek_location *) locations;
    struct cp_map texts, functions_by_hash, locations_by_hash;
    struct cp_arena arena;
    bool omits_lines, overflowed;
};

/* The strings are copied, and all but `name` may be NULL. NULL if memory runs out. */
const struct clrpeek_location *cp_places_find(struct cp_places *places,
                                              struct clrpeek_function like, const char *file,
                                              uint32_t line);

/* The same for a function that has no origin or flags. */
static inline const struct clrpeek_location *cp_places_get(struct cp_places *places,
                                                           enum clrpeek_function_kind kind,
                                                           const char *name, const char *module,
                                                           const char *file, uint32_t line)
{
    return cp_places_find(places,
                          (struct clrpeek_function){.kind = kind, .name = name, .module = module},
                          file, line);
}

/* A place that is only a label. */
static inline const struct clrpeek_location *
cp_places_label(struct cp_places *places, enum clrpeek_function_kind kind, const char *label)
{
    return cp_places_get(places, kind, label, NULL, NULL, 0);
}

void cp_places_deinit(struct cp_places *places);

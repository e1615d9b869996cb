/* What the user calls an object of a library's, as a cache is.
 *
 * Its shortest root path often runs through a framework's container, and names nothing that the
 * user wrote. But one of their own objects was as a rule given it too, and keeps it in a field. */
#pragma once

#include "analysis/graph/graph.h"
#include "runtime/values.h"

enum {
    /* A library's object and its inner parts. Each takes a pass over the objects. */
    CP_LIBRARY_PARTS_MAX = 3
};

/* Closures, state machines and the like. C# puts a `<` in their names, Visual Basic a `$`, and F#
 * an
 * `@`. */
static inline bool cp_is_generated_type(const struct cp_shape *shape)
{
    return strpbrk(shape->definition, "<$@");
}

/* A type of the user's that no compiler made. `shape` may be NULL. */
static inline bool cp_is_users_type(const struct cp_shape *shape)
{
    return shape && shape->origin == CLRPEEK_ORIGIN_USER && !cp_is_generated_type(shape);
}

/* NULL for an array, a string, and a type whose record cannot be read. */
const struct cp_shape *cp_graph_class_shape(const struct cp_graph *graph, uint32_t type);

/* Such as `Shop.Catalog.cache`, in the runtime's arena. NULL unless objects of exactly one of the
 * user's types refer to `object`. Only those in the set `among` count, unless that is NULL. */
const char *cp_graph_users_field(const struct cp_graph *graph, uint32_t object,
                                 const uint64_t *among);

/* The same for an object near the end of a path that is a library's, and not the runtime's own. It
 * looks no further back than the last object of the user's. */
const char *cp_graph_users_field_along(const struct cp_graph *graph,
                                       const struct clrpeek_path *path);

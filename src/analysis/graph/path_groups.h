/* Objects, grouped by the look of their shortest root paths: the same root, types and fields, at
 * any array indexes and at any depth in a linked structure. */
#pragma once

#include "analysis/graph/search.h"

struct cp_path_group {
    uint64_t count, bytes;
    uint32_t example; /* one of those farthest from the root */
};

typedef CP_VECTOR(struct cp_path_group) cp_path_groups;

/* Groups those of the set `members` that the search reached; the most objects come first. The
 * caller frees the vector. */
CP_CHECKED cp_status cp_path_groups_make(const struct cp_graph *graph,
                                         const struct cp_search *search, const uint64_t *members,
                                         cp_path_groups *groups, struct clrpeek_error *error);

/* The example's path, with the group's count and bytes. NULL when memory runs out. */
const struct clrpeek_path *cp_path_group_describe(struct cp_graph *graph,
                                                  const struct cp_search *search,
                                                  const struct cp_path_group *group);

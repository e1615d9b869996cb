/* Naming what keeps some objects alive. That takes a search of the whole graph, so an analysis only
 * leaves a wish, and the wishes are met together once a finding needs them. */
#pragma once

#include "analysis/graph/graph.h"
#include "analysis/graph/search.h"
#include "analysis/instances.h"

enum cp_holder_choice {
    CP_HOLDER_TELLING, /* the user's own field if there is one, and else another */
    CP_HOLDER_USERS,   /* only the user's own */
    CP_HOLDER_DIRECT,  /* the very field that refers to the object */
};

struct cp_wish {
    const char **holder; /* is set if one is found */
    enum cp_holder_choice choice;
    cp_addresses objects;
};

typedef CP_VECTOR(struct cp_wish) cp_wishes;

/* Adds an object to the wish for `holder`, unless that has enough to judge by. */
void cp_wishes_add(cp_wishes *wishes, const char **holder, enum cp_holder_choice choice,
                   uint64_t object);
void cp_wishes_deinit(cp_wishes *wishes);

/* Meets them, and leaves none. `search` is zeroed, or has reached all that it can. */
CP_CHECKED cp_status cp_wishes_meet(cp_wishes *wishes, struct cp_graph *graph,
                                    const struct cp_search *search, struct clrpeek_error *error);

/* The exception that a thread is throwing or handling. */
#pragma once

#include "coreclr/state.h"

struct cp_clr_exception {
    struct clrpeek_exception record;
    uint64_t type;
    struct cp_clr_exception *inner;
};

/* Copies the objects, which may move once the target resumes. NULL if none can be read. */
struct cp_clr_exception *cp_clr_exception_capture(struct cp_clr *clr, uint64_t tracker);

/* Adds the types' names, which need no pause. */
const struct clrpeek_exception *cp_clr_exception_describe(struct cp_clr *clr,
                                                          struct cp_clr_exception *exception);

/* Fails if none can be captured, since a contract has an unknown version. */
CP_CHECKED cp_status cp_clr_exceptions_check(const struct cp_clr *clr, struct clrpeek_error *error);

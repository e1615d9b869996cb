/* The .msym files of Mono's AOT compiler: the sequence points of each method that it compiled. */
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "format/seq_points.h"

/* A generic method has an entry for each instance that was compiled. */
struct cp_msym_method {
    uint32_t token;
    uint32_t index; /* among the methods of the AOT image */
    struct cp_seq_points points;
};

struct cp_msym {
    CP_VECTOR(struct cp_msym_method) methods; /* by token, then index */
};

/* `bytes` are borrowed. */
CP_CHECKED cp_status cp_msym_init(struct cp_msym *msym, struct cp_span bytes,
                                  struct clrpeek_error *error);
void cp_msym_deinit(struct cp_msym *msym);

/* The run of entries for a token. */
const struct cp_msym_method *cp_msym_find(const struct cp_msym *msym, uint32_t token,
                                          size_t *count);

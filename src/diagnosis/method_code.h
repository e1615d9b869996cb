/* What a method's IL tells about a thread that is in it, where a stack alone cannot. */
#pragma once

#include "format/metadata.h"

/* `il.data` is NULL if it cannot be had. Without `metadata`, no member has a name. */
struct cp_method_code {
    struct cp_span il;
    const struct cp_metadata *metadata;
};

enum cp_loop {
    CP_LOOP_NONE,  /* there is none at that offset, or the code is unknown */
    CP_LOOP_WORKS, /* each turn may bring its end nearer */
    CP_LOOP_WALKS, /* it only follows references, counts its turns or tries to take something */
    CP_LOOP_WAITS, /* it can turn and change nothing, so only another thread can end it */
};

/* The loop that has the instruction at `offset`, which may be CLRPEEK_NO_OFFSET. */
enum cp_loop cp_method_loop_at(struct cp_method_code code, uint32_t offset);

/* Whether it calls Release on a field, which is given as `Shop.Stock.gate` or `gate`. */
bool cp_method_releases(struct cp_method_code code, const char *field);

/* Whether it calls Set on a static field, which is given likewise. */
bool cp_method_sets_static(struct cp_method_code code, const char *field);

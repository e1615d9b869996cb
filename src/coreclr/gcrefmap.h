/* GCRefMap: which words of a call's arguments hold references. The format is described in
 * docs/gc-formats.md. As with GCInfo, CLRPEEK_TRUNCATED asks for a larger window. */
#pragma once

#include "base/cursor.h"
#include "base/error.h"

/* The values are those of the format. */
enum cp_gcrefmap_kind {
    CP_GCREFMAP_OBJECT = 1,
    CP_GCREFMAP_INTERIOR = 2,
    CP_GCREFMAP_METHOD_DESC = 3,  /* an instantiation argument, which keeps its loader alive */
    CP_GCREFMAP_METHOD_TABLE = 4, /* likewise */
    CP_GCREFMAP_VARARG_COOKIE = 5,
};

/* `position` counts words from the first register that a transition block saves for the call, or
 * from the first argument in a tail call's buffer. */
typedef void cp_gcrefmap_visitor(void *context, uint32_t position, enum cp_gcrefmap_kind kind);

/* Visits the map that starts the window. A call that fails has visited nothing. */
CP_CHECKED cp_status cp_gcrefmap_decode(struct cp_span window, cp_gcrefmap_visitor *visit,
                                        void *context, struct clrpeek_error *error);

/* Finds the map of slot `index` in a ReadyToRun import section. The window starts at the section's
 * auxiliary data. The caller has checked that the section has such a slot. */
CP_CHECKED cp_status cp_gcrefmap_find(struct cp_span window, uint32_t index, struct cp_span *map,
                                      struct clrpeek_error *error);

/* Finding what the JIT noted about a method for debuggers. */
#pragma once

#include "coreclr/bounds.h"
#include "coreclr/code.h"
#include "coreclr/inlining.h"

/* Any part may be empty. */
struct cp_clr_debug_info {
    enum cp_clr_debug_format format;
    struct cp_span bounds, variables;
    struct cp_span async; /* the suspension points of a runtime-async method */
};

/* The bytes live in `arena`. */
CP_CHECKED cp_status cp_clr_debug_info_read(struct cp_clr *clr, const struct cp_clr_code *code,
                                            struct cp_arena *arena, struct cp_clr_debug_info *info,
                                            struct clrpeek_error *error);

/* `*il_offset` may become CLRPEEK_NO_OFFSET. It is in the IL that was compiled; see il_origin.h. */
CP_CHECKED cp_status cp_clr_find_il_offset(struct cp_clr *clr, const struct cp_clr_code *code,
                                           uint32_t native_offset, uint32_t *il_offset,
                                           struct clrpeek_error *error);

/* Or CLRPEEK_NO_OFFSET. */
uint32_t cp_clr_greatest_il_offset(struct cp_clr *clr, const struct cp_clr_code *code);

/* Fills an empty list with the inlined calls under way at `native_offset`, innermost first, if the
 * JIT noted them. */
CP_CHECKED cp_status cp_clr_find_inlinees(struct cp_clr *clr, const struct cp_clr_code *code,
                                          uint32_t native_offset, cp_clr_inlinees *inlinees,
                                          struct clrpeek_error *error);

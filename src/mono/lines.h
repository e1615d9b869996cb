/* From an offset in Mono's code to IL and a line. Without --debug there are only sequence points,
 * which the JIT puts after calls and where the IL stack is empty (mini/method-to-ir.c). An
 * optimising compiler leaves values on that stack from one statement to the next, so one point may
 * stand for several lines. The line is then certain only if every instruction where the thread may
 * be is on the same one. */
#pragma once

#include "mono/methods.h"

struct cp_mono_il_place {
    uint32_t offset;      /* as Mono's own traces give it, or CLRPEEK_NO_OFFSET */
    struct cp_range span; /* the IL that the code may come from; empty if `offset` is exact */
    bool ends_span;       /* no other call fits between the code and the next point */
};

struct cp_mono_il_place cp_mono_il_place(struct cp_mono *mono, const struct cp_mono_code *code,
                                         uint32_t native_offset);

/* From the table that --debug keeps for that code, or CLRPEEK_NO_OFFSET. */
uint32_t cp_mono_recorded_il_offset(struct cp_mono *mono, uint64_t domain, uint64_t method,
                                    struct cp_range code, uint32_t native_offset);

/* Corrects the line that a record got for `place.offset`, or marks it as uncertain. */
void cp_mono_settle_line(struct cp_mono *mono, const struct cp_mono_code *code,
                         struct cp_mono_il_place place, bool is_in_call,
                         struct clrpeek_frame *record);

/* The innermost catch block that the code at `native_offset` is in, as the address of the runtime's
 * record of its clause, or 0. Only code that the JIT compiled has such records. */
uint64_t cp_mono_catch_clause(struct cp_mono *mono, const struct cp_mono_code *code,
                              uint32_t native_offset);

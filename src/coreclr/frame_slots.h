/* A compiled method's GC information, read from the target and applied to one of its frames. */
#pragma once

#include "coreclr/code.h"
#include "coreclr/gcinfo.h"

struct cp_clr_gcinfo {
    struct cp_gcinfo decoded;
    const struct cp_clr_code *code;

    /* The blob does not state its length, so the window on it grows as needed. */
    struct cp_clr *clr;
    uint64_t address;
    uint8_t *window;
    size_t size;
};

/* Close it even after a failure. */
CP_CHECKED cp_status cp_clr_gcinfo_open(struct cp_clr *clr, const struct cp_clr_code *code,
                                        struct cp_clr_gcinfo *info, struct clrpeek_error *error);
void cp_clr_gcinfo_close(struct cp_clr_gcinfo *info);

/* The frame at its own pc, with no flags. */
struct cp_gcinfo_frame cp_clr_gcinfo_frame(const struct cp_clr_gcinfo *info,
                                           const struct cp_registers *registers,
                                           uint64_t caller_sp);

/* As cp_gcinfo_live_slots(). */
CP_CHECKED cp_status cp_clr_live_slots(struct cp_clr_gcinfo *info,
                                       const struct cp_gcinfo_frame *frame,
                                       cp_gcinfo_visitor *visit, void *context,
                                       enum cp_gcinfo_coverage *coverage,
                                       struct clrpeek_error *error);

/* Where the frame keeps its generic context, of the kind in the header. 0 if it has none yet. */
uint64_t cp_clr_generic_context_slot(const struct cp_clr_gcinfo *info,
                                     const struct cp_gcinfo_frame *frame);

/* Reporting the references of one thread. */
#pragma once

#include "coreclr/threads.h"
#include "runtime/roots.h"

struct cp_clr_scan {
    struct cp_clr *clr;
    const struct cp_cpu *cpu;
    const struct cp_clr_thread *thread;
    struct cp_root origin; /* what the next roots share: their kind, thread and frame */

    cp_root_visitor *visit;
    void *context;
    cp_status status; /* the visitor's first failure, after which nothing is reported */
};

/* `flags` are those of enum clrpeek_root_flags. */
void cp_clr_report_slot(struct cp_clr_scan *scan, uint64_t slot, uint32_t flags);
void cp_clr_report_register(struct cp_clr_scan *scan, const struct cp_registers *registers,
                            unsigned number, uint32_t flags);

/* An object that the runtime finds from the frame, and that has no slot on the stack. */
void cp_clr_report_derived(struct cp_clr_scan *scan, uint64_t object, const char *name);

/* Where nothing says which words are references. */
void cp_clr_guess_slots(struct cp_clr_scan *scan, struct cp_range stack);
void cp_clr_guess_registers(struct cp_clr_scan *scan, const struct cp_registers *registers);

/* Notes that the current frame's roots are partial. */
void cp_clr_scan_gap(struct cp_clr_scan *scan, const struct clrpeek_error *error);

/* Likewise if the reader has failed. Returns whether all was well. */
bool cp_clr_scan_check(struct cp_clr_scan *scan, const struct cp_layout_reader *reader,
                       const char *what);

/* How one CPU's GCInfo is stored: its registers, its units and the widths of its numbers. This
 * mirrors the GcInfoEncoding structures of CoreCLR's inc/gcinfotypes.h. The decoder is
 * src/coreclr/gcinfo.c. */
#pragma once

#include "base/common.h"

struct cp_gcinfo_encoding {
    uint32_t register_count;
    uint32_t preserved_registers;  /* a bit for each one that a waiting frame reports */
    uint32_t usual_frame_register; /* the frame register is stored XORed with this */

    /* Bytes in each stored unit. Up to version 3, only a method's length counts in code units. */
    uint32_t code_unit, stack_unit;

    /* Whether a header flag says that a funclet reports for its parent. Otherwise all do, and the
     * flag is about tail calls. */
    bool flags_leaf_reporting;
    /* Whether the PSPSym lies at an offset from the caller's sp, and holds that of the parent
     * frame. Otherwise both are the frame's own sp, as it is after the prologue. */
    bool psp_sym_is_callers_sp;
    uint8_t edit_and_continue_numbers;

    /* Payload bits in each group of a variable-length number. */
    uint8_t code_length, prologue_size, epilogue_size, header_slot, frame_register;
    uint8_t edit_and_continue_size, outgoing_area_size;
    uint8_t safepoint_count, range_count, range_gap, range_length;
    uint8_t register_slot_count, stack_slot_count, untracked_slot_count;
    uint8_t register_number, register_delta, stack_offset, stack_delta;
    uint8_t pointer_width, short_run, long_run;
};

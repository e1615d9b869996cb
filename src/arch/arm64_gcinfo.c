/* ARM64GcInfoEncoding, of CoreCLR's inc/gcinfotypes.h. */
#include "arch/arm64_calls.h"

const struct cp_gcinfo_encoding cp_gcinfo_arm64 = {
    .register_count = 32,
    .preserved_registers = 0x3ff << 19, /* x19 to x28; fp and lr count as scratch */
    .usual_frame_register = 29,
    .code_unit = 4,
    .stack_unit = 8,
    .psp_sym_is_callers_sp = true,
    .edit_and_continue_numbers = 2, /* the preserved area, and the fixed frame */

    .code_length = 8,
    .prologue_size = 5,
    .epilogue_size = 3,
    .header_slot = 6,
    .frame_register = 2,
    .edit_and_continue_size = 4,
    .outgoing_area_size = 3,
    .safepoint_count = 3,
    .range_count = 1,
    .range_gap = 6,
    .range_length = 6,
    .register_slot_count = 3,
    .stack_slot_count = 2,
    .untracked_slot_count = 1,
    .register_number = 3,
    .register_delta = 2,
    .stack_offset = 6,
    .stack_delta = 4,
    .pointer_width = 3,
    .short_run = 2,
    .long_run = 4,
};

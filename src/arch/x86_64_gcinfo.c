/* AMD64GcInfoEncoding, of CoreCLR's inc/gcinfotypes.h. */
#include "arch/x86_64_calls.h"

const struct cp_gcinfo_encoding cp_gcinfo_x86_64 = {
    .register_count = 16,
    .preserved_registers = 1 << 3 | 1 << 5 | 0xf << 12, /* rbx, rbp, r12 to r15 */
    .usual_frame_register = 5,
    .code_unit = 1,
    .stack_unit = 8,
    .flags_leaf_reporting = true,
    .edit_and_continue_numbers = 1,

    .code_length = 8,
    .prologue_size = 5,
    .epilogue_size = 3,
    .header_slot = 6,
    .frame_register = 3,
    .edit_and_continue_size = 4,
    .outgoing_area_size = 3,
    .safepoint_count = 2,
    .range_count = 1,
    .range_gap = 6,
    .range_length = 6,
    .register_slot_count = 2,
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

/* The size of a value and the offsets of its fields, worked out from metadata as each runtime does
 * on a 64-bit CPU. */
#pragma once

#include "arch/calls.h"
#include "symbols/closed_type.h"

enum cp_layout_rules {
    CP_LAYOUT_CORECLR,
    CP_LAYOUT_MONO,
};

struct cp_value_layout {
    enum cp_element_type element; /* as in a closed type, but an enum is its number */
    uint32_t size, alignment;
    bool has_references;
    bool is_vector; /* one of CoreCLR's Vector64<T> to Vector512<T> */
    bool is_vector_of_numbers;

    /* A struct's instance fields. The one field of an inline array or a fixed buffer repeats. */
    const struct cp_value_layout *fields;
    uint32_t field_count, repeat_count;
    uint32_t offset; /* in the struct that it is a field of */
};

CP_CHECKED cp_status cp_value_layout_of(const struct cp_type_resolver *resolver,
                                        const struct cp_call_convention *convention,
                                        enum cp_layout_rules rules,
                                        const struct cp_closed_type *type,
                                        struct cp_value_layout *layout);
